// Runs, searched and paged. The address holds the search, so Back returns to it.

import { call } from "./api.js";
import { h, reload } from "./dom.js";
import { runList } from "./parts.js";
import { t } from "./words.js";

const FILTERS = {
  all: [],
  active: ["queued", "running", "waiting", "paused", "needs_attention", "quarantined"],
  held: ["needs_attention", "quarantined"],
  completed: ["completed"],
  failed: ["failed"],
  cancelled: ["cancelled"],
};

export function runsPage(_, query) {
  function address(changes) {
    const merged = Object.entries({ ...Object.fromEntries(query), before: "", ...changes });
    return `#/runs?${new URLSearchParams(merged.filter(([, value]) => value))}`;
  }

  function narrow(changes) {
    history.replaceState(null, "", address(changes));
    query = new URLSearchParams(location.hash.split("?")[1]);
    reload();
  }

  const load = () =>
    call("runs/search", {
      text: query.get("text") ?? "",
      flow: query.get("flow"),
      status: FILTERS[query.get("show")] ?? [],
      before: query.get("before") ?? undefined,
    });

  const filter = (name) =>
    h("button.filter", {
      "aria-pressed": String((query.get("show") ?? "all") === name),
      onclick: () => narrow({ show: name }),
    }, t(`filter.${name}`));

  const view = (page) => [
    h("h1", { tabindex: -1 }, t("runs"), query.get("flow") && ` · ${query.get("flow")}`),
    h("div.search",
      h("input", {
        type: "search",
        maxlength: 512,
        value: query.get("text"),
        placeholder: t("search_runs"),
        "aria-label": t("search_runs"),
        oninput: (event) => narrow({ text: event.target.value }),
      }),
      h("div.filters", Object.keys(FILTERS).map(filter))),
    h("section.card", page.runs.length ? runList(page.runs) : h("p.muted", t(query.size ? "no_match" : "no_runs"))),
    h("div.buttons",
      query.has("before") && h("a.button", { href: address({}) }, t("newest")),
      page.next && h("a.button", { href: address({ before: page.next }) }, t("older"))),
  ];

  return { load, view };
}
