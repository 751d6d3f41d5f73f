"""New work waits here, so that the runs under way never queue behind a flood of it."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import Any

from ripresa.runtime.loop import Loop, Work

# This much goes straight into the loop. The rest follows at the pace of the commits.
AT_ONCE = 128
# However busy the loop is, it always has this much from the line.
AT_LEAST = 8
CONGESTION_PAUSE_S = 0.02


class Manner(Enum):
    KEEPS_PLACE = auto()
    GIVES_WAY = auto()
    # It passes those that give way, and no others.
    HURRIES = auto()


class Line:
    def __init__(self, loop: Loop, is_congested: Callable[[], bool]) -> None:
        self._loop = loop
        self._is_congested = is_congested
        self._asyncio = asyncio.get_running_loop()
        self._front: deque[Work] = deque()
        self._giving_way: deque[Work] = deque()
        self._in_loop = 0
        self._just_done = 0
        self._will_move = False

    def __len__(self) -> int:
        return len(self._front) + len(self._giving_way)

    def join(self, work: Work, manner: Manner = Manner.KEEPS_PLACE) -> None:
        if not self and self._in_loop < AT_ONCE:
            self._let_in(work)
        elif manner is Manner.GIVES_WAY:
            self._giving_way.append(work)
        else:
            if manner is Manner.KEEPS_PLACE:
                self._front += self._giving_way
                self._giving_way.clear()
            self._front.append(work)

    def _let_in(self, work: Work) -> None:
        self._in_loop += 1
        self._loop.submit(replace(work, done=partial(self._done, work.done)))

    def _done(self, done: Callable[[Any], None] | None, result: Any) -> None:
        self._in_loop -= 1
        if self:
            self._just_done += 1
            if not self._will_move:
                self._will_move = True
                self._asyncio.call_soon(self._move_up_unless_congested)
        if done:
            done(result)

    def _move_up_unless_congested(self) -> None:
        """Fills the loop up to twice what its last commit took from the line."""
        # Only a pause. A run that keeps the link full must not shut out its own `cancel`.
        if self._is_congested():
            self._asyncio.call_later(CONGESTION_PAUSE_S, self._move_up, 0)
        else:
            self._move_up(2 * self._just_done)

    def _move_up(self, wanted: int) -> None:
        self._just_done, self._will_move = 0, False
        while self and (self._loop.backlog < wanted or self._in_loop < AT_LEAST):
            self._let_in((self._front or self._giving_way).popleft())
