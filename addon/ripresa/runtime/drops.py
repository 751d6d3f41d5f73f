"""Tells of refused starts. A flood of them must not become one of events and lines in the log."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from ripresa.engine.errors import Refusal
from ripresa.engine.intents import Notice
from ripresa.runtime.outside import Outside

# A flow's drops past the first few of each window are told as one.
TOLD_SINGLY = 10
WINDOW_S = 10.0
# A command can name any flow. Those past this many share one window, which has no name.
MAX_WINDOWS = 100


@dataclass(slots=True)
class _Window:
    last: Refusal
    count: int = 0


class Drops:
    def __init__(self, outside: Outside, notify: Callable[[Notice], None]) -> None:
        self._outside = outside
        self._notify = notify
        self._windows: dict[str, _Window] = {}

    def add(self, flow: str, refusal: Refusal) -> None:
        name = flow if flow in self._windows or len(self._windows) < MAX_WINDOWS else ""
        if name not in self._windows:
            self._windows[name] = _Window(refusal)
            self._outside.spawn(self._sum_up(name))
        window = self._windows[name]
        window.last, window.count = refusal, window.count + 1
        if window.count <= TOLD_SINGLY:
            self._tell(flow, refusal.code, refusal.message)

    async def _sum_up(self, name: str) -> None:
        await asyncio.sleep(WINDOW_S)
        window = self._windows.pop(name)
        if (untold := window.count - TOLD_SINGLY) > 0:
            message = f"{untold} more starts were dropped. The last: {window.last.message}"
            self._tell(name, window.last.code, message)

    def _tell(self, flow: str, code: str, message: str) -> None:
        self._notify(Notice("dropped", None, flow, message, None, {"code": code}))
