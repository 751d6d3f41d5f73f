// The report of a drill: each crash point, and how the run came back from it.

import { h } from "./dom.js";
import { chip, note } from "./parts.js";
import { number, t, tOr } from "./words.js";

// From best to worst.
const TONES = { same: "good", held: "warn", diverted: "warn", failed: "bad" };

function verdict(...recoveries) {
  const worst = Object.keys(TONES).findLast((name) => recoveries.some((one) => one.verdict === name));
  return h("td", chip(TONES[worst], t(`drill.${worst}`)));
}

function table(recoveries, names) {
  const rows = [];
  for (let at = 0; at < recoveries.length; at += 4) {
    const [short, shortTwice, long, longTwice] = recoveries.slice(at, at + 4);
    rows.push(h("tr",
      h("th", { scope: "row" }, names.get(short.step) ?? short.step, h("span.about", tOr("moment.", short.moment))),
      verdict(short), verdict(long), verdict(shortTwice, longTwice)));
  }
  const heads = ["crash", "short", "long", "twice"].map((head) => h("th", { scope: "col" }, t(`drill.${head}`)));
  return h("div.scroll", { tabindex: 0 }, h("table", h("thead", h("tr", heads)), h("tbody", rows)));
}

export function drillReport(report, names) {
  const list = (lines) => lines.length > 0 && h("ul.bullets", [...new Set(lines)].map((line) => h("li", line)));
  if (report.verdict === "incomplete") {
    return [note("warn", t("drill.incomplete", { file: report.scenario })), list(report.missing)];
  }
  const { recoveries } = report;
  const name = (step) => names.get(step) ?? step;
  const failed = recoveries.filter((one) => one.verdict === "failed");
  const counts = { points: number(report.crash_points), count: number(recoveries.length), failed: number(failed.length) };
  return [
    note(failed.length ? "bad" : "good", t(`drill.verdict.${report.verdict}`, counts)),
    list(failed.flatMap((one) => one.problems.map((problem) => `${name(one.step)}: ${problem}`))),
    list(recoveries.flatMap((one) => [
      ...one.holds.map((hold) => `${t("drill.asks", { step: name(hold.step) })} ${hold.advice}`),
      ...one.notes.map((line) => `${name(one.step)}: ${line}`),
    ])),
    h("details", { open: failed.length > 0 }, h("summary", t("drill.each")), table(recoveries, names)),
  ];
}
