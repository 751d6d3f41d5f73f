"""Stopping strands, and winding a run down: what it owes, its undo steps, its `finally`."""

from dataclasses import replace
from typing import Literal

from pydantic_core import to_jsonable_python

from ripresa.engine import debts, ledger, questions, scope, strands
from ripresa.engine.cursor import Cursor
from ripresa.engine.errors import INTERRUPTED, Failure
from ripresa.engine.intents import Notice
from ripresa.engine.run import Deferred, Ending, Frame, Role, Run, Status, Strand
from ripresa.engine.world import World

STATUS = {
    "completed": Status.COMPLETED,
    "failed": Status.FAILED,
    "cancelled": Status.CANCELLED,
    "replaced": Status.CANCELLED,
}


def _let_go(cursor: Cursor) -> None:
    """Withdraws what the strand has going on outside its run."""
    world, run, strand = cursor.world, cursor.run, cursor.strand
    wait = strand.wait
    ledger.interrupt(cursor)
    if wait:
        questions.close(world, run, wait.question, "withdrawn")
        strands.unwatch(world, run, strand)
    child = world.run(cursor.state["child"]) if cursor.state and "child" in cursor.state else None
    if child:
        end(world, child, "cancelled", Failure("parent_ended", "The run that awaited it ended."))


def _delete(run: Run, strand: Strand) -> None:
    for kind in strands.TIMER_KINDS:
        run.clear_timer(strands.timer(kind, strand))
    run.reserve(strand, False)
    del run.strands[strand.id]
    run.touch(strand)


def unwind(cursor: Cursor, depth: int) -> None:
    """Leaves every step from the innermost out to the frame at `depth`, which stays."""
    world, run, strand = cursor.world, cursor.run, cursor.strand
    if cursor.state and "group" in cursor.state:
        for child in strands.children(run, strand):
            remove(world, run, child, cut_short=True)
        for slot in range(cursor.state["next"]):
            run.take(f"result:{cursor.state['group']}:{slot}")
    _let_go(cursor)
    ledger.abandon(cursor)
    while len(strand.frames) > depth + 1:
        cursor.reset_step()
        strand.frames.pop()


def remove(world: World, run: Run, strand: Strand, *, cut_short: bool = False) -> None:
    cursor = Cursor(world, run, strand)
    unwind(cursor, 0)
    cursor.reset_step()
    if cut_short and (strand.role is Role.CLEANUP or not run.ending):
        debts.pay_for_branch(world, run, strand)
    for debt in run.debts:
        if debt.strand == strand.id and strand.parent is not None:
            debt.strand = strand.parent
    if strand.role is Role.CLEANUP and strand.parent is None:
        run.late = strand.late
    if strand.private:
        scope.drop(run, strand.id)
    _delete(run, strand)


def _freeze(world: World, run: Run) -> None:
    """Keeps the position of a failed run, for `retry`."""
    frozen = [strand for strand in run.strands.values() if strand.role is Role.MAIN]
    effects = []
    for strand in frozen:
        cursor = Cursor(world, run, strand)
        _let_go(cursor)
        if effect := ledger.effect_of(cursor):
            effects.append(effect)
            ledger.forget(cursor, effect)
            strand.effect = effect.number
        strand.failure = strand.failure or Failure(INTERRUPTED, "")
        strand.wait = None
        run.reserve(strand, False)
    run.put("frozen", to_jsonable_python({"strands": frozen, "effects": effects}))
    for strand in frozen:
        _delete(run, strand)


def end(
    world: World,
    run: Run,
    kind: Literal["completed", "failed", "cancelled", "replaced"],
    error: Failure | None = None,
    *,
    on_purpose: bool = False,
) -> None:
    """Stops the run's steps and begins its cleanup. The first ending stands.

    `on_purpose`: a `stop` or a condition completes it before its last step.
    """
    if run.ending:
        return
    run.ending = Ending(kind, error and replace(error))
    run.paused = False
    run.spins = 0
    run.changes.any = True
    for question_id in list(run.questions) if run.damage else [run.quarantine]:
        questions.close(world, run, question_id, "withdrawn")
    run.clear_timer("timeout")
    run.clear_timer("attention")
    for strand in run.strands.values():
        if strand.role is Role.MAIN and strand.parent is None:
            run.late = replace(strand.late)
    if kind == "failed":
        _freeze(world, run)
    for strand in list(run.strands.values()):
        if strand.role is Role.MAIN and strand.parent is None:
            remove(world, run, strand)
        elif strand.role is Role.FOLLOW_UP and kind != "completed":
            effect = run.effects.get(strand.effect or 0)
            if effect and not effect.order.safe:
                remove(world, run, strand)
    if kind == "completed":
        debts.write_off(run, on_purpose=on_purpose)
        for number in range(run.undos):
            run.take(f"undo:{number + 1}")
        run.undos = 0
    debts.pay(world, run)


def continue_cleanup(world: World, run: Run) -> bool:
    """Starts the next part of the cleanup, or finishes the run. True if a strand was started."""
    ending = run.ending
    if ending is None or run.finished:
        return False
    roles = {strand.role for strand in run.strands.values()}
    if Role.CLEANUP in roles:
        return False
    if run.undos:
        ending.undone = True
        undo = Deferred(**run.take(f"undo:{run.undos}"))
        strands.spawn_deferred(world, run, undo, Role.CLEANUP).late = replace(run.late)
        run.undos -= 1
        return True
    if run.started and not ending.finally_begun and world.plan(run.definition).flow.finally_:
        ending.finally_begun = True
        strands.spawn(world, run, Frame("finally"), Role.CLEANUP).late = replace(run.late)
        return True
    if Role.DEBT not in roles:
        _finish(world, run, ending)
    return False


def _finish(world: World, run: Run, ending: Ending) -> None:
    world.set_status(run, STATUS[ending.kind])
    error = ending.error
    run.clear_timer("attention")
    run.log(world.now, run.status.value, error.step if error else None, error and error.message)
    detail = {"code": error.code} if error else {}
    message = error.message if error else ""
    world.emit(Notice(run.status.value, run.id, run.flow, message, None, detail))
    for run_id, strand_id, token in run.awaited_by:
        waiter = world.run(run_id)
        strand = waiter and waiter.strands.get(strand_id)
        if waiter and strand and (state := strand.frames[-1].state) and state.get("token") == token:
            state["ended"].append(run.id)
            waiter.touch(strand)
            if strand.wait and not strand.failure:
                strands.inherit_lateness(world, strand, run.late, strand.wait.since)
                strands.wake(world, waiter, strand)
    run.awaited_by = []
