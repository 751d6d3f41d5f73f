// Draws a flow from top to bottom and, for a run, the path that it took.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { chip, values } from "./parts.js";
import { duration, hasText, number, t, tOr } from "./words.js";

const ICONS = {
  approval: "person", write: "send", delay: "clock", variables: "braces", call: "braces",
  action: "home", device_id: "home", event: "home", scene: "home",
  if: "branch", choose: "branch", condition: "question", repeat: "loop", for_each: "loop",
  parallel: "split", goto: "arrow", stop: "stop", copy: "file", transcribe: "file",
  generate: "spark", agent: "spark", wait_template: "eye", wait_for_trigger: "eye",
  wait_for_signal: "eye", wait_for_flows: "eye", start_flows: "play", run_flow: "play",
};
const TONES = { done: "done", entered: "done", now: "info", held: "warn", failed: "bad", stopped: "quiet" };

export function blockName({ name, label }) {
  const option = name.match(/^choose\/(\d+)/);
  if (option) return t("block.option", { number: Number(option[1]) + 1 }) + (label ? `: ${label}` : "");
  return hasText(`block.${name}`) ? t(`block.${name}`) : name;
}

/** Each step's name by its path, for the timeline. */
export function stepNames(blocks, names = new Map()) {
  for (const step of blocks.flatMap((block) => block.steps)) {
    names.set(step.path, step.name ?? tOr("kind.", step.kind));
    stepNames(step.blocks, names);
  }
  return names;
}

/** `trace` has `state(path)`, `times(path)` and `details(path)`. Without it, no path is drawn. */
export function graph(blocks, trace) {
  function node(step) {
    const state = trace?.state(step.path);
    const times = trace?.times(step.path) ?? 0;
    const isSeconds = step.kind === "delay" && Number.isFinite(step.settings.delay);
    const summary = isSeconds ? duration(step.settings.delay) : step.summary;
    return h("li.step", { key: step.path, class: trace && (state ? `taken ${TONES[state]}` : "untaken"), "data-state": state },
      h("details",
        h("summary",
          h("span.node", icon(ICONS[step.kind])),
          h("span.label",
            h("strong", step.name ?? tOr("kind.", step.kind)),
            step.name && h("span.muted", tOr("kind.", step.kind)),
            times > 1 && chip("quiet", `×${number(times)}`),
            trace && h("span", { class: ["done", "entered", undefined].includes(state) ? "unseen" : `chip ${TONES[state]}` },
              t(`step.${state ?? "untaken"}`)),
            h("span.about", summary))),
        h("div.inset", h("code.muted", step.path), values(step.settings), trace?.details(step.path))),
      step.blocks.length > 0 && h("div.branches", step.blocks.flatMap(branches)));
  }

  const list = (steps) => h("ol.graph", steps.map(node));

  function branch(name, steps) {
    const isTaken = steps.some((step) => trace?.state(step.path));
    return h("div.branch", { class: trace && (isTaken ? "taken" : "untaken") }, name && h("h4", name), list(steps));
  }

  function branches(block) {
    if (block.name !== "parallel") return [branch(block.name === "sequence" ? "" : blockName(block), block.steps)];
    return block.steps.map((step, index) => branch(t("block.branch", { number: index + 1 }), [step]));
  }

  return blocks.map((block) => [block.name === "finally" && h("h4.finally", t("block.finally")), list(block.steps)]);
}
