"""What `ripresa check` says of a valid flow: what it owes, and what its author may not want."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ripresa.engine.debts import PICKING, SWITCHING
from ripresa.engine.plan import Plan
from ripresa.engine.steps import write_order
from ripresa.language.action_folder import ActionFolder
from ripresa.language.errors import suggestion
from ripresa.language.steps.base import Step, Steps
from ripresa.language.steps.call import CallStep
from ripresa.language.steps.children import RunFlowStep, StartFlowsStep, WaitForFlowsStep
from ripresa.language.steps.waits import WaitForSignalStep, WaitForTriggerStep, WaitTemplateStep
from ripresa.language.steps.write import WriteStep
from ripresa.language.values import Context, Duration, TemplateError, Text, Value


def warnings(
    plan: Plan, flows: Collection[str], actions: ActionFolder
) -> Iterator[tuple[str, str]]:
    """Each is a step's path and a message. `flows` are the names of the flows beside this one."""
    on_during: dict[str, set[str]] = {}
    still_on = _follow(plan.flow.sequence, "sequence", set(), on_during)
    _follow(plan.flow.finally_, "finally", still_on, on_during)
    # A lamp that the flow means to leave on is no reason to hurry.
    meant_off = {name for step in plan.steps.values() for name in _switched(step, "off")}
    for path, step in plan.steps.items():
        # The flow's own timeout does not cover its cleanup.
        if _waits_for_ever(step) and not (plan.flow.timeout and _is_main(path)):
            if on := ", ".join(sorted(on_during.get(path, set()) & meant_off)):
                yield path, f"this wait has no 'timeout', and {on} stays on until it ends."
            elif plan.flow.mode == "single":
                reason = "under 'mode: single' every start is dropped until it ends"
                yield path, f"this wait has no 'timeout', and {reason}."
        if (child := _child(step)) and child not in flows:
            yield path, f"there is no flow '{child}' in this folder.{suggestion(child, flows)}"
        if isinstance(step, CallStep) and step.call not in actions.actions:
            yield path, actions.why_missing(step.call)


def owes(plan: Plan) -> list[str]:
    """What runs of the flow can come to owe, as far as its text tells."""
    on: set[str] = set()
    owed: dict[str, None] = {}
    for path, step in plan.steps.items():
        if not _is_main(path):
            continue
        # An agent's tools are no steps in a row. Only a timed write's own "off" is certain.
        picked = any(type(plan.steps[outer]) in PICKING for outer in plan.ancestors(path))
        if not picked or path.endswith("/write/off/0"):
            owed |= dict.fromkeys(f"off for {name}" for name in sorted(on & _switched(step, "off")))
        on |= _switched(step, "on")
    return [*owed, *(["its finally"] if plan.flow.finally_ else [])]


def _is_main(path: str) -> bool:
    return path.startswith("sequence/") and "/undo/" not in path


def _follow(steps: Steps, block: str, on: set[str], on_during: dict[str, set[str]]) -> set[str]:
    """Notes what may be on as each step begins, and returns what may be on after the last."""
    for index, step in enumerate(steps):
        path = f"{block}/{index}"
        on_during[path] = on
        on = (on - _switched(step, "off")) | _switched(step, "on")
        after = [_follow(inner, f"{path}/{name}", on, on_during) for name, inner in step.blocks()]
        on = set().union(*after) if after else on
    return on


def _switched(step: Step, direction: str) -> set[str]:
    """What the step's own text shows it to switch. A run may find more."""
    if isinstance(step, WriteStep):
        try:
            order = write_order.describe(_as_written, step, "(correlation ID)", lambda _: {})
        except TemplateError:
            return set()
        switches = order.switches or ("off" if order.safe else None)
        return set(order.targets) if switches == direction else set()
    how = SWITCHING.get(type(step))
    return set(how.names(step)) if how and how.may_switch(step, direction) else set()


def _as_written(value: Value, known: Mapping[str, Any]) -> Any:
    """Renders what needs no run, such as a profile's templates, and leaves the rest as it is."""
    known = {"remaining": 1, **known}
    if value.is_local and value.names <= known.keys() and not value.secret_names:
        return value.render(known, Context(0))
    if isinstance(value, Duration):
        return 1.0
    return str(value.source) if isinstance(value, Text) else value.source


def _waits_for_ever(step: Step) -> bool:
    match step:
        case WaitTemplateStep() | WaitForTriggerStep():
            return step.timeout is None
        case WaitForSignalStep():
            return step.wait_for_signal.timeout is None
        case WaitForFlowsStep():
            return step.wait_for_flows.timeout is None
    return False


def _child(step: Step) -> str | None:
    if not isinstance(step, RunFlowStep | StartFlowsStep):
        return None
    flow = (step.run_flow if isinstance(step, RunFlowStep) else step.start_flows).flow
    return str(flow.source) if flow.is_constant else None
