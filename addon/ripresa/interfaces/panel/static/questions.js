// An approval or a hold, with what it takes to answer it.

import { call, command, request } from "./api.js";
import { h, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { button, chip, code, diff, explain, runLink, toast, values, when } from "./parts.js";
import { duration, hasText, relative, size, t, time, tOr } from "./words.js";

// When a card goes, the next slides under the finger. It takes no answer for this long.
const SETTLE_MS = 700;

const idOf = (question) => question.approval_id ?? question.hold_id;
const fetched = new Map();
const comments = new Map();
let shown = { page: "", ids: [], settled: true, timer: null };

/** What is fetched once, and drawn when it comes. A failure is tried again at the next change. */
function once(key, fetcher) {
  if (!fetched.has(key)) {
    fetched.set(key, null);
    fetcher().then(
      (value) => (fetched.set(key, value), redraw()),
      (error) => (fetched.delete(key), toast(explain(error), "bad")),
    );
  }
  return fetched.get(key);
}

export function artifact({ sha256, size_bytes, source }) {
  const load = () => once(sha256, async () => (await request(`artifacts/${sha256}`)).text());
  return h("details.artifact", { key: sha256 },
    h("summary", { onclick: load }, t("artifact", { source, size: size(size_bytes) })),
    code(fetched.get(sha256) ?? t("loading")));
}

function action(step) {
  const { [step.kind]: own, ...rest } = step.settings;
  const settings = own?.constructor === Object ? { ...own, ...rest } : step.settings;
  return h("li", h("strong", tOr("kind.", step.kind)), step.name && ` · ${step.name}`, values(settings));
}

function allowed({ steps, more }) {
  if (!steps.length) return null;
  return h("div.inset", h("h4", t("if_you_approve")), h("ul", steps.map(action)),
    more > 0 && h("p.muted", t("more_steps", { count: more })));
}

function doubt({ detail, effect }) {
  const sent = detail.sent_at ? "doubt.sent" : "doubt.maybe_sent";
  const seen = detail.evidence && detail.evidence.detail;
  const heard = !detail.readable ? "doubt.unreadable" : detail.evidence ? "doubt.unclear" : "doubt.silent";
  return [
    h("p", t(sent, { target: detail.target, time: detail.sent_at && time(detail.sent_at) }), " ",
      t(heard, { time: detail.evidence_at && time(detail.evidence_at) })),
    seen && code(seen),
    effect?.error && h("p", effect.error.message),
  ];
}

function evidence(question) {
  const { cause, detail, effect } = question;
  let story = h("p", question.message);
  if (cause === "in_doubt") story = doubt(question);
  if (cause === "late" && detail.late_s >= 1) {
    story = h("p", t("late_by", { target: detail.target, duration: duration(detail.late_s) }));
  }
  const changes = cause === "definition_changed" && once(question.hold_id, () => call(`holds/${question.hold_id}/diff`));
  const { confirm, ...sent } = effect?.request?.constructor === Object ? effect.request : {};
  return h("div.inset", story, changes && diff(changes.diff),
    effect && h("details", h("summary", t("the_action")), values({ ...sent, [t("correlation_id")]: effect.correlation_id })));
}

function choices(question) {
  const id = idOf(question);
  const offer = (label, verb, fields, style) =>
    button(label, id, async () => {
      const reply = await command(verb, { ...fields, comment: comments.get(id) || undefined });
      toast(t("answered", { flow: question.flow_title, answer: label }));
      if (reply.new_run_id && location.hash === runLink(question.run_id)) location.hash = runLink(reply.new_run_id);
    }, { style, blocked: !shown.settled });
  if (question.kind === "approval") {
    return h("div.buttons",
      offer(t("approve"), "approve", { approval_id: id }, "primary"),
      offer(t("deny"), "deny", { approval_id: id }));
  }
  // None is styled as the default: only the person knows which is right.
  return h("div.choices", question.choices.map((choice) =>
    h("div", offer(t(`choice.${choice}`), "resolve", { hold_id: id, choice }, choice === "cancel" ? "danger" : ""),
      h("span.muted", t(`means.${choice}`)))));
}

function questionCard(question) {
  const isApproval = question.kind === "approval";
  const cause = hasText(`cause.${question.cause}`) ? t(`cause.${question.cause}`) : question.message;
  const oninput = (event) => comments.set(idOf(question), event.target.value);
  return h("article.card.question", { key: idOf(question), class: isApproval ? "info" : "warn" },
    h("header",
      h("span.badge", icon(isApproval ? "person" : "alert")),
      h("div",
        h("h3", h("a", { href: runLink(question.run_id) }, question.flow_title)),
        h("span.muted", question.title ?? t(isApproval ? "asks_approval" : "needs_decision"), " · ", when(question.asked_at))),
      question.until && chip("quiet", t("expires", { when: relative(question.until) }), "clock")),
    h("p.message", isApproval ? question.message : cause),
    isApproval ? question.allows && allowed(question.allows) : evidence(question),
    question.artifacts?.map(artifact),
    question.approvers.length > 0 && h("p.muted", t("approvers", { names: question.approvers.join(", ") })),
    choices(question),
    h("details.comment", h("summary", t("add_comment")),
      h("input", { "aria-label": t("add_comment"), maxlength: 4000, value: comments.get(idOf(question)), oninput })));
}

export function questionCards(questions) {
  const ids = questions.map(idOf);
  const hasMoved = shown.page === location.hash && shown.ids.some((id, place) => ids[place] !== id);
  shown = { ...shown, page: location.hash, ids };
  if (hasMoved) {
    shown.settled = false;
    clearTimeout(shown.timer);
    shown.timer = setTimeout(() => ((shown.settled = true), redraw()), SETTLE_MS);
  }
  return questions.map(questionCard);
}
