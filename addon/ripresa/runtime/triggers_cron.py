"""The `cron` trigger: each occurrence fires once, whatever the clock does."""

import asyncio
import logging
from datetime import datetime, tzinfo
from math import inf
from typing import Any

from ripresa.engine.world import Trust
from ripresa.runtime.cron_times import CronTimes
from ripresa.runtime.outside import LATE_KEY
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.surroundings import Cancel, Job
from ripresa.runtime.timekeeper import JUMP_S, MAX_SLEEP_S

log = logging.getLogger(__name__)

# A busy machine is not an outage, so this much always fires, whatever `catch_up` says.
GRACE_S = 30.0
MAX_STRETCHES = 16


class Schedules:
    """All `cron` watches, on one timer."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._schedules: dict[_Schedule, None] = {}
        self._zone = runtime.around.zone()
        self._alarm: asyncio.TimerHandle | None = None
        runtime.time.listeners.append(self.reconsider)

    def watch(self, job: Job) -> Cancel:
        schedule = _Schedule(job)
        self._schedules[schedule] = None
        self._look_at(schedule)
        self._set_alarm(schedule.due)

        def cancel() -> None:
            self._schedules.pop(schedule, None)
            if self._alarm and not self._schedules:
                self._alarm.cancel()
                self._alarm = None

        return cancel

    def reconsider(self) -> None:
        """For when the clock has jumped or become trusted, or the time zone has changed."""
        for schedule in list(self._schedules):
            self._look_at(schedule)
            self._set_alarm(schedule.due)

    def _look_at(self, schedule: "_Schedule") -> None:
        around = self._runtime.around
        if self._runtime.clock is not Trust.AWAITED:
            schedule.look(around.wall(), around.zone())

    def _set_alarm(self, due: float) -> None:
        loop = asyncio.get_running_loop()
        # A little over, since the loop's clock and the wall clock round differently.
        at = loop.time() + min(max(due - self._runtime.around.wall(), 0), MAX_SLEEP_S) + 0.001
        if self._alarm is None or at < self._alarm.when():
            if self._alarm:
                self._alarm.cancel()
            self._alarm = loop.call_at(at, self._ring)

    def _ring(self) -> None:
        around, self._alarm = self._runtime.around, None
        moved, self._zone = around.zone() != self._zone, around.zone()
        for schedule in list(self._schedules):
            if moved or schedule.due <= around.wall():
                self._look_at(schedule)
        if self._schedules:
            self._set_alarm(min(schedule.due for schedule in self._schedules))


class _Schedule:
    """Its memo has `since` when it is watched, when it is next `due`, and what has `fired`.

    That is a list of stretches, each the keys of the first and last of unbroken occurrences. With
    only the last key, a clock that was once years ahead would silence the schedule for years.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._memo: dict[str, Any] = job.memo or {}
        self._since: float = job.waiting_since or self._memo.get("since", inf)
        self._fired: list[list[int]] = self._memo.get("fired", [])
        self._times: CronTimes | None = None
        self.due = inf

    def look(self, now: float, zone: tzinfo) -> None:
        if self._times is None or self._times.zone != zone:
            self._times = CronTimes(self._job.spec["cron"], zone)
        job, times = self._job, self._times
        self._since = min(self._since, now)
        earliest = self._since
        if job.waiting_since is None:
            earliest = max(earliest, now - max(job.catch_up_s, GRACE_S))
        moment = times.newest(earliest, now)
        data = None
        if moment is not None and not self._stretch_of(times, moment):
            self._note_fired(times, moment)
            data = self._data(times, moment, now)
        elif (missed := self._memo.get("due", inf)) <= earliest:
            when = datetime.fromtimestamp(missed, zone).isoformat(" ", "minutes")
            log.warning(
                "The schedule '%s' missed %s by more than catch_up.", job.spec["cron"], when
            )
        due = times.after(now)
        while stretch := self._stretch_of(times, due):
            due = times.after(max(due, times.moment(stretch[1])))
        self.due = due
        before, self._memo = self._memo, {"since": self._since, "due": due, "fired": self._fired}
        if data:
            job.fire(data, self._memo)
        elif job.waiting_since is None and self._memo != before:
            job.remember(self._memo)

    def _stretch_of(self, times: CronTimes, moment: int) -> list[int] | None:
        key = times.key(moment)
        return next((stretch for stretch in self._fired if stretch[0] <= key <= stretch[1]), None)

    def _note_fired(self, times: CronTimes, moment: int) -> None:
        key, fired = times.key(moment), self._fired
        if fired and times.after(times.moment(fired[-1][1])) == moment:
            self._fired = [*fired[:-1], [fired[-1][0], key]]
        else:
            self._fired = [*fired, [key, key]][-MAX_STRETCHES:]

    def _data(self, times: CronTimes, moment: int, now: float) -> dict[str, Any]:
        expression = self._job.spec["cron"]
        data = {
            "cron": expression,
            "now": datetime.fromtimestamp(moment, times.zone).isoformat(),
            "caught_up": now - moment > GRACE_S,
            "description": f"cron {expression}",
        }
        # A flow's `catch_up` has already said that it may run now. A wait has no such word.
        if self._job.waiting_since is not None and now - moment > JUMP_S:
            data[LATE_KEY] = now - moment
        return data
