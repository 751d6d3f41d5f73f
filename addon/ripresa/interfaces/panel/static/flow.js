// One flow: start it, see its steps, edit it, drill it. And a new one.

import { call, command, newId } from "./api.js";
import { h } from "./dom.js";
import { drillReport } from "./drill.js";
import { editor } from "./editor.js";
import { fieldControls, readInput } from "./fields.js";
import { graph, stepNames } from "./graph.js";
import { attempt, button, card, chip, flowLink, isBusy, note, runLink, runList } from "./parts.js";
import { t, time } from "./words.js";

const starter = () => `alias: ${t("starter.alias")}
sequence:
  - approval:
      message: ${t("starter.message")}
      timeout: {minutes: 30}
  - delay: {seconds: 10}
`;

export function flowPage(name) {
  const source = editor(`file ${name}`, () => name);
  // The same until a start is known to have worked, so that pressing again starts nothing twice.
  const commandIds = new Map();
  let report = null;

  function start(flow) {
    const onsubmit = (event) => {
      event.preventDefault();
      const input = readInput(event.target, flow.fields);
      const same = JSON.stringify(input);
      if (!commandIds.has(same)) commandIds.set(same, newId());
      attempt("start", async () => {
        const reply = await command("dispatch", { flow: name, input, command_id: commandIds.get(same) });
        location.hash = runLink(reply.run_id);
      });
    };
    return card(t("start"), h("form.start", { onsubmit },
      fieldControls(flow.fields),
      h("div.buttons", h("button.primary", { "aria-disabled": isBusy("start") && "true" }, t("start_run")))));
  }

  function drill(flow) {
    async function run() {
      report = null;
      report = await call("flows/drill", { flow: name, input: readInput(document.querySelector("form.start"), flow.fields) });
    }
    const isCurrent = report?.definition_hash === flow.definition_hash;
    return card(t("drill"),
      h("p.muted", t("drill.about")),
      h("div.buttons", button(t("drill.run"), "drill", run, { blocked: source.isDirty() }), source.isDirty() && h("span.muted", t("drill.save_first"))),
      isBusy("drill") && h("progress", { "aria-label": t("drill") }),
      isCurrent && drillReport(report, stepNames(flow.outline)));
  }

  const view = (flow) => [
    h("div.heading",
      h("div", h("h1", { tabindex: -1 }, flow.title), flow.next_run_at && chip("quiet", t("next_run", { when: time(flow.next_run_at) }), "clock"))),
    flow.description && h("p.muted", flow.description),
    flow.error && note("bad", h("div", h("strong", t(flow.definition_hash ? "last_good_runs" : "does_not_load")), h("p.lines", flow.error))),
    h("div.columns.flow",
      h("div.stack",
        flow.definition_hash && [start(flow), card(t("steps"), graph(flow.outline))],
        flow.runs.length > 0 &&
          card(t("recent_runs"), runList(flow.runs), h("a.more", { href: `#/runs?${new URLSearchParams({ flow: name })}` }, t("all_runs")))),
      h("div.stack",
        flow.file && card(flow.file.name, source.view(flow.file, flow.active)),
        flow.file && flow.definition_hash && !flow.error && drill(flow))),
  ];

  return { load: () => call("flows/open", { flow: name }), view };
}

export function newFlowPage() {
  let name = "my_flow";
  const source = editor("new", () => name, () => (location.hash = flowLink(name)));
  const oninput = (event) => (name = event.target.value.trim().normalize().replace(/\.ya?ml$/i, ""));
  return {
    load: async () => ({ text: starter(), version: null }),
    view: (file) => [
      h("h1", { tabindex: -1 }, t("new_flow")),
      h("section.card",
        h("label.field", h("span", t("flow_name")), h("input", { value: name, maxlength: 100, autocapitalize: "off", oninput })),
        source.view(file, 0)),
    ],
  };
}
