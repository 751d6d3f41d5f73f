"""Timers, and a wall clock that jumps or starts out wrong."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from math import inf

from ripresa.engine import events
from ripresa.engine.world import Trust
from ripresa.journal import journal
from ripresa.runtime.loop import Work
from ripresa.runtime.surroundings import Boot
from ripresa.runtime.transaction import Shared, Transaction

log = logging.getLogger(__name__)

# Less than this is the time service easing the clock into place.
JUMP_S = 2.0
TIMERS_PER_BATCH = 200
# The loop's own clock stops while the machine is suspended, so no sleep is longer.
MAX_SLEEP_S = 60.0
# How long after a reboot steps wait for the clock before they ask a person.
CLOCK_PATIENCE_S = 120.0
UNTRUSTED_NOTE = "clock_untrusted"
SET_BACK_NOTE = "clock_set_back"
CORRECTION_NOTE = "clock_correction"


class Timekeeper:
    def __init__(self, shared: Shared, wake: Callable[[], None]) -> None:
        self._shared = shared
        self._around = shared.around
        self._journal = shared.store.journal
        self._wake = wake
        self._offset_s = self._around.wall() - self._around.steady()
        self.paused = False
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_due: float | None = None
        # When Home Assistant's watchers could last begin to look. None while they cannot.
        self.watching_since: float | None = None
        # Called after every jump of the clock, and every change of trust in it.
        self.listeners: list[Callable[[], None]] = []
        # Called with the seconds of a jump, so that a stored time moves in the same commit.
        self.on_jump: list[Callable[[Transaction, float], None]] = []

    def begin(self, boot: Boot, world: Transaction) -> None:
        """After a reboot the clock may be behind. Until it is right, no outage is assumed."""
        was_untrusted = bool(self._journal.note(UNTRUSTED_NOTE))
        if boot.rebooted or was_untrusted:
            self._shared.clock = Trust.AWAITED
            self._journal.anchor_timers(trusted=not was_untrusted)
            world.set_note(UNTRUSTED_NOTE, True)
            self._shared.clock_correction_s = self._journal.note(CORRECTION_NOTE) or 0.0
        # The last life may have done this, and died before the lease heard of it.
        done_for, done_at = self._journal.note(SET_BACK_NOTE) or (None, None)
        last_seen = done_at if done_for == boot.last_seen else boot.last_seen
        behind_s = (last_seen or 0) - world.now
        if behind_s > JUMP_S:
            world.set_note(SET_BACK_NOTE, [boot.last_seen, world.now])
            log.warning("The clock is %d s behind the last time that Ripresa saw.", behind_s)
            self._journal.shift_time(-behind_s, world.now)
            self._shared.clock_correction_s -= behind_s

    def due_work(self) -> list[Work]:
        """What goes first in the next batch."""
        if self.paused:
            return []
        now = self._around.wall()
        jump_s = now - self._around.steady() - self._offset_s
        if abs(jump_s) > JUMP_S:
            done = partial(self._jumped, jump_s)
            return [Work(partial(self._jump, jump_s), done, alone=True, repeatable=False)]
        self._offset_s += jump_s
        if self._alarm_due is not None and self._alarm_due > now and not self._journal.dirty:
            return []
        due = self._journal.due(now, TIMERS_PER_BATCH)
        # The day ends first, so that overdue steps are charged to the day on which they run.
        due.sort(key=lambda timer: timer[0] != journal.HOME)
        return [Work(partial(self._fire, *timer), repeatable=False) for timer in due]

    def _jump(self, jump_s: float, world: Transaction) -> None:
        self._journal.shift_time(jump_s, world.now - jump_s)
        for move in self.on_jump:
            move(world, jump_s)
        if world.clock is not Trust.TRUSTED:
            world.set_note(CORRECTION_NOTE, world.clock_correction_s + jump_s)
        self._shared.store.forget_all()

    def _jumped(self, jump_s: float, _: object) -> None:
        log.warning("The clock jumped by %+d s. Delays keep their length.", jump_s)
        self._offset_s += jump_s
        if self.watching_since is not None:
            self.watching_since += jump_s
        if self._shared.clock is not Trust.TRUSTED:
            self._shared.clock_correction_s += jump_s
        self._announce()

    def _announce(self) -> None:
        self.set_alarm(force=True)
        for listener in list(self.listeners):
            listener()

    def _fire(self, run_id: str, name: str, anchor: float | None, world: Transaction) -> None:
        run = world.run(run_id) if run_id != journal.HOME else None
        if run:
            events.on_timer(
                world, run, name, unsure=anchor is not None, watching_since=self.watching_since
            )
        else:
            world.writes.append(journal.put_timer(run_id, name, None))
            if run_id == journal.HOME:
                world.set_note(name, None)

    def set_alarm(self, *, force: bool = False) -> None:
        due = self._journal.next_due()
        if due == self._alarm_due and self._alarm and not force:
            return
        self.stop()
        now = self._around.wall()
        self._alarm_due = due
        sleep_s = MAX_SLEEP_S if due is None else min(max(due - now, 0), MAX_SLEEP_S)
        # A little over, since the loop's clock and the wall clock round differently.
        self._alarm = asyncio.get_running_loop().call_later(sleep_s + 0.0005, self._ring)

    def _ring(self) -> None:
        self._alarm = None
        self._wake()

    def stop(self) -> None:
        if self._alarm:
            self._alarm.cancel()
            self._alarm = None

    async def await_trust(self, submit: Callable[[Work], None], last_seen: float | None) -> None:
        shared, around = self._shared, self._around
        patience_ends = around.steady() + CLOCK_PATIENCE_S
        while True:
            synchronised = await around.is_synchronised()
            if synchronised or (synchronised is None and around.wall() >= (last_seen or 0)):
                submit(Work(self._trust, partial(self._now_is, Trust.TRUSTED), alone=True))
                return
            if shared.clock is Trust.AWAITED and around.steady() >= patience_ends:
                log.warning("The clock is not synchronised. Steps that may be late will ask.")
                submit(Work(self._distrust, partial(self._now_is, Trust.UNTRUSTED), alone=True))
            await asyncio.sleep(2 if shared.clock is Trust.AWAITED else 60)

    def _trust(self, world: Transaction) -> None:
        untimed = [timer for timer in self._journal.anchored() if timer[2] == inf]
        self._journal.return_to_anchors()
        self._shared.store.forget_all()
        world.set_note(UNTRUSTED_NOTE, None)
        world.set_note(CORRECTION_NOTE, None)
        _doubt_ages(world, untimed)

    def _distrust(self, world: Transaction) -> None:
        _doubt_ages(world, self._journal.anchored())

    def _now_is(self, trust: Trust, _: object) -> None:
        self._shared.clock = trust
        if trust is Trust.TRUSTED:
            self._shared.clock_correction_s = max(self._shared.clock_correction_s, 0)
        self._announce()


def _doubt_ages(world: Transaction, timers: list[tuple[str, str, float]]) -> None:
    """Nobody can tell whether the approvals behind these timers expired during the outage."""
    for run_id, name, anchor in timers:
        if run_id != journal.HOME and (run := world.run(run_id)):
            events.on_unknown_age(world, run, name, untimed=anchor == inf)
