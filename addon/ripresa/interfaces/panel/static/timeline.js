// A run's history in plain words.

import { h } from "./dom.js";
import { blockName } from "./graph.js";
import { icon } from "./icons.js";
import { asText, effectTone, runLink } from "./parts.js";
import { duration, number, t, time, tOr } from "./words.js";

const RUN_ID = /^[0-9A-Z]{26}$/;
const PLAIN = {
  completed: ["good", "check"],
  failed: ["bad", "cross"],
  cancelled: ["quiet", "stop"],
  paused: ["quiet", "pause"],
  resumed: ["info", "play"],
  retried: ["info", "loop"],
  migrated: ["info", "arrow"],
  signal: ["info", "send"],
  owed: ["warn", "power"],
  error: ["bad", "alert"],
  condition_error: ["warn", "alert"],
  template_error: ["warn", "alert"],
  agent_turn: ["quiet", "spark"],
  agent_read: ["quiet", "eye"],
  agent_refused: ["warn", "cross"],
};

const quote = (value) => value != null && value !== "" && h("code.quote", asText(value));

export function evidenceText(evidence) {
  return [t(evidence.fresh ? "evidence.fresh" : "evidence.stale", { time: time(evidence.at) }), " ", quote(evidence.detail)];
}

/** Gives a tone, an icon, a headline, and what goes below it. */
function tell({ what, detail }, effects) {
  const effect = effects.get(detail?.correlation_id);
  switch (what) {
    case "accepted":
      if (RUN_ID.test(detail)) return ["info", "play", t("did.accepted"), h("a", { href: runLink(detail) }, t("by_run"))];
      return ["info", "play", t("did.accepted"), detail === "command" ? t("by_command") : t("by_trigger", { kind: detail })];
    case "outage": {
      const headline = t(detail.clean_stop ? "outage.stopped" : "outage.cut_off", { duration: duration(detail.outage_s) });
      return ["warn", "power", headline, t("did.outage", { time: time(detail.from) })];
    }
    case "step":
      return ["quiet", "check", t("did.step"), quote(detail)];
    case "branch":
      return ["quiet", "branch", t("did.branch"), blockName({ name: detail })];
    case "sent": {
      const headline = t(detail.attempt > 1 ? "did.sent_again" : "did.sent", detail);
      return ["info", "send", headline, [effect && `${effect.target} · `, h("code", detail.correlation_id)]];
    }
    case "in_doubt":
      return ["warn", "question", t("did.in_doubt")];
    case "effect": {
      const below = effect?.status === detail.status && [effect.error && `${effect.error.message} `, effect.evidence && evidenceText(effect.evidence)];
      return [effectTone(detail.status), detail.status === "confirmed" ? "check" : "dot", tOr("effect.", detail.status), below];
    }
    case "approval_asked":
      return ["info", "person", t("did.approval_asked"), detail.message];
    case "hold_asked":
      return ["warn", "alert", t("did.hold_asked"), detail.message];
    case "approval_closed":
    case "hold_closed": {
      const isChoice = what === "hold_closed" && detail.answer !== "withdrawn";
      const headline = isChoice ? t("did.chose", { choice: t(`choice.${detail.answer}`) }) : tOr("answer.", detail.answer);
      return [detail.answer === "approved" || isChoice ? "good" : "quiet", "person", headline, detail.by && t("by", { name: detail.by })];
    }
    case "started":
      return ["info", "play", t("did.started", { flow: detail.flow, count: number(detail.runs.length) })];
    default: {
      const said = what === "migrated" ? null : detail?.message ?? detail?.target ?? detail?.says ?? detail;
      return [...(PLAIN[what] ?? ["quiet", "dot"]), tOr("did.", what), typeof said === "string" ? said : quote(said)];
    }
  }
}

/** An answer or an effect's outcome already says that its step is done. */
function isEcho(entry, before) {
  return entry.what === "step" && before?.step === entry.step && ["effect", "approval_closed"].includes(before.what);
}

export function timeline(entries, effects, names) {
  const byId = new Map(effects.map((effect) => [effect.correlation_id, effect]));
  const item = (entry) => {
    const [tone, name, headline, below] = tell(entry, byId);
    const step = entry.earlier_step ? entry.earlier_step.name ?? tOr("kind.", entry.earlier_step.kind) : names.get(entry.step);
    const isObvious = entry.what.startsWith("approval_") && step === t("kind.approval");
    return h("li", { class: `${tone} ${entry.what === "outage" ? "outage" : ""}` },
      h("span.mark", icon(name)),
      h("div",
        h("strong", headline),
        entry.step && !isObvious && h("span.muted", ` · ${step ?? entry.step}`)),
      h("time", { datetime: entry.at }, time(entry.at)),
      below && h("div.below", below));
  };
  return h("ol.timeline", entries.filter((entry, place) => !isEcho(entry, entries[place - 1])).map(item));
}
