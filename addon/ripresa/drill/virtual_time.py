"""An event loop on which waiting takes no time."""

import asyncio
from collections.abc import Callable
from heapq import heappush
from itertools import count
from typing import Any

MAX_TURNS_AT_ONE_TIME = 50_000


class _Timer(asyncio.TimerHandle):
    """Timers that are due together run in the order in which they were set, as messages arrive."""

    __slots__ = ("rank",)
    rank: tuple[float, int]

    def __lt__(self, other: Any) -> bool:
        return bool(self.rank < other.rank)


class VirtualLoop(asyncio.BaseEventLoop):
    """It has no sockets, and work meant for a thread runs in place, so runs repeat exactly."""

    def __init__(self) -> None:
        super().__init__()
        self._now = 0.0
        self._turns = 0
        self._timers_set = count()
        # The base class asks its selector to sleep until the next timer.
        self._selector = self
        # After a year, a nanosecond no longer adds to a float, and a timer would never be due.
        self._clock_resolution = 1e-6

    def time(self) -> float:
        return self._now

    def call_at(  # type: ignore[override]
        self, when: float, callback: Callable[..., object], *args: Any, context: Any = None
    ) -> asyncio.TimerHandle:
        timer = _Timer(when, callback, args, self, context)
        timer.rank, timer._scheduled = (when, next(self._timers_set)), True  # type: ignore[attr-defined]
        heappush(self._scheduled, timer)  # type: ignore[attr-defined]
        return timer

    def run_for(self, seconds: float) -> None:
        """Returns early if a callback calls `stop`."""
        alarm = self.call_later(seconds, self.stop)
        self.run_forever()
        alarm.cancel()

    def select(self, timeout_s: float | None) -> list[Any]:
        if timeout_s is None:
            raise RuntimeError("Everything waits, and nothing is left that could wake it.")
        self._now += timeout_s
        self._turns = 0 if timeout_s else self._turns + 1
        if self._turns > MAX_TURNS_AT_ONE_TIME:
            self._turns = 0
            raise RuntimeError("Something goes round without end, and lets no time pass.")
        return []

    def _process_events(self, events: list[Any]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor(  # type: ignore[override]
        self, executor: object, func: Callable[..., Any], *args: Any
    ) -> "asyncio.Future[Any]":
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future
