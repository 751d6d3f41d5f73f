"""Starting, parking and waking strands, and counting how late they are."""

from dataclasses import replace
from typing import Any

from ripresa.engine.intents import SetWatch
from ripresa.engine.run import Deferred, Frame, Lateness, Role, Run, Strand, Wait, Watch
from ripresa.engine.world import Trust, World

# Timers are never exact, and thousands of small slips must not add up to an outage.
SLACK_S = 1.0

# A strand's timers: the end of its wait, the end of a `for`, and giving up a follow-up.
TIMER_KINDS = ("wait", "for", "give_up")


def timer(kind: str, strand: Strand) -> str:
    return f"{kind}:{strand.id}"


def spawn(world: World, run: Run, frame: Frame, role: Role = Role.MAIN) -> Strand:
    strand = Strand(run.next_number(), [frame], world.now, role)
    run.strands[strand.id] = strand
    run.ready.append(strand.id)
    run.touch(strand)
    return strand


def spawn_deferred(world: World, run: Run, deferred: Deferred, role: Role) -> Strand:
    frame = Frame(deferred.block, deferred.index or 0, single=deferred.index is not None)
    strand = spawn(world, run, frame, role)
    strand.definition = deferred.definition
    strand.locals = dict(deferred.locals)
    strand.only = deferred.targets or None
    return strand


def park(
    world: World,
    run: Run,
    strand: Strand,
    kind: str,
    *,
    seconds: float | None = None,
    on: str | None = None,
    watch: Watch | None = None,
    keep_news: bool = False,
    **detail: Any,
) -> Wait:
    """Stops the strand until it is woken. Without `seconds`, a timer that it has keeps going."""
    unwatch(world, run, strand)
    strand.wait = Wait(kind, run.next_number(), world.now, detail, on, watch=watch)
    if not keep_news:
        strand.news = None
    strand.since = world.now
    if seconds is not None:
        run.set_timer(timer("wait", strand), world.now + seconds)
    if watch:
        world.emit(SetWatch(run.id, strand.id, strand.wait.token, watch, world.now))
    run.touch(strand)
    return strand.wait


def unwatch(world: World, run: Run, strand: Strand) -> None:
    if strand.wait and strand.wait.watch:
        world.emit(SetWatch(run.id, strand.id, strand.wait.token, None))


def wake(world: World, run: Run, strand: Strand, **news: Any) -> None:
    """Makes the strand enter its step again."""
    unwatch(world, run, strand)
    if strand.wait is not None:
        run.ready.append(strand.id)
    strand.wait = None
    strand.news = news or None
    strand.since = world.now
    run.touch(strand)


def resume(world: World, run: Run, strand: Strand) -> None:
    """As `wake`, for a strand that was stopped before its step could take in its news."""
    wake(world, run, strand, **(strand.news or {}))


def children(run: Run, strand: Strand) -> list[Strand]:
    return [child for child in run.strands.values() if child.parent == strand.id]


def postpone(world: World, run: Run, strand: Strand, since: float, *, unsure: bool = False) -> None:
    """Counts the time from `since` as lost to an outage. `unsure`: `since` is before this epoch."""
    lost_s = world.now - max(since, strand.since)
    if lost_s > SLACK_S:
        strand.late.seconds += lost_s
    if unsure and world.clock is not Trust.TRUSTED:
        strand.late.blind = world.epoch
    strand.since = world.now
    run.touch(strand)


def inherit_lateness(world: World, strand: Strand, late: Lateness, since: float) -> None:
    """A strand that waited for another is as late as that one, for as long as it waited."""
    strand.late = replace(
        strand.late,
        seconds=max(strand.late.seconds, min(late.seconds, world.now - since)),
        blind=strand.late.blind or late.blind,
    )


def is_late(world: World, strand: Strand, late_after_s: float) -> bool | None:
    """None while it is unknown, and the clock may yet tell."""
    late = strand.late
    if late.blind is not None and late.seconds <= late_after_s:
        if world.clock is Trust.AWAITED:
            return None
        if world.clock is Trust.UNTRUSTED or late.blind != world.epoch:
            return True
        strand.late = late = Lateness(late.seconds + world.clock_correction_s)
    return late.seconds > late_after_s
