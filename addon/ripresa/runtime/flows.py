"""Keeps the journal's flows in step with the folder, and old runs in step with today's set-up."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pydantic_core import from_json

from ripresa.engine import compatibility
from ripresa.engine.run import Run
from ripresa.journal import journal
from ripresa.language.definition import Definition
from ripresa.runtime.loop import Work
from ripresa.runtime.outside import for_run
from ripresa.runtime.transaction import Shared, Transaction

log = logging.getLogger(__name__)

SCAN_EVERY_S = 2.0
SCAN_AGAIN_S = 0.35
BACKLOG_GAP_S = 0.02


class Flows:
    def __init__(self, shared: Shared, submit: Callable[[Work], None]) -> None:
        self._store = shared.store
        self._journal = shared.store.journal
        self._library = shared.library
        self._submit = submit
        # Each gets the names of the flows that changed, after the commit.
        self.listeners: list[Callable[[set[str]], None]] = []
        self.next_run_at: dict[str, float | None] = {}
        self.schedule_listeners: list[Callable[[set[str]], None]] = []

    def set_next_run(self, flow: str, at: float | None) -> None:
        self.next_run_at[flow] = at
        for listener in self.schedule_listeners:
            listener({flow})

    def load(self) -> None:
        """At start-up. A flow whose file is broken or out of reach keeps its last good version."""
        library = self._library
        library.refresh()
        stored = self._journal.flows()
        for name, definition_hash in stored.items():
            if name not in library.flows:
                with suppress(ValueError):
                    document = self._journal.document(definition_hash) or ""
                    library.remember(Definition.from_document(name, document))
        self._store.current = dict(library.flows)
        self._take({*stored, *library.flows, *library.errors}, quietly=True)

    async def follow(self) -> None:
        while True:
            gap_s = SCAN_AGAIN_S if self._library.unsettled else SCAN_EVERY_S
            await asyncio.sleep(BACKLOG_GAP_S if self._library.is_behind else gap_s)
            self.refresh()

    def refresh(self) -> None:
        if names := self._library.refresh():
            self._take(names)

    def _take(self, names: set[str], *, quietly: bool = False) -> None:
        for name in sorted(names):
            if error := self._library.errors.get(name):
                log.error("%s", error)
            elif not quietly:
                log.info(
                    "Flow %s was %s.", name, "loaded" if name in self._library.flows else "removed"
                )
        self._submit(Work(partial(self._pin, names), partial(self._pinned, names), alone=True))

    def _pin(self, names: set[str], world: Transaction) -> dict[str, Definition]:
        stored = self._journal.flows()
        for name in names:
            definition = self._library.flows.get(name)
            latest = definition.hash if definition else None
            if stored.get(name) != latest:
                world.writes.append(journal.put_flow(name, latest))
                if definition and self._journal.document(definition.hash) is None:
                    world.writes.append(
                        journal.put_definition(definition.hash, definition.document)
                    )
        return {name: self._library.flows[name] for name in names if name in self._library.flows}

    def _pinned(self, names: set[str], pinned: dict[str, Definition]) -> None:
        # Only now, so that no run can start on a definition that the journal does not have.
        for name in names:
            self._store.current.pop(name, None)
        self._store.current.update(pinned)
        self.review()
        for listener in self.listeners:
            listener(names)

    def review(self) -> None:
        """Checks every run that the present flows, actions or credentials may no longer allow."""
        self._submit(Work(self._find_doubtful, self._review_each))

    def _find_doubtful(self, world: Transaction) -> set[str]:
        doubtful = set(self._journal.quarantined())
        for flow, definition, pins in self._journal.bases():
            current = self._store.current.get(flow)
            edited = current is None or current.hash != definition
            if edited or compatibility.stale_pins(world, from_json(pins)):
                doubtful.update(self._journal.on_basis(flow, definition, pins))
        return doubtful

    def _review_each(self, run_ids: set[str]) -> None:
        for run_id in sorted(run_ids):
            self._submit(for_run(run_id, _review))


def _review(world: Transaction, run: Run) -> None:
    compatibility.review(world, run)
