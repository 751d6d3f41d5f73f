// Pieces that several pages use.

import { Refusal } from "./api.js";
import { h, redraw, reload } from "./dom.js";
import { icon } from "./icons.js";
import { number, relative, t, time, tOr } from "./words.js";

const TOAST_MS = 6000;
const STATUS = {
  queued: ["quiet", "clock"],
  running: ["info", "play"],
  waiting: ["info", "clock"],
  paused: ["quiet", "pause"],
  needs_attention: ["warn", "alert"],
  quarantined: ["warn", "alert"],
  completed: ["good", "check"],
  failed: ["bad", "cross"],
  cancelled: ["quiet", "stop"],
};
const EFFECT_TONES = { confirmed: "good", pending: "info", failed: "bad", unconfirmed: "warn" };

export const FINISHED = ["completed", "failed", "cancelled"];
export const runLink = (id) => `#/runs/${encodeURIComponent(id)}`;
export const flowLink = (name) => `#/flows/${encodeURIComponent(name)}`;
export const effectTone = (status) => EFFECT_TONES[status] ?? "quiet";
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const chip = (tone, text, name) => h("span.chip", { class: tone }, name && icon(name), text);
export const statusChip = (status) => chip(STATUS[status][0], t(`status.${status}`), STATUS[status][1]);
export const when = (moment) => h("time", { datetime: moment, title: time(moment) }, relative(moment));
export const card = (title, ...body) => h("section.card", { key: title }, h("h2", title), body);
export const note = (tone, ...body) => h("div.note", { class: tone }, body);
export const code = (value) => h("pre", { tabindex: 0 }, typeof value === "string" ? value : JSON.stringify(value, null, 2));

export function facts(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return h("dl.facts", given.map(([name, value]) => [h("dt", name), h("dd", value)]));
}

/** A mapping as a table of names and values, with deeper ones as JSON. */
export function values(mapping) {
  const shown = (value) => (asText(value).length > 120 ? code(value) : h("code", asText(value) || '""'));
  return facts(Object.entries(mapping).map(([name, value]) => [name, shown(value)]));
}

export function bar(label, used, limit, format = number, isBudget = true) {
  const text = limit == null ? format(used) : t("of", { used: format(used), limit: format(limit) });
  const tone = isBudget && used >= limit * 0.9 ? "warn" : "";
  const meter = limit != null && h("progress", { value: used, max: limit || 1, class: tone, "aria-label": label });
  return h("div.bar", h("span", label), h("span.muted", text), meter);
}

export function diff(lines) {
  const tones = { "+": "added", "-": "removed", "@": "muted" };
  const line = (text) => h("span", { class: tones[text[0]] }, text === "@@" ? "⋯" : text);
  return h("pre.diff", { tabindex: 0 }, lines.map(line));
}

export function waitText(wait) {
  const about = { ...wait, connection: wait.connection && tOr("link.", wait.connection) };
  const text = t(`wait.${wait.kind}`, about) + (wait.until ? ` ${t("until", { time: time(wait.until) })}` : "");
  return wait.message ? `${text}: ${wait.message}` : text;
}

function situation(run) {
  if (run.attention) return tOr("cause.", run.attention.cause);
  return run.waiting_for ? waitText(run.waiting_for) : run.error;
}

export function runList(runs) {
  const row = (run) =>
    h("li", { key: run.run_id },
      h("a.row", { href: runLink(run.run_id) },
        h("span.name", run.title),
        statusChip(run.status),
        h("span.about", situation(run) || run.idempotency_key || run.run_id),
        when(run.created_at)));
  return h("ul.rows", runs.map(row));
}

let toastTimer;

export function toast(text, tone = "") {
  const element = document.getElementById("toast");
  element.replaceChildren(h("p", { class: tone }, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), TOAST_MS);
}

export const explain = (error) => (error instanceof Refusal ? error.message : t("no_answer"));

const underWay = new Set();

/** Does `work` unless the same `key` is already at it, and says why if it fails. */
export async function attempt(key, work) {
  if (underWay.has(key)) return;
  underWay.add(key);
  redraw();
  try {
    await work();
  } catch (error) {
    toast(explain(error), "bad");
  } finally {
    underWay.delete(key);
    redraw();
    reload();
  }
}

export const isBusy = (key) => underWay.has(key);

/** Not `disabled` while it works, which would throw the keyboard's focus away. */
export function button(label, key, work, { style = "", blocked = false } = {}) {
  const isOff = blocked || isBusy(key);
  const onclick = () => isOff || attempt(key, work);
  return h("button", { type: "button", key: label, class: style, "aria-disabled": isOff && "true", onclick }, label);
}
