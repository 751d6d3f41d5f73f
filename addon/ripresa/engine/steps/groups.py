"""`parallel` and `for_each`: steps that fork strands and join them.

The step's state holds counts only. Items and results are cells of their own, so finishing one
item writes one item.
"""

from dataclasses import replace
from typing import Any

from ripresa.engine import budget, ending, scope, strands
from ripresa.engine.cursor import Charge, Cursor, handles
from ripresa.engine.errors import STOPPED, StepError
from ripresa.engine.run import Frame, Strand
from ripresa.engine.steps.control import store_items
from ripresa.language.steps.control import ForEachStep, ParallelStep, Quorum


def wins_needed(until: Quorum, count: int) -> int:
    return count if until == "all" else 1 if until == "first_success" else until


def _new_group(cursor: Cursor, **state: Any) -> dict[str, Any]:
    counts = {"next": 0, "active": 0, "won": 0, "failed": 0, "result_bytes": 0}
    cursor.state = {"group": cursor.run.next_number(), **counts, **state}
    return cursor.state


def _fork(cursor: Cursor, state: dict[str, Any], frame: Frame) -> Strand:
    parent = cursor.strand
    child = strands.spawn(cursor.world, cursor.run, frame, parent.role)
    child.parent, child.slot, child.definition = parent.id, state["next"], parent.definition
    child.late = replace(parent.late)
    state["next"] += 1
    state["active"] += 1
    return child


def _revive_branches(cursor: Cursor, state: dict[str, Any]) -> None:
    if cursor.news.get("retry"):
        branches = strands.children(cursor.run, cursor.strand)
        state["active"], state["failed"] = len(branches), 0
        for child in branches:
            child.late = replace(cursor.strand.late)
            strands.resume(cursor.world, cursor.run, child)


def _first_failure(cursor: Cursor) -> StepError:
    failed = [child for child in strands.children(cursor.run, cursor.strand) if child.failure]
    error = StepError("", "")
    error.failure = replace(min(failed, key=lambda child: child.slot).failure or error.failure)
    return error


@handles(ParallelStep, charge=Charge.NEVER)
def parallel(cursor: Cursor, step: ParallelStep) -> None:
    state = cursor.state or _new_group(cursor)
    _revive_branches(cursor, state)
    while state["next"] < len(step.parallel):
        _fork(cursor, state, Frame(f"{cursor.frame.path}/parallel", state["next"], single=True))
    if state["active"]:
        cursor.park("branches")
    elif state["failed"]:
        # As in Home Assistant, the other branches finish first.
        raise _first_failure(cursor)
    else:
        cursor.finish()


@handles(ForEachStep, charge=Charge.NEVER)
def for_each(cursor: Cursor, step: ForEachStep) -> None:
    loop, run = step.for_each, cursor.run
    state = cursor.state or _new_group(cursor, **store_items(cursor, loop.items))
    _revive_branches(cursor, state)
    needed, every = wins_needed(loop.until, state["count"]), loop.until == "all"
    if state.pop("stopped", False):
        ending.unwind(cursor, len(cursor.strand.frames) - 1)
        raise StepError(STOPPED, "", fatal=True)
    if state["won"] >= needed:
        names = [f"result:{state['group']}:{slot}" for slot in range(state["next"])]
        results = [run.cells.get(name) for name in names if every or name in run.cells]
        ending.unwind(cursor, len(cursor.strand.frames) - 1)
        cursor.finish(results if step.response_variable else None)
        return
    unstarted = state["count"] - state["next"]
    possible = state["won"] + state["active"] + unstarted >= needed
    for _ in range(min(unstarted, loop.max_parallel - state["active"]) if possible else 0):
        item = run.cells[state["items"]][state["next"]]
        child = _fork(cursor, state, Frame(f"{cursor.frame.path}/for_each/sequence"))
        child.private = True
        child.locals[loop.as_] = item
    if state["active"]:
        cursor.park("branches")
    elif every:
        raise _first_failure(cursor)
    else:
        raise StepError("no_quorum", f"{state['won']} items succeeded, and {needed} had to.")


def _parent(cursor: Cursor) -> tuple[Cursor, dict[str, Any]]:
    assert cursor.strand.parent is not None
    parent = Cursor(cursor.world, cursor.run, cursor.run.strands[cursor.strand.parent])
    assert parent.state is not None
    return parent, parent.state


def _report(cursor: Cursor, parent: Cursor, state: dict[str, Any]) -> None:
    state["active"] -= 1
    late, own = parent.strand.late, cursor.strand.late
    # Branches start with their parent's lateness, so the last to end knows how late it is now.
    parent.strand.late = replace(
        own, seconds=max(own.seconds, late.seconds if state.get("joined") else 0)
    )
    state["joined"] = True
    strands.wake(cursor.world, cursor.run, parent.strand)


def branch_ended(cursor: Cursor) -> None:
    parent, state = _parent(cursor)
    step, run = parent.step, cursor.run
    if isinstance(step, ForEachStep):
        loop = step.for_each
        # An item that a condition ended is no failure, but no success to count on either.
        passed = not cursor.news.get("left_early")
        if passed and step.response_variable:
            result = cursor.render(loop.collect) if loop.collect else None
            size = scope.size_of("", result) - len('"":')
            total = run.usage.state_bytes + state["result_bytes"] + size
            budget.check(cursor.limits, "state_bytes", total - _private_bytes(cursor))
            state["result_bytes"] += size
            run.put(f"result:{state['group']}:{cursor.strand.slot}", result)
        state["won"] += passed or loop.until == "all"
    ending.remove(cursor.world, run, cursor.strand)
    _report(cursor, parent, state)


def _private_bytes(cursor: Cursor) -> int:
    """What the item's own variables take up, which its end sets free."""
    strand = cursor.strand
    return sum(cursor.run.sizes[strand.id, name] for name in strand.own_variables)


def branch_failed(cursor: Cursor) -> None:
    parent, state = _parent(cursor)
    state["failed"] += 1
    failure = cursor.strand.failure
    if failure and failure.code == STOPPED and isinstance(parent.step, ForEachStep):
        state["stopped"] = True
    _report(cursor, parent, state)
