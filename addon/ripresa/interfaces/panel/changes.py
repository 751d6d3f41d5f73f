"""Lets a client wait until anything that it may be showing has changed."""

import asyncio
from contextlib import suppress

from ripresa.runtime.runtime import Runtime

# Below the idle timeout of common proxies.
PATIENCE_S = 25


class Changes:
    def __init__(self, runtime: Runtime) -> None:
        self._epoch = runtime.boot.epoch
        self._links = runtime.around.links
        self._count = 0
        self._moved = asyncio.Event()
        runtime.on_commit.append(self._note)
        runtime.flows.listeners.append(self._note)
        runtime.flows.schedule_listeners.append(self._note)

    @property
    def version(self) -> str:
        return f"{self._epoch}.{self._count}.{''.join(str(int(up)) for up in self._links.values())}"

    def _note(self, _news: object) -> None:
        self._count += 1
        self._moved.set()

    async def after(self, version: str | None) -> str:
        # A second at a time, since a connection comes and goes without a commit.
        for _ in range(PATIENCE_S):
            if version != self.version:
                break
            self._moved.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._moved.wait(), 1)
        return self.version
