"""Takes runs through their steps, until each waits or has had its turn."""

from typing import Any

from ripresa.engine import (
    budget,
    debts,
    ending,
    failure,
    ledger,
    questions,
    sending,
    starting,
    strands,
)
from ripresa.engine.cursor import HANDLERS, Charge, Cursor
from ripresa.engine.effect import Phase
from ripresa.engine.errors import Needed, StepError
from ripresa.engine.intents import Ask, Fault, Vacated
from ripresa.engine.plan import OPENING
from ripresa.engine.run import HELD, OCCUPYING, Role, Run, Status, Strand
from ripresa.engine.steps import groups, load_handlers
from ripresa.engine.world import World
from ripresa.language.scalars import as_boolean
from ripresa.language.values import TemplateError

MAX_SPINS = 100_000
# Waits in which the run is at work, and not waiting for the world.
WORKING = ("need", "work")

load_handlers()


def settle(world: World) -> None:
    """Advances every run that an event has touched, and any that those touch."""
    while run := world.next_unsettled():
        _advance_run(world, run)
        if run.paused or run.quarantine:
            _stand_aside(world, run)
        if run.changes.any:
            run.updated_at = world.now
            _refresh_status(world, run)


def _stand_aside(world: World, run: Run) -> None:
    for effect in run.effects.values():
        strand = run.strands[effect.strand]
        if effect.phase is Phase.READY and strand.role is Role.MAIN:
            sending.step_aside(Cursor(world, run, strand), effect)


def may_advance(run: Run, strand: Strand) -> bool:
    return strand.wait is None and not (
        strand.role is Role.MAIN and (run.paused or run.quarantine is not None)
    )


def _advance_run(world: World, run: Run) -> None:
    while run.ready or _find_ready(run) or ending.continue_cleanup(world, run):
        strand = run.strands.get(run.ready.popleft())
        if strand and not advance(world, run, strand):
            run.ready.append(strand.id)
            return


def _find_ready(run: Run) -> bool:
    """The queue is not stored, and drops the strands of a run that is paused or quarantined."""
    awake = sorted(_take_stock(run))
    run.ready.extend(number for number in awake if may_advance(run, run.strands[number]))
    return bool(run.ready)


def _take_stock(run: Run) -> set[int]:
    """Brings `awake` and `working` up to date, and returns the first."""
    changed = set(run.strands) if run.awake is None else run.changes.strands
    run.awake = awake = run.awake or set()
    awake -= changed
    run.working -= changed
    for strand in filter(None, map(run.strands.get, changed)):
        if strand.wait is None:
            awake.add(strand.id)
        if strand.role is not Role.FOLLOW_UP and (not strand.wait or strand.wait.kind in WORKING):
            run.working.add(strand.id)
    return awake


def advance(world: World, run: Run, strand: Strand, answers: dict[str, Any] | None = None) -> bool:
    """False if the strand's turn ended before it came to a wait."""
    cursor = Cursor(world, run, strand, answers)
    while strand.id in run.strands and may_advance(run, strand):
        if world.tired() and not cursor.answers:
            return False
        run.touch(strand)
        try:
            _enter(cursor)
        except Needed as need:
            _await_answer(cursor, need)
        except StepError as error:
            failure.fail(cursor, error)
        except TemplateError as error:
            failure.fail(cursor, StepError("template_error", str(error), fatal=True))
        except Exception as error:
            world.emit(Fault(run.id, error))
            failure.fail(cursor, StepError("internal_error", repr(error), fatal=True))
        cursor.answers = {}
    return True


def _enter(cursor: Cursor) -> None:
    run, strand = cursor.run, cursor.strand
    frame = strand.frames[-1]
    if strand.failure:
        failure.revive(cursor)
    if frame.block == OPENING:
        starting.open_late(cursor)
        return
    if strand.role is Role.FOLLOW_UP:
        if sending.follow_up(cursor):
            ending.remove(cursor.world, run, strand)
        return
    steps = cursor.plan.blocks[frame.block]
    if frame.index >= len(steps):
        _leave_block(cursor)
        return
    step = steps[frame.index]
    handler = HANDLERS[type(step)]
    if frame.state is not None:
        handler.enter(cursor, step)
        return
    if step.enabled is not None and not _enabled(cursor):
        cursor.skip()
        return
    if cursor.exempt:
        _spin(run)
    if handler.charge is Charge.AT_ONCE:
        budget.check_transition(run, cursor.limits)
    cost = step.cost_units if handler.charge in (Charge.AT_ONCE, Charge.NEVER) else None
    if cost:
        cursor.check_spending(cost)
    handler.enter(cursor, step)
    if cost:
        cursor.spend(cost)


def _spin(run: Run) -> None:
    """Bounds the loops that no budget sees: those of containers alone, and those in cleanup."""
    run.spins += 1
    if run.spins > MAX_SPINS:
        run.spins = 0
        raise StepError("endless_loop", "The run goes round without end.", fatal=True)


def _enabled(cursor: Cursor) -> bool:
    assert cursor.step.enabled is not None
    value = cursor.render(cursor.step.enabled)
    try:
        return as_boolean(value)
    except ValueError as error:
        raise StepError("template_error", f"enabled: {error}", fatal=True) from error


def _leave_block(cursor: Cursor) -> None:
    world, run, strand = cursor.world, cursor.run, cursor.strand
    if len(strand.frames) > 1:
        strand.frames.pop()
        strand.news = None
        _spin(run)
    elif strand.parent is not None:
        groups.branch_ended(cursor)
    elif strand.role is Role.MAIN:
        ending.end(world, run, "completed", on_purpose="left_early" in cursor.news)
    else:
        ending.remove(world, run, strand)


def _await_answer(cursor: Cursor, need: Needed) -> None:
    world, run, strand = cursor.world, cursor.run, cursor.strand
    if need.link and not world.link(need.link):
        effect = ledger.effect_of(cursor)
        if effect and effect.phase is Phase.READY:
            sending.step_aside(cursor, effect)
        key = f"link:{need.link}"
        strands.park(world, run, strand, "connection", on=key, keep_news=True, connection=need.link)
    else:
        wait = strands.park(world, run, strand, "need", keep_news=True)
        world.emit(Ask(run.id, strand.id, wait.token, need, cursor.answers))


def fail_wait(world: World, run: Run, strand: Strand, code: str, message: str) -> None:
    questions.close(world, run, strand.question, "withdrawn")
    strands.wake(world, run, strand)
    failure.fail(Cursor(world, run, strand), StepError(code, message, fatal=True))


def _refresh_status(world: World, run: Run) -> None:
    before = run.status
    _take_stock(run)
    if not run.finished:
        world.set_status(run, _status(run))
        if run.status in HELD or run.paused:
            if "attention" not in run.timers and debts.owes(world, run):
                limit_s = world.plan(run.definition).flow.attention_timeout.seconds
                run.set_timer("attention", world.now + limit_s)
        else:
            run.clear_timer("attention")
    left = run.finished or (before in OCCUPYING and run.status not in OCCUPYING)
    # It may have been passed over while it was held.
    requeued = run.status is Status.QUEUED and before is not Status.QUEUED
    if (left or requeued) and world.count(run.flow, (Status.QUEUED,)):
        world.emit(Vacated(run.flow, run.late))


def _status(run: Run) -> Status:
    if causes := {question.cause for question in run.questions.values() if question.cause}:
        return Status.NEEDS_ATTENTION if causes <= {"in_doubt", "late"} else Status.QUARANTINED
    if run.paused:
        return Status.PAUSED
    if run.queued and not run.ending:
        return Status.QUEUED
    return Status.RUNNING if run.working else Status.WAITING
