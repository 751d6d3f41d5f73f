"""What timers, drivers, watchers, connections and restarts do to a run."""

from typing import Any

from ripresa.engine import (
    control,
    ending,
    evidence,
    interpreter,
    ledger,
    questions,
    strands,
    targets,
)
from ripresa.engine.cursor import HOME_ASSISTANT, Cursor
from ripresa.engine.effect import Outcome, Phase, Progress, Reading
from ripresa.engine.errors import Failure
from ripresa.engine.intents import SetWatch
from ripresa.engine.run import Lateness, Role, Run, Strand, Wait
from ripresa.engine.world import Trust, World

SCHEDULES = ("cron", "time", "time_pattern", "sun")
MAX_CRASHES = 3
FAULT_RETRY_S = 600.0
# After an outage, watchers get this long to say what changed before a timeout applies.
CATCH_UP_S = 5.0


def on_timer(
    world: World, run: Run, name: str, *, unsure: bool, watching_since: float | None
) -> None:
    """`unsure`: the timer was set before this epoch, and the clock is not trusted yet."""
    due = run.timers.get(name)
    if due is None or due > world.now:
        return
    run.clear_timer(name)
    kind, _, owner = name.partition(":")
    if run.damage and kind in strands.TIMER_KINDS:
        run.set_timer(name, world.now + FAULT_RETRY_S)
    elif kind == "timeout":
        _fail_when_due(world, run, Failure("timeout", "The run passed its timeout."), due, unsure)
    elif kind == "attention" and run.ending is None:
        message = "It was held or paused with something to switch off, and nobody answered."
        _fail_when_due(world, run, Failure("attention_timeout", message), due, unsure)
    elif kind == "attention":
        for held in list(run.strands.values()):
            if held.wait and held.wait.kind == "hold":
                control.skip_held_step(world, run, held)
    elif kind == "remind":
        questions.remind(world, run, owner)
    elif strand := run.strands.get(int(owner)):
        cursor = Cursor(world, run, strand)
        if kind == "give_up" and (effect := ledger.effect_of(cursor)):
            if effect.phase is not Phase.SETTLED:
                ledger.settle(cursor, effect, "unconfirmed", "unconfirmed", "It never showed.")
        elif kind == "wait" and strand.wait:
            # A wait for a connection has been an outage from its start.
            since = strand.wait.since if strand.wait.kind == "connection" else due
            strands.postpone(world, run, strand, since, unsure=unsure)
            _wait_timed_out(cursor, strand.wait, watching_since)


def _fail_when_due(world: World, run: Run, error: Failure, due: float, unsure: bool) -> None:
    """The cleanup is as late as the deadline that brought it on."""
    for strand in run.strands.values():
        if strand.role is Role.MAIN and strand.parent is None:
            strands.postpone(world, run, strand, due, unsure=unsure)
    ending.end(world, run, "failed", error)


def _wait_timed_out(cursor: Cursor, wait: Wait, watching_since: float | None) -> None:
    world, run, strand = cursor.world, cursor.run, cursor.strand
    effect = ledger.effect_of(cursor)
    if effect and not strand.failure:
        if wait.kind != "need":
            evidence.on_timer(cursor, effect)
    elif wait.kind == "approval":
        _close_approval(world, run, strand, "expired")
    elif _is_catching_up(world, wait, watching_since):
        # The longer Home Assistant stays away, the less often this costs a commit.
        pause_s = CATCH_UP_S if watching_since else min(CATCH_UP_S + strand.late.seconds / 4, 60)
        strand.late.seconds += pause_s
        run.set_timer(strands.timer("wait", strand), world.now + pause_s)
    else:
        strands.resume(world, run, strand)


def _is_catching_up(world: World, wait: Wait, watching_since: float | None) -> bool:
    """Whether Home Assistant has yet to say if what was awaited happened during an outage."""
    if not wait.watch or not wait.watch.remote or world.link(HOME_ASSISTANT) is None:
        return False
    if watching_since is None:
        return True
    return wait.since < watching_since and world.now < watching_since + CATCH_UP_S


def _close_approval(world: World, run: Run, strand: Strand, decision: str) -> None:
    questions.close(world, run, strand.question, decision)
    run.clear_timer(strands.timer("wait", strand))
    strands.wake(world, run, strand, answer={"decision": decision, "by": None, "comment": None})


def on_report(
    world: World, run: Run, number: int, sends: int, report: Outcome | Reading | Progress
) -> None:
    effect = run.effects.get(number)
    if effect is None or effect.phase is Phase.SETTLED:
        return
    cursor = Cursor(world, run, run.strands[effect.strand])
    if isinstance(report, Progress):
        evidence.on_progress(cursor, effect, report)
    elif sends != effect.sends:
        # It is about an earlier send, or was judged against an earlier witness.
        return
    elif isinstance(report, Reading):
        evidence.on_reading(cursor, effect, report)
    else:
        evidence.on_outcome(cursor, effect, report)


def on_slow_send(world: World, run: Run, number: int) -> None:
    """The send left long after it was journaled, so it also expires later."""
    effect = run.effects.get(number)
    if effect and effect.phase is Phase.SENDING and (lasts_s := ledger.lasts_s(effect)):
        run.set_timer(f"wait:{effect.strand}", world.now + lasts_s)


def _still_waiting(run: Run, strand_id: int, token: int) -> Strand | None:
    strand = run.strands.get(strand_id)
    return strand if strand and strand.wait and strand.wait.token == token else None


def on_answer(world: World, run: Run, strand_id: int, token: int, answers: dict[str, Any]) -> None:
    if strand := _still_waiting(run, strand_id, token):
        strands.postpone(world, run, strand, strand.since)
        strands.resume(world, run, strand)
        interpreter.advance(world, run, strand, answers)


def on_fired(world: World, run: Run, strand_id: int, token: int, data: Any, late_s: float) -> None:
    strand = _still_waiting(run, strand_id, token)
    if strand and strand.wait and strand.wait.kind == "approval":
        _close_approval(world, run, strand, "withdrawn")
    elif strand:
        strand.late.seconds += late_s
        if data.get("platform") in SCHEDULES and world.clock is not Trust.TRUSTED:
            strand.late.blind = world.epoch
        strands.wake(world, run, strand, fired=data)


def on_watch_failed(world: World, run: Run, strand_id: int, token: int, message: str) -> None:
    if strand := _still_waiting(run, strand_id, token):
        interpreter.fail_wait(world, run, strand, "invalid_trigger", message)


def on_memo(_: World, run: Run, strand_id: int, token: int, index: int, memo: Any) -> None:
    strand = _still_waiting(run, strand_id, token)
    if strand and strand.wait and strand.wait.watch and strand.wait.watch.memos[index] != memo:
        strand.wait.watch.memos[index] = memo
        run.touch(strand)


def on_freed(world: World, run: Run, strand_id: int, key: str, late: Lateness | None) -> None:
    """A target, a connection or the clock that the strand waits for is there."""
    strand = run.strands.get(strand_id)
    if strand and strand.wait and strand.wait.on == key:
        if late:
            strands.inherit_lateness(world, strand, late, strand.wait.since)
        else:
            strands.postpone(world, run, strand, strand.wait.since)
        strands.resume(world, run, strand)


def on_kept_waiting(run: Run, seconds: float) -> None:
    """The event that has just been applied is this old, and so is whatever it set going."""
    for strand in run.strands.values():
        if strand.wait is None and strand.late.seconds < seconds:
            strand.late.seconds = seconds
            run.touch(strand)


def on_link(world: World, run: Run, link: str, up: bool) -> None:
    for effect in list(run.effects.values()):
        if effect.order.link != link:
            continue
        cursor = Cursor(world, run, run.strands[effect.strand])
        if up:
            evidence.on_link_up(cursor, effect)
        else:
            evidence.on_link_down(cursor, effect)


def on_restart(world: World, run: Run) -> None:
    """Picks up what lived only in the last process: turns, needs, drivers and watchers."""
    for strand in list(run.strands.values()):
        wait, cursor = strand.wait, Cursor(world, run, strand)
        effect = ledger.effect_of(cursor)
        if wait is None and not interpreter.may_advance(run, strand):
            continue
        # The run that it was queued behind may have become unreadable, and then wakes nobody.
        is_next = effect and wait and wait.on and not targets.held_by_another(world, effect)
        if wait is None or wait.kind in ("need", "connection") or is_next:
            strands.postpone(world, run, strand, strand.since, unsure=True)
            strands.resume(world, run, strand)
        elif effect and wait.kind != "hold":
            strands.postpone(world, run, strand, strand.since, unsure=True)
        elif wait.watch:
            world.emit(SetWatch(run.id, strand.id, wait.token, wait.watch, wait.since))
        if effect and not strand.failure:
            evidence.on_restart(cursor, effect)


def on_crash(world: World, run: Run) -> None:
    """The last process died while it was working on this run."""
    run.crashes += 1
    run.changes.any = True
    if run.crashes >= MAX_CRASHES and run.ending:
        for strand in list(run.strands.values()):
            if strand.role is Role.CLEANUP and strand.parent is None:
                ending.remove(world, run, strand, cut_short=True)
        run.crashes = 0
    elif run.crashes >= MAX_CRASHES:
        quarantine(world, run, "crash_loop", f"Ripresa crashed {run.crashes} times on this run.")


def on_restored(world: World, run: Run) -> None:
    """Every question is asked anew, as the journal has forgotten which answers were used."""
    run.restored = True
    run.changes.any = True
    for strand in list(run.strands.values()):
        cursor = Cursor(world, run, strand)
        if strand.wait and strand.wait.kind == "approval":
            ask_anew(world, run, strand)
        elif (effect := ledger.effect_of(cursor)) and effect.phase is not Phase.SETTLED:
            evidence.presume_sent(cursor, effect)
            run.record(effect)
        questions.hold_anew(world, run, strand)
    questions.close(world, run, run.quarantine, "withdrawn")
    message = "The journal was restored from a backup. The run may have gone further since."
    quarantine(world, run, "restored", message)


def on_unknown_age(world: World, run: Run, timer: str, *, untimed: bool) -> None:
    """The clock cannot tell how long ago this timer was set. `untimed`: nor will it ever."""
    kind, _, owner = timer.partition(":")
    strand = run.strands.get(int(owner)) if kind == "wait" else None
    if strand and strand.wait and strand.wait.kind == "approval":
        ask_anew(world, run, strand)
    elif untimed and kind != "remind":
        # It keeps its length, so what follows may be late by all that the clock was behind.
        for waiting in [strand] if strand else run.strands.values():
            waiting.late.blind = waiting.late.blind or world.epoch
            run.touch(waiting)


def on_unreadable(world: World, run: Run) -> None:
    quarantine(world, run, "checkpoint_unreadable", f"The run cannot be read: {run.damage}")


def on_fault(world: World, run: Run, reason: str) -> None:
    """Handling an event of this run met a bug, and would meet it again."""
    for name in [name for name, due in run.timers.items() if due <= world.now]:
        run.set_timer(name, world.now + FAULT_RETRY_S)
    quarantine(world, run, "crash_loop", f"Ripresa met an internal error on this run: {reason}")


def ask_anew(world: World, run: Run, strand: Strand) -> None:
    """Withdraws a strand's approval. Its step asks again, under a new ID."""
    questions.close(world, run, strand.question, "withdrawn")
    run.clear_timer(strands.timer("wait", strand))
    strands.wake(world, run, strand, ask_anew=True)


def quarantine(world: World, run: Run, cause: str, message: str) -> None:
    held = run.questions.get(run.quarantine or "")
    if run.ending is None and not (held and held.cause == cause):
        questions.close(world, run, run.quarantine, "withdrawn")
        questions.hold(world, run, None, cause, message)
