// The first page: what needs a person, what the last outage did, and what is under way.

import { call } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { card, note, runLink, runList, when } from "./parts.js";
import { questionCards } from "./questions.js";
import { duration, number, t } from "./words.js";

const OUTCOMES = { resumed: "info", confirmed: "good", resent: "info", skipped: "warn", held: "warn" };

function headline(report) {
  const how = report.restored ? "restored" : report.clean_stop ? "stopped" : "cut_off";
  return t(`outage.${how}`, { duration: duration(report.outage_s) });
}

/** On a phone the summary is below the questions, so this says first why they are there. */
function cause({ recovery: report, questions }) {
  const isWhy = questions.some((one) => report.runs.some((run) => run.run_id === one.run_id));
  return isWhy && h("div.outage-first", note("warn", h("strong", headline(report)), when(report.started_at)));
}

function recovery(report) {
  if (report.outage_s === null) return null;
  const count = ([name, tone]) =>
    report[name] > 0 && h("li", { class: tone }, h("strong", number(report[name])), t(`recovery.${name}`));
  const entry = (run) => h("li", h("a", { href: runLink(run.run_id) }, run.title), `: ${t(`outcome.${run.outcome}`)}`);
  return h("section.card.recovery", { key: "recovery" },
    h("header", h("span.badge.quiet", icon("power")),
      h("div", h("h2", headline(report)),
        h("span.muted", t("recovery.back"), " ", when(report.started_at)))),
    report.resumed ? h("ul.counts", Object.entries(OUTCOMES).map(count)) : h("p.muted", t("recovery.idle")),
    report.runs.length > 0 && h("ul.plain", report.runs.map(entry)));
}

function welcome(inbox) {
  return card(t("welcome"),
    h("p", t("welcome.about")),
    h("ol.steps", [inbox.has_flows ? "start" : "write", "restart", "answer"].map((step) => h("li", t(`welcome.${step}`)))),
    h("div.buttons",
      inbox.has_flows && h("a.button.primary", { href: "#/flows" }, t("see_flows")),
      h("a.button", { href: "#/new", class: !inbox.has_flows && "primary" }, t("new_flow")),
      h("a.button", { href: "#/import" }, t("import"))));
}

function view(inbox) {
  const unlisted = inbox.count - inbox.questions.length;
  const calm = h("section.card.calm", h("span.badge.good", icon("check")), h("h2", t("nothing_needs_you")));
  return [
    h("h1", { tabindex: -1 }, t("inbox")),
    cause(inbox),
    h("div.columns.inbox",
      h("div.stack",
        questionCards(inbox.questions),
        unlisted > 0 && h("p.muted", t("more_questions", { count: number(unlisted) })),
        !inbox.count && (inbox.has_runs ? calm : welcome(inbox))),
      h("div.stack",
        recovery(inbox.recovery),
        inbox.under_way.length > 0 &&
          card(t("under_way"), runList(inbox.under_way), h("a.more", { href: "#/runs?show=active" }, t("all_under_way"))))),
  ];
}

export const inboxPage = () => ({ load: () => call("inbox"), view });
