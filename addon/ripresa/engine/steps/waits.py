"""Delays, and waits for signals, templates and triggers."""

from typing import Any

from ripresa.engine.cursor import HOME_ASSISTANT, Charge, Cursor, handles
from ripresa.engine.errors import StepError
from ripresa.engine.run import Watch
from ripresa.language.steps.waits import (
    DelayStep,
    WaitForSignalStep,
    WaitForTriggerStep,
    WaitTemplateStep,
)
from ripresa.language.values import Condition, Duration, Value

# Triggers that need no Home Assistant.
OWN_TRIGGERS = ("cron", "mqtt")


@handles(DelayStep, charge=Charge.AT_END)
def delay(cursor: Cursor, step: DelayStep) -> None:
    seconds = cursor.render(step.delay) if cursor.state is None else 0
    if seconds > 0:
        cursor.park("delay", seconds=seconds)
    else:
        cursor.finish()


def timeout_s(cursor: Cursor, timeout: Duration | None) -> float | None:
    return None if timeout is None else float(cursor.render(timeout))


def end_wait(cursor: Cursor, result: Any = None, **more: Any) -> None:
    """What was awaited has come."""
    left_s = cursor.time_left_s()
    cursor.finish(result)
    cursor.strand.locals["wait"] = {"completed": True, "remaining": left_s, **more}


def time_out(cursor: Cursor, continue_on_timeout: bool, result: Any = None, **more: Any) -> None:
    if not continue_on_timeout:
        raise StepError("timeout", "The wait timed out.", fatal=True)
    cursor.finish(result)
    cursor.strand.locals["wait"] = {"completed": False, "remaining": 0.0, **more}


def condition_watch(cursor: Cursor, condition: Condition) -> Watch:
    if not condition.is_local:
        cursor.require(HOME_ASSISTANT)
    spec = {"condition": condition.source}
    return Watch([spec], cursor.variables(condition.names), [None], not condition.is_local)


@handles(WaitTemplateStep, charge=Charge.AT_END)
def wait_template(cursor: Cursor, step: WaitTemplateStep) -> None:
    if cursor.state is None:
        seconds = timeout_s(cursor, step.timeout)
        if cursor.test(step.wait_template):
            cursor.finish()
            cursor.strand.locals["wait"] = {"completed": True, "remaining": seconds}
        else:
            watch = condition_watch(cursor, step.wait_template)
            cursor.park("template", seconds=seconds, watch=watch)
    elif "fired" in cursor.news:
        end_wait(cursor)
    else:
        time_out(cursor, step.continue_on_timeout)


@handles(WaitForTriggerStep, charge=Charge.AT_END)
def wait_for_trigger(cursor: Cursor, step: WaitForTriggerStep) -> None:
    if cursor.state is None:
        specs = [
            {"id": str(index), "idx": str(index), **trigger.source}
            for index, trigger in enumerate(step.wait_for_trigger)
        ]
        if remote := any(spec["trigger"] not in OWN_TRIGGERS for spec in specs):
            cursor.require(HOME_ASSISTANT)
        names = frozenset().union(*(trigger.names for trigger in step.wait_for_trigger))
        watch = Watch(specs, cursor.variables(names), [None] * len(specs), remote)
        cursor.park("trigger", seconds=timeout_s(cursor, step.timeout), watch=watch)
    elif "fired" in cursor.news:
        fired = cursor.news["fired"]
        values: dict[str, Any] = {}
        own = step.wait_for_trigger[int(fired["idx"])].source.get("variables", {})
        for name, source in own.items():
            values[name] = cursor.render(Value(source), {"trigger": fired} | values)
        cursor.assign(values)
        end_wait(cursor, fired, trigger=fired)
    else:
        time_out(cursor, step.continue_on_timeout, trigger=None)


@handles(WaitForSignalStep, charge=Charge.AT_END)
def wait_for_signal(cursor: Cursor, step: WaitForSignalStep) -> None:
    if cursor.state is not None:
        time_out(cursor, step.continue_on_timeout)
        return
    wait = step.wait_for_signal
    names = list(dict.fromkeys(cursor.render(name) for name in wait.name))
    seconds = timeout_s(cursor, wait.timeout)
    if not take_signals(cursor, step, names):
        cursor.park("signal", seconds=seconds, name=names[0], names=names)


def take_signals(cursor: Cursor, step: WaitForSignalStep, names: list[str]) -> bool:
    """Ends the wait if the signals that the run holds are enough."""
    run, every = cursor.run, step.wait_for_signal.match == "all"
    oldest: dict[str, int] = {}
    for name, number in run.signals:
        if name in names and (every or not oldest):
            oldest.setdefault(name, number)
    if len(oldest) < (len(names) if every else 1):
        return False
    data = {name: run.cells.get(f"signal:{number}") for name, number in oldest.items()}
    first = next(iter(data))
    end_wait(cursor, data if every else data[first], signal=first)
    run.signals = [signal for signal in run.signals if signal[1] not in oldest.values()]
    for number in oldest.values():
        run.take(f"signal:{number}")
    return True
