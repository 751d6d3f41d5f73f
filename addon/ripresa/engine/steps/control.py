"""Variables, conditions, branches, loops and jumps."""

from typing import Any

from ripresa.engine import budget, ending, scope
from ripresa.engine.cursor import MAX_LOGGED_BYTES, Charge, Cursor, handles
from ripresa.engine.errors import STOPPED, StepError
from ripresa.language.errors import brief, suggestion
from ripresa.language.steps.control import (
    ChooseStep,
    ConditionStep,
    GotoStep,
    IfStep,
    Repeat,
    RepeatStep,
    SequenceStep,
    StopStep,
    VariablesStep,
)
from ripresa.language.values import Value

# Home Assistant's limit for `while` and `until`.
MAX_ROUNDS = 10_000


@handles(VariablesStep, charge=Charge.AT_ONCE)
def variables(cursor: Cursor, step: VariablesStep) -> None:
    values: dict[str, Any] = {}
    for name, value in step.variables.items():
        values[name] = cursor.render(value, values)
    size = cursor.assign(values)
    cursor.finish(output=values if size <= MAX_LOGGED_BYTES else {"omitted_bytes": size})


@handles(ConditionStep, charge=Charge.AT_ONCE)
def condition(cursor: Cursor, step: ConditionStep) -> None:
    holds = bool(cursor.test(step.condition))
    cursor.finish(holds)
    if not holds:
        cursor.frame.index = len(cursor.plan.blocks[cursor.frame.block])
        if len(cursor.strand.frames) == 1:
            cursor.strand.news = {"left_early": True}


@handles(StopStep, charge=Charge.AT_ONCE)
def stop(cursor: Cursor, step: StopStep) -> None:
    if step.error:
        raise StepError("stopped", step.stop or "The flow stopped with an error.", fatal=True)
    if name := step.response_variable:
        found = cursor.variables([name])
        if name not in found:
            raise StepError("template_error", f"No variable '{name}' to respond with.", fatal=True)
        if not cursor.exempt:
            cursor.run.put("result", found[name])
    cursor.spend(step.cost_units or 0)
    cursor.count_transition()
    cursor.log("step", step.stop)
    raise StepError(STOPPED, step.stop or "", fatal=True)


@handles(SequenceStep, charge=Charge.NEVER)
def sequence(cursor: Cursor, _: SequenceStep) -> None:
    if cursor.state is None:
        cursor.push("sequence")
    else:
        cursor.finish()


@handles(IfStep, charge=Charge.NEVER)
def if_(cursor: Cursor, step: IfStep) -> None:
    if cursor.state is None:
        _take(cursor, "then" if cursor.test(step.if_) else "else")
    else:
        cursor.finish()


@handles(ChooseStep, charge=Charge.NEVER)
def choose(cursor: Cursor, step: ChooseStep) -> None:
    if cursor.state is None:
        holding = (i for i, option in enumerate(step.choose) if cursor.test(option.conditions))
        index = next(holding, None)
        _take(cursor, "default" if index is None else f"choose/{index}/sequence")
    else:
        cursor.finish()


def _take(cursor: Cursor, branch: str) -> None:
    cursor.log("branch", branch)
    cursor.push(branch)


def store_items(cursor: Cursor, value: Value) -> dict[str, Any]:
    """Renders a loop's list and stores it once. Returns the state that refers to it."""
    items, run = cursor.render(value), cursor.run
    if not isinstance(items, list):
        message = f"for_each needs a list, and got {brief(items)}."
        raise StepError("template_error", message, fatal=True)
    budget.check(cursor.limits, "for_each_items", len(items))
    if not cursor.exempt:
        run.usage.for_each_items = max(run.usage.for_each_items, len(items))
    name = f"items:{run.next_number()}"
    run.put(name, items)
    return {"items": name, "count": len(items)}


@handles(RepeatStep, charge=Charge.NEVER)
def repeat(cursor: Cursor, step: RepeatStep) -> None:
    loop, state = step.repeat, cursor.state
    if state is None:
        state = {}
        if loop.for_each is not None:
            state = store_items(cursor, loop.for_each)
        elif loop.count is not None:
            state = {"count": _count(cursor.render(loop.count))}
    done = state.get("round", 0)
    again = _goes_on(cursor, loop, state, done)
    cursor.state = state
    if again:
        state["round"] = done + 1
        cursor.push("repeat/sequence")
    else:
        cursor.finish()


def _count(value: Any) -> int:
    try:
        return int(value)
    except (TypeError, ValueError) as error:
        message = f"count needs a whole number, and got {value!r}."
        raise StepError("template_error", message, fatal=True) from error


def _goes_on(cursor: Cursor, loop: Repeat, state: dict[str, Any], done: int) -> bool:
    if loop.while_ is not None:
        next_round = scope.repeat_variable(cursor.run, state, done + 1)
        again = bool(cursor.test(loop.while_, {"repeat": next_round}))
    elif loop.until is not None:
        again = done == 0 or cursor.test(loop.until) is False
    else:
        return bool(done < state["count"])
    if again and done >= MAX_ROUNDS:
        raise StepError("endless_loop", f"The loop went past {MAX_ROUNDS} rounds.", fatal=True)
    return again


@handles(GotoStep, charge=Charge.AT_ONCE)
def goto(cursor: Cursor, step: GotoStep) -> None:
    wanted, frames = cursor.render(step.goto), cursor.strand.frames
    known = []
    for depth in range(len(frames) - 1, -1, -1):
        if frames[depth].single:
            break
        ids = [other.id for other in cursor.plan.blocks[frames[depth].block]]
        if wanted in ids:
            cursor.finish(wanted)
            ending.unwind(cursor, depth)
            cursor.skip()
            cursor.frame.index = ids.index(wanted)
            return
        known += [name for name in ids if name]
    message = f"No step '{wanted}' in this or an enclosing sequence.{suggestion(wanted, known)}"
    raise StepError("unknown_step", message)
