"""Runs a child process on the user's files, and waits out a growing source or an absent share."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path, PurePath
from typing import Any

from ripresa.connections.files.child import Stop
from ripresa.connections.files.worker import Worker, working
from ripresa.effects.long_work import Notes
from ripresa.engine.effect import Effect, Outcome

# For each pair of shares, so that one that hangs takes no turn from the others.
WORKERS_AT_ONCE = 2
# A folder that a camera records into is never complete.
GROWING_ALERT_S = 3600.0
# Between two looks at a source that is not complete, however short `stable_for` is.
MIN_REST_S = 1.0
_AWAY = ("not_mounted", "unreachable")


class FileWork:
    def __init__(self, module: str, roots: Sequence[Path]) -> None:
        self._module = module
        self.roots = [str(Path(root).absolute()) for root in roots]
        self._turns: dict[tuple[str, ...], asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(WORKERS_AT_ONCE)
        )

    def _share_of(self, path: str) -> str:
        """From the spelling alone, since a look at the disk might hang."""
        for root in self.roots:
            if PurePath(path).is_relative_to(root):
                return str(PurePath(root, *PurePath(path).relative_to(root).parent.parts[:1]))
        return ""

    async def run(
        self,
        effect: Effect,
        notes: Notes,
        job: dict[str, Any],
        paths: Sequence[str],
        follow: Callable[[Worker], Awaitable[Outcome]],
    ) -> Outcome:
        label = effect.order.label
        turn = self._turns[tuple(map(self._share_of, paths))]
        job = job | {"roots": self.roots, "label": label, "seen": None}
        waited_s = grown_s = 0.0

        def hung() -> None:
            notes.alert(f"{label}: the disk or share has stopped answering.")

        while True:
            if turn.locked() and not waited_s:
                notes.tell("Waiting for other work on the same disk or share.")
            try:
                async with turn, working(self._module, job | {"note": notes.data}, hung) as worker:
                    return await follow(worker)
            except Stop as stop:
                if stop.code == "growing":
                    notes.tell(stop.message, source=None, synced_bytes=0)
                    rest_s = max(job["stable_for_s"], MIN_REST_S)
                    grown_s += rest_s
                    if grown_s > GROWING_ALERT_S:
                        notes.alert(stop.message)
                    job["seen"] = stop.seen
                    await asyncio.sleep(rest_s)
                elif stop.code in _AWAY:
                    rest_s = notes.rest_s(stop.message, waited_s)
                    waited_s += rest_s
                    await asyncio.sleep(rest_s)
                else:
                    transient = stop.code in ("corrupt", "worker_died")
                    return Outcome("failed", None, stop.code, stop.message, transient)
