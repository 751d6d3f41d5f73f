"""A flow's steps as people are shown them."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from ripresa.engine import edits, scope
from ripresa.engine.plan import Plan
from ripresa.engine.run import Question, Run
from ripresa.engine.steps import write_order
from ripresa.interfaces.panel.backend import Json
from ripresa.language.steps.base import EffectStep, Step
from ripresa.language.steps.control import ChooseStep
from ripresa.language.steps.waits import ApprovalStep
from ripresa.language.steps.write import WriteStep
from ripresa.language.values import Context, Duration, TemplateError, Text, Value
from ripresa.runtime.transaction import Transaction

MAX_SUMMARY_CHARACTERS = 200
MAX_STEPS_AHEAD = 5
# It is made when the step is reached.
CORRELATION_ID = "…"
# Of a step's own keys, the first of these that it has says most about it.
_TELLING = ("message", "target", "topic", "flow", "to", "file", "prompt", "goal", "name", "items")


def tree(plan: Plan) -> list[Json]:
    """The flow's top blocks, each with its steps, each with its blocks."""
    if "outline" not in plan.memo:
        plan.memo["outline"] = [
            _block(plan, name, name) for name in ("sequence", "finally") if plan.blocks[name]
        ]
    outline: list[Json] = plan.memo["outline"]
    return outline


def _block(plan: Plan, path: str, name: str, label: str = "") -> Json:
    steps = [_node(plan, f"{path}/{index}") for index in range(len(plan.blocks[path]))]
    return {"path": path, "name": name, "label": label, "steps": steps}


def _node(plan: Plan, path: str) -> Json:
    step = plan.steps[path]
    labels = {}
    if isinstance(step, ChooseStep):
        labels = {
            f"choose/{index}/sequence": option.alias or _brief(option.conditions.source)
            for index, option in enumerate(step.choose)
        }
    blocks = [
        _block(plan, f"{path}/{name}", name, labels.get(name, ""))
        for name, steps in (*step.blocks(), ("undo", step.undo))
        if steps
    ]
    return _heading(step, _settings(step, _written)) | {"path": path, "blocks": blocks}


def _heading(step: Step, settings: Json) -> Json:
    own = settings.get(step.kind)
    if isinstance(own, dict):
        own = next((own[key] for key in _TELLING if key in own), own)
    # The options of a `choose` are drawn as its branches.
    summary = "" if isinstance(step, ChooseStep) else _brief(own)
    if isinstance(target := settings.get("target") or settings.get("entity_id"), dict | str):
        named = target.values() if isinstance(target, dict) else [target]
        summary += f" → {', '.join(map(_brief, named))}"
    return {
        "kind": step.kind,
        "name": step.alias or step.id,
        "summary": summary,
        "settings": settings,
    }


def _brief(value: Any) -> str:
    if isinstance(value, list) and len(value) == 1:
        return _brief(value[0])
    if isinstance(value, dict) and "value_template" in value:
        return _brief(value["value_template"])
    if value is None or value == []:
        return ""
    if isinstance(value, dict):
        text = ", ".join(f"{key}: {_brief(item)}" for key, item in value.items())
    else:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # No word is cut, since half a secret would not be redacted.
    is_long = len(text) > MAX_SUMMARY_CHARACTERS
    return f"{text[:MAX_SUMMARY_CHARACTERS].rpartition(' ')[0]} …" if is_long else text


def _written(value: Value) -> Any:
    return value.source


def _settings(node: Any, show: Any) -> Any:
    """A step as JSON, without its defaults and without the steps inside it."""
    if isinstance(node, Value):
        return show(node)
    if isinstance(node, BaseModel):
        fields = type(node).model_fields
        return {
            (fields[name].alias if name in fields else None) or name: _settings(value, show)
            for name, value in node
            if name in node.model_fields_set and value not in (None, ()) and not _is_block(value)
        }
    if isinstance(node, dict):
        return {key: _settings(value, show) for key, value in node.items()}
    return [_settings(item, show) for item in node] if isinstance(node, tuple | list) else node


def _is_block(value: Any) -> bool:
    return isinstance(value, tuple) and isinstance(value[0], Step)


def allowed_by(world: Transaction, run: Run, question: Question) -> Json:
    """The steps that act and that may follow an approval, up to the next approval."""
    strand = run.strands.get(question.strand or 0)
    plan = world.plan((strand and strand.definition) or run.definition)
    # An agent's question spells out its own plan.
    if strand is None or not isinstance(plan.steps.get(question.step or ""), ApprovalStep):
        return {"steps": [], "more": 0}
    frame, paths = strand.frames[-1], []
    for path in plan.ahead(strand.frames, again=False)[1:]:
        step = plan.steps[path]
        if isinstance(step, ApprovalStep) and path.rpartition("/")[0] == frame.block:
            break
        if edits.acts(step) and "/undo/" not in path and "/write/" not in path:
            paths.append(path)
    following, answer = f"{frame.block}/{frame.index + 1}", plan.steps[frame.path].response_variable
    # Any step in between may change a variable, so only the very next one is filled in.
    known = (
        scope.visible(run, strand, plan.names(following) - {answer}) if following in paths else {}
    )
    shown = [
        _action(plan.steps[path], known if path == following else {}) | {"path": path}
        for path in paths[:MAX_STEPS_AHEAD]
    ]
    return {"steps": shown, "more": len(paths) - len(shown)}


def _action(step: Step, variables: Json) -> Json:
    def show(value: Value, extra: Mapping[str, Any] | None = None) -> Any:
        known = {**variables, "correlation_id": CORRELATION_ID, **(extra or {})}
        is_settled = value.is_local and not (value.secret_names or value.reads_clock)
        if is_settled and value.names <= known.keys() and "random" not in repr(value.source):
            try:
                return value.render(known, Context(0))
            except TemplateError:
                pass
        return value.source

    settings = _settings(step, show)
    if isinstance(step, WriteStep):
        settings["write"] = _message(step, show) or settings["write"]
    hidden = EffectStep.model_fields.keys() - {"only_if", "enabled"} | {"confirm"}
    return _heading(step, {key: value for key, value in settings.items() if key not in hidden})


def _message(step: WriteStep, show: Any) -> Json | None:
    """What goes on the wire, as the step's profile would make it."""

    def render(value: Value, extra: Mapping[str, Any]) -> Any:
        shown = show(value, extra)
        if isinstance(value, Duration) and not isinstance(shown, float | int):
            return 1.0
        return str(shown) if isinstance(value, Text) else shown

    try:
        request = write_order.describe(render, step, CORRELATION_ID, lambda _: {}).request
    except TemplateError:
        return None
    lasting = {"for": show(step.write.for_)} if step.write.for_ else {}
    return {"topic": request["topic"], "payload": request["payload"], **lasting}
