"""What the drivers of copies and models share: one task for each effect, and its notes."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from ripresa.effects.driver import Report
from ripresa.engine.effect import Effect, Outcome, Phase, Progress, Reading

_log = logging.getLogger(__name__)

# A result keeps this much text among the run's variables. Its artifact has all of it.
INLINE_TEXT_BYTES = 32 << 10
# Shares and servers come up a little after us at boot, which is no news.
ALERT_AFTER_S = 30.0
MAX_REST_S = 15.0


def inline(text: str) -> dict[str, Any]:
    content = text.encode()
    if len(content) <= INLINE_TEXT_BYTES:
        return {"text": text, "truncated": False}
    start = content[:INLINE_TEXT_BYTES].decode(errors="ignore")
    return {"text": f"{start} [cut here: the artifact has the rest]", "truncated": True}


class Notes:
    """An effect's durable note, and what its run says that it is waiting for."""

    def __init__(self, effect: Effect, report: Report) -> None:
        self.data: dict[str, Any] = dict(effect.progress or {})
        self._report = report
        self._shown: str | None = None

    def tell(self, message: str, **changes: Any) -> None:
        data = self.data | changes
        if (data, message) != (self.data, self._shown):
            self.data, self._shown = data, message
            self._report(Progress(data, message))

    def alert(self, message: str) -> None:
        """Once for each cause, however many restarts the wait lasts."""
        if self.data.get("alerted") == message:
            self.tell(message)
        else:
            self.data, self._shown = self.data | {"alerted": message}, message
            self._report(Progress(self.data, message, alert=True))

    def rest_s(self, message: str, waited_s: float, asked_s: float | None = None) -> float:
        """Say what is away, and return how long to leave it alone: at least what it asked for."""
        (self.alert if waited_s >= ALERT_AFTER_S else self.tell)(message)
        return max(min(max(1.0, waited_s / 2), MAX_REST_S), asked_s or 0)


class LongWork(ABC):
    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._tidying: set[asyncio.Task[None]] = set()

    @abstractmethod
    async def perform(self, effect: Effect, notes: Notes) -> Outcome: ...

    @abstractmethod
    async def tidy(self, effect: Effect) -> None:
        """Remove what a settled effect no longer needs."""

    def send(self, effect: Effect, report: Report) -> None:
        async def perform() -> None:
            try:
                outcome = await self.perform(effect, Notes(effect, report))
            except Exception as error:
                _log.exception("%s failed", effect.order.label)
                outcome = Outcome("failed", message=f"{effect.order.label} failed: {error}")
            report(outcome)

        self._tasks[effect.correlation_id] = asyncio.create_task(
            _after(self._tasks.get(effect.correlation_id), perform)
        )

    def read(self, effect: Effect, report: Report) -> None:
        """There is nobody to ask. Sending again is how this work is picked up."""
        report(Reading(fresh=False))

    def release(self, effect: Effect) -> None:
        task = self._tasks.pop(effect.correlation_id, None)
        if task:
            task.cancel()
        if effect.phase is Phase.SETTLED:
            self._keep(_after(task, lambda: self.tidy(effect)))

    def _keep(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tidying.add(task)
        task.add_done_callback(self._tidying.discard)


async def _after(earlier: asyncio.Task[None] | None, work: Callable[[], Awaitable[None]]) -> None:
    """Never two at work on one effect."""
    if earlier and not earlier.done():
        if not earlier.cancelling():
            earlier.cancel()
        await asyncio.wait([earlier])
    await work()
