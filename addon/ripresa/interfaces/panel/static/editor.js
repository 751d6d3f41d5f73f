// Edits a flow's file: checks it as it is typed, and never saves over an edit that it has not shown.

import { call, Refusal } from "./api.js";
import { h, redraw } from "./dom.js";
import { attempt, button, diff, note, toast } from "./parts.js";
import { t } from "./words.js";

const CHECK_AFTER_MS = 350;

// Unsaved edits by flow. They outlast a look at another page, and a restart of the engine.
const drafts = new Map();
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

const area = () => document.querySelector(".editor textarea");

function goTo(line) {
  const lines = area().value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  area().focus();
  area().setSelectionRange(start, start + (lines[line - 1] ?? "").length);
}

/** `nameOf` gives the flow's name, which is still being typed if the flow is new. */
export function editor(key, nameOf, onSaved) {
  let file = null;
  let findings = null;
  let conflict = null;
  let timer = null;
  let given = null;

  const text = () => drafts.get(key)?.text ?? file.text;

  async function check() {
    const checked = text();
    const found = await call("flows/check", { flow: nameOf() || "new", text: checked }).catch(() => null);
    if (checked === text()) findings = found;
    redraw();
  }

  function oninput(event) {
    const base = drafts.has(key) ? drafts.get(key).base : file.version;
    if (event.target.value === file.text) drafts.delete(key);
    else drafts.set(key, { text: event.target.value, base });
    clearTimeout(timer);
    timer = setTimeout(check, CHECK_AFTER_MS);
    redraw();
  }

  async function save(base = drafts.has(key) ? drafts.get(key).base : file.version) {
    const saving = text();
    try {
      const { version } = await call("flows/save", { flow: nameOf(), text: saving, base });
      if (text() === saving) drafts.delete(key);
      else drafts.get(key).base = version;
      [file, conflict] = [{ ...file, text: saving, version }, null];
      toast(t("saved"));
      onSaved?.();
    } catch (error) {
      if (!(error instanceof Refusal && error.code === "conflict")) throw error;
      if (file.version === null) toast(t("name_taken"), "bad");
      else conflict = error.reply;
    }
  }

  function discard() {
    file = conflict?.file ?? file;
    conflict = null;
    drafts.delete(key);
    return check();
  }

  function onkeydown(event) {
    if ((event.ctrlKey || event.metaKey) && event.key === "s") {
      event.preventDefault();
      attempt("save", save);
    } else if (event.key === "Enter" && !event.isComposing) {
      const line = event.target.value.slice(0, event.target.selectionStart).split("\n").at(-1);
      event.preventDefault();
      // The one way to insert text that keeps the browser's undo.
      document.execCommand("insertText", false, `\n${line.match(/^ */)[0]}`);
    }
  }

  const problem = (tone) => ({ line, message }) =>
    h("li", h("button.problem", { class: tone, onclick: () => goTo(line) }, h("strong", t("line", { line })), " ", message));

  function view(latest, activeRuns) {
    // Until the page has fetched it again, what we saved is newer than what it gives us.
    if (latest !== given) {
      const isNews = latest.version !== file?.version;
      given = file = latest;
      if (isNews) check();
    }
    if (area()?.dataset.key === key && area().value !== text()) area().value = text();
    const lines = text().split("\n");
    const { errors = [], warnings = [] } = findings ?? {};
    const toneOf = (line) => (errors.some((one) => one.line === line) ? "bad" : warnings.some((one) => one.line === line) && "warn");
    const columns = lines.reduce((most, line) => Math.max(most, line.length), 0) + 2;
    const isDirty = drafts.has(key) || file.version === null;
    return [
      h("div.editor", { key: "editor" },
        h("div.gutter", { "aria-hidden": "true" }, lines.map((_, index) => h("span", { class: toneOf(index + 1) }, index + 1))),
        h("textarea", {
          key, rows: lines.length + 1, cols: columns, wrap: "off", spellcheck: "false", autocapitalize: "off",
          "aria-label": t("flow_file"), oninput, onkeydown,
        }, text())),
      h("div.findings", { key: "findings", "aria-live": "polite" },
        findings && !errors.length && !warnings.length && h("p.good", t("no_problems")),
        h("ul.plain", errors.map(problem("bad")), warnings.map(problem("warn")))),
      conflict && h("div.inset.conflict", { key: "conflict", role: "alert" },
        h("p", h("strong", t(conflict.file ? "conflict" : "conflict.gone"))),
        conflict.diff && [h("p", t("conflict.diff")), diff(conflict.diff)],
        h("div.buttons",
          button(t("conflict.theirs"), "save", discard),
          button(t("conflict.mine"), "save", () => save(conflict.file?.version ?? null), { style: "danger" }))),
      isDirty && activeRuns > 0 && note("quiet", t("edit_with_runs")),
      !conflict && h("div.buttons", { key: "buttons" },
        button(t("save"), "save", save, { style: "primary", blocked: !isDirty || errors.length > 0 }),
        drafts.has(key) && button(t("discard"), "save", discard)),
    ];
  }

  return { view, isDirty: () => drafts.has(key) };
}
