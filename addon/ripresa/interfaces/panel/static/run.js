// One run: what it waits for, the way it took, and the evidence for each effect.

import { call, command, download } from "./api.js";
import { h } from "./dom.js";
import { graph, stepNames } from "./graph.js";
import {
  bar, button, card, chip, code, effectTone, facts, FINISHED, flowLink, note, runLink, runList,
  statusChip, values, waitText, when,
} from "./parts.js";
import { artifact, questionCards } from "./questions.js";
import { evidenceText, timeline } from "./timeline.js";
import { duration, number, size, t, time, tOr } from "./words.js";

const USAGE = ["transitions", "cost_units", "tokens", "started_workflows", "for_each_items", "state_bytes"];
const EFFECTS_SHOWN = 10;
const WAITS_SHOWN = 5;

function progress(effect) {
  const { synced_bytes: done, size_bytes: total } = effect.progress ?? {};
  return effect.status === "pending" && total > 0 && bar(t("copied"), done ?? 0, total, size, false);
}

function effectView(effect) {
  return h("li.effect", { key: effect.correlation_id },
    h("div.spread", h("strong", effect.target), chip(effectTone(effect.status), tOr("effect.", effect.status))),
    facts([
      [t("correlation_id"), h("code", effect.correlation_id)],
      [t("attempts"), effect.attempts],
      [t("last_sent"), effect.sent_at && time(effect.sent_at)],
      [t("payload"), effect.request?.payload && h("code", effect.request.payload)],
      [t("evidence"), effect.evidence && evidenceText(effect.evidence)],
      [t("error"), effect.error?.message],
    ]));
}

function trace({ run, path, questions, effects, timeline: entries }) {
  const around = (paths) => new Set(paths.flatMap((one) => one.split("/").map((_, end, parts) => parts.slice(0, end + 1).join("/"))));
  const entered = around([...path.entered, ...path.at]);
  const held = questions.filter((one) => one.kind === "hold");
  function state(step) {
    if (run.error?.step === step) return run.status === "cancelled" ? "stopped" : "failed";
    if (path.at.includes(step)) return held.some((one) => one.step === step) ? "held" : "now";
    return path.finished[step] ? "done" : entered.has(step) ? "entered" : undefined;
  }
  function details(step) {
    const output = entries.findLast((entry) => entry.step === step && entry.what === "step" && !entry.earlier_step)?.detail;
    const effect = effects.findLast((one) => one.step === step);
    return [output != null && [h("h4", t("output")), code(output)], effect && h("ul.effects", effectView(effect))];
  }
  return { state, details, times: (step) => path.finished[step] };
}

function controls({ run, paused }) {
  const send = (verb) => () => command(verb, { run_id: run.run_id });
  const isOpen = !FINISHED.includes(run.status);
  const cancel = () => confirm(t("cancel_sure")) && send("cancel")();
  return h("div.buttons",
    run.status === "failed" && button(t("retry"), run.run_id, send("retry"), { style: "primary" }),
    isOpen && !run.error && button(t(paused ? "resume" : "pause"), run.run_id, send(paused ? "resume" : "pause")),
    isOpen && !run.error && button(t("cancel_run"), run.run_id, cancel, { style: "danger" }),
    button(t("export"), "export", () => download(`runs/${run.run_id}/export`, `${run.flow}-${run.run_id}.json`)));
}

function standing({ run, effects }) {
  const signal = (name) => button(t("send_signal", { name }), run.run_id, () => command("signal", { run_id: run.run_id, name }));
  const waits = run.waits.filter((wait) => wait.kind !== "approval");
  return [
    run.error && note(run.status === "cancelled" ? "quiet" : "bad", h("span", run.error.message)),
    waits.slice(0, WAITS_SHOWN).map((wait) =>
      note("info", h("span", waitText(wait)),
        wait.kind === "signal" && wait.names.map(signal),
        effects.filter((effect) => effect.step === wait.step && effect.target === wait.target).map(progress))),
    waits.length > WAITS_SHOWN && h("p.muted", t("more_waits", { count: waits.length - WAITS_SHOWN })),
    run.unconfirmed.length > 0 && note("warn", t("unconfirmed", { targets: [...new Set(run.unconfirmed.map((one) => one.target))].join(", ") })),
    run.outdated && !run.attention && note("quiet", t("outdated")),
  ];
}

function budget(spent) {
  const isTelling = (key) => key === "transitions" || spent[key] > 0;
  return USAGE.filter(isTelling).map((key) => bar(t(`budget.${key}`), spent[key], spent[`max_${key}`], key === "state_bytes" ? size : number));
}

function about({ run }) {
  const tookS = (Date.parse(run.updated_at) - Date.parse(run.created_at)) / 1000;
  return facts([
    [t("run_id"), h("code", run.run_id)],
    [t("flow"), h("a", { href: flowLink(run.flow) }, run.flow)],
    [t("version"), [run.definition_version, " ", h("code.muted", run.definition_hash.slice(0, 12))]],
    [t("started"), time(run.created_at)],
    [t("took"), FINISHED.includes(run.status) && duration(tookS)],
    [t("key"), run.idempotency_key],
    [t("parent"), run.parent_run_id && h("a", { href: runLink(run.parent_run_id) }, run.parent_run_id)],
  ]);
}

export function runPage(id, query) {
  const before = query.get("before");
  const mapping = (title, entries) => Object.keys(entries).length > 0 && card(title, values(entries));
  const view = (page) => [
    h("div.heading",
      h("div", h("h1", { tabindex: -1 }, page.title), statusChip(page.run.status), h("span.muted", when(page.run.created_at))),
      controls(page)),
    standing(page),
    questionCards(page.questions),
    h("div.columns.run",
      h("div.stack",
        card(t("path"), graph(page.outline, trace(page))),
        page.run.result != null && card(t("result"), code(page.run.result)),
        page.child_count > 0 && card(t("children", { count: number(page.child_count) }), runList(page.children)),
        page.artifacts.length > 0 && card(t("artifacts"), page.artifacts.map(artifact)),
        card(t("budget"), budget(page.run.budget)),
        mapping(t("input"), page.input),
        mapping(t("variables"), page.variables)),
      h("div.stack",
        card(t("timeline"),
          page.earlier && h("a.more", { href: `${runLink(id)}?before=${page.earlier}` }, t("earlier")),
          timeline(page.timeline, page.effects, stepNames(page.outline)),
          before && h("a.more", { href: runLink(id) }, t("newest"))),
        page.effects.length > 0 && card(t("ledger"),
          h("ul.effects", page.effects.slice(-EFFECTS_SHOWN).map(effectView)),
          page.effects.length > EFFECTS_SHOWN && h("p.muted", t("ledger_more"))),
        card(t("about"), about(page)))),
  ];
  const load = () => call(`runs/${encodeURIComponent(id)}${before ? `?before=${Number(before)}` : ""}`);
  return { load, view };
}
