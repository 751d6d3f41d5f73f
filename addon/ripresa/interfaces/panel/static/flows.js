// The list of flows, and importing from Home Assistant.

import { call } from "./api.js";
import { h } from "./dom.js";
import { bar, button, card, chip, flowLink, note, statusChip } from "./parts.js";
import { number, relative, t } from "./words.js";

const IMPORT_TONES = { ready: "info", imported: "good", exists: "quiet", failed: "bad" };

function row(flow) {
  const schedule = flow.next_run_at && t("next_run", { when: relative(flow.next_run_at) });
  const state = flow.active > 1 ? chip("info", t("active", { count: number(flow.active) }), "play") : flow.last_run && statusChip(flow.last_run.status);
  return h("li", { key: flow.flow },
    h("a.row", { href: flowLink(flow.flow) },
      h("span.name", flow.title),
      flow.error ? chip("bad", t("does_not_load"), "alert") : state || h("span"),
      h("span.about", flow.error ?? flow.description ?? (flow.title !== flow.flow && flow.flow)),
      h("span.muted", schedule || (flow.last_run ? relative(flow.last_run.created_at) : t("never_run")))));
}

function today(budget) {
  const limited = ["cost_units", "tokens"].filter((key) => budget[`max_${key}`] !== null);
  return limited.length > 0 && card(t("budget_today"), limited.map((key) => bar(t(`budget.${key}`), budget[key], budget[`max_${key}`])));
}

export const flowsPage = () => ({
  load: () => call("flows"),
  view: ({ flows, budget }) => [
    h("div.heading", h("h1", { tabindex: -1 }, t("flows")),
      h("div.buttons", h("a.button.primary", { href: "#/new" }, t("new_flow")), h("a.button", { href: "#/import" }, t("import")))),
    h("section.card", flows.length ? h("ul.rows", flows.map(row)) : h("p.muted", t("no_flows"))),
    today(budget),
  ],
});

export function importPage(_, __, session) {
  const chosen = new Set();
  let found = null;

  async function save() {
    found = await call("flows/import", { save: [...chosen] });
    chosen.clear();
  }

  function candidate(one) {
    const onchange = (event) => (event.target.checked ? chosen.add(one.flow) : chosen.delete(one.flow));
    const name = `${one.kind}.${one.original}`;
    return h("li.candidate", { key: `${name} ${one.status}` },
      h("div.spread",
        one.status === "ready" ? h("label.check", h("input", { type: "checkbox", onchange }), name)
          : one.status === "failed" ? h("span", name) : h("a", { href: flowLink(one.flow) }, name),
        chip(IMPORT_TONES[one.status], t(`import.${one.status}`))),
      one.status !== "exists" && [one.error, ...one.notes].map((line) => line && h("p.muted", line)));
  }

  const choose = () => [
    note("warn", t("import.switch_off")),
    h("section.card", found.flows.length ? h("ul.rows", found.flows.map(candidate)) : h("p.muted", t("import.none"))),
    h("div.buttons", button(t("import.save"), "import", save, { style: "primary" })),
  ];

  return {
    // Asked once: every script is fetched and converted.
    load: async () => session.has_home_assistant && (found ??= await call("flows/import", {})),
    view: () => [
      h("h1", { tabindex: -1 }, t("import")),
      found ? choose() : h("section.card", h("p", t("import.no_home")), h("pre", "ripresa import automations.yaml scripts.yaml")),
    ],
  };
}
