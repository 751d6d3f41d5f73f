"""The `write` step, and with `for` the wait and the "off" that follow it."""

from collections.abc import Mapping
from math import ceil
from typing import Any

from ripresa.engine import ledger, sending, strands
from ripresa.engine.compatibility import DEPENDENCIES, Dependency
from ripresa.engine.cursor import Charge, Cursor, handles
from ripresa.engine.debts import SWITCHING, Switching
from ripresa.engine.effect import UNSENT, Order, Phase
from ripresa.engine.steps import write_order
from ripresa.language.steps.write import WriteStep
from ripresa.language.values import Value


def describe(cursor: Cursor, step: WriteStep, remaining_s: float | None = None) -> Order:
    own: dict[str, Any] = {"correlation_id": sending.correlation_id(cursor)}
    if remaining_s is not None:
        own["remaining"] = max(ceil(remaining_s), 1)

    def render(value: Value, extra: Mapping[str, Any]) -> Any:
        return cursor.render(value, {**own, **extra})

    order = write_order.describe(render, step, own["correlation_id"], cursor.variables)
    order.askable = bool(step.write.confirm and step.write.confirm.query)
    if step.write.for_:
        order.switches = "on"
        off = cursor.plan.steps[f"{cursor.frame.path}/write/off/0"]
        assert isinstance(off, WriteStep)
        # The two are one switch, even on different topics or in differently shaped payloads.
        if set(named := describe(cursor, off).targets).isdisjoint(order.targets):
            order.targets += named
    return order


@handles(WriteStep, charge=Charge.RESERVED)
def write(cursor: Cursor, step: WriteStep) -> None:
    if step.write.for_:
        _write_for(cursor, step, step.write.for_)
    elif result := sending.perform(cursor, lambda: describe(cursor, step)):
        cursor.finish(result.report())


def _write_for(cursor: Cursor, step: WriteStep, duration: Value) -> None:
    state = cursor.state or {}
    if "report" not in state:
        _switch_on(cursor, step, duration, state)
    elif state.get("off"):
        cursor.finish(state["report"], counted=True)
    elif left_s := cursor.time_left_s("for"):
        cursor.park("delay", seconds=left_s)
    else:
        state["off"] = True
        cursor.push("write/off")


def _switch_on(cursor: Cursor, step: WriteStep, duration: Value, state: dict[str, Any]) -> None:
    if cursor.news.get("retry") and not cursor.time_left_s("for"):
        state.pop("timed", None)
    # The time counts from the first send, so a resend asks only for what is left of it.
    left_s = (cursor.time_left_s("for") or 0) if state.get("timed") else cursor.render(duration)
    effect = ledger.effect_of(cursor)
    if effect and effect.phase is Phase.READY and state.get("timed") and not left_s:
        ledger.settle(cursor, effect, "skipped", "late", "Its time was up before it showed.")
    result = sending.perform(cursor, lambda: describe(cursor, step, left_s), refresh=True)
    effect = ledger.effect_of(cursor)
    if effect and effect.phase not in UNSENT and not state.get("timed"):
        cursor.state = state = {"timed": True}
        cursor.run.set_timer(strands.timer("for", cursor.strand), cursor.world.now + left_s)
    if result and "unsent" in (cursor.state or ()) and not state.get("timed"):
        cursor.finish(result.report())
    elif result:
        cursor.state = state | {"report": result.report()}


def _may_switch(step: WriteStep, direction: str) -> bool:
    said = "on" if step.write.for_ else step.write.switches
    return said in (None, direction)


def _names(step: WriteStep) -> list[str]:
    return [str((step.write.target or step.write.topic).source)]


SWITCHING[WriteStep] = Switching("mqtt", describe, _may_switch, _names)
DEPENDENCIES[WriteStep] = lambda _: [
    Dependency("broker:login", "credentials_changed", "The login to the broker")
]
