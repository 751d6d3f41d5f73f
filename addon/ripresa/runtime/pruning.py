"""Prunes the journal once an hour, in batches small enough to delay no command."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from ripresa.engine.run import Changes, Run
from ripresa.engine.world import Trust
from ripresa.journal import retention
from ripresa.journal.artifacts import Artifacts
from ripresa.runtime.loop import Work
from ripresa.runtime.runtime import Runtime

log = logging.getLogger(__name__)

DAY_S = 86400
EVERY_S = 3600.0
FIRST_AFTER_S = 300.0
# A run's retained topics are cleared an hour after its end, and only while we can find the run.
KEEP_AT_LEAST_S = 2 * 3600.0
CLEARING_S = 90.0
# A home whose broker is gone for good must not fill its disk.
BROKER_PATIENCE_S = DAY_S
ROWS_PER_BATCH = 1000
SEARCHES_PER_BATCH = 100
BATCH_GAP_S = 0.05


class Pruner:
    def __init__(
        self, runtime: Runtime, artifacts: Artifacts, keep_days: float, keep_runs: int
    ) -> None:
        self._runtime = runtime
        self._journal = runtime.journal
        self._artifacts = artifacts
        self._keep_s = keep_days * DAY_S
        self._keep_runs = keep_runs
        # During a pass: the runs that may go, and those whose needs are yet to be searched.
        self._expired: dict[str, float] = {}
        self._unsearched: set[str] = set()
        self._kept: set[str] = set()
        runtime.on_commit.append(self._on_commit)

    async def run(self) -> None:
        around = self._runtime.around
        broker_seen_at = around.steady()
        await asyncio.sleep(FIRST_AFTER_S)
        while True:
            was_up = around.links.get("mqtt")
            await asyncio.sleep(CLEARING_S)
            cleared = was_up and around.links.get("mqtt")
            if cleared:
                broker_seen_at = around.steady()
            due = cleared or around.steady() - broker_seen_at > BROKER_PATIENCE_S
            if due and self._runtime.clock is not Trust.AWAITED:
                try:
                    await self.prune()
                except Exception:
                    log.exception("Old runs could not be pruned.")
            await asyncio.sleep(EVERY_S - CLEARING_S)

    async def prune(self) -> None:
        journal, now = self._journal, self._runtime.around.wall()
        before = now - self._keep_s
        self._expired = retention.expired(journal, before, self._keep_runs, now - KEEP_AT_LEAST_S)
        if self._expired:
            at_work, failed = retention.may_go_on(journal)
            for run_id in [*at_work, *set(failed).difference(self._expired)]:
                self._keep(run_id)
        try:
            await self._in_batches(partial(self._drop_runs, deque(self._expired)))
        finally:
            self._expired, self._unsearched, self._kept = {}, set(), set()
        await self._in_batches(partial(retention.drop_receipts, journal, before, ROWS_PER_BATCH))
        await self._in_batches(partial(retention.drop_targets, journal, before, ROWS_PER_BATCH))
        for definition in retention.spare_definitions(journal):
            await self._in_batches(partial(retention.drop_definition, journal, definition))
        self._runtime.read(lambda _: self._artifacts.sweep(*retention.artifacts_in_use(journal)))

    async def _in_batches(self, batch: Callable[[], bool | None]) -> None:
        """Calls it, each time with a commit of its own, for as long as it says there is more."""
        while True:
            result: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

            def done(value: Any, result: asyncio.Future[Any] = result) -> None:
                if not result.done():
                    result.set_result(value)

            self._runtime.loop.submit(Work(lambda _: batch(), done, refusable=True, alone=True))
            if isinstance(more := await result, Exception):
                raise more
            await asyncio.sleep(BATCH_GAP_S)
            if not more:
                return

    def _on_commit(self, changed: list[tuple[Run, Changes]]) -> None:
        for run, _ in changed if self._expired else ():
            if not run.finished:
                self._keep(run.id)

    def _keep(self, run_id: str) -> None:
        self._expired.pop(run_id, None)
        self._kept.add(run_id)
        self._unsearched.add(run_id)

    def _search(self) -> bool:
        """Spares what the runs that stay may need. Returns whether that is all known."""
        for _ in range(SEARCHES_PER_BATCH):
            if self._unsearched:
                for needed in retention.named_by(self._journal, self._unsearched.pop()):
                    if needed not in self._kept:
                        self._keep(needed)
        return not self._unsearched

    def _drop_runs(self, line: deque[str]) -> bool:
        """Newest first, so that no run that can be retried outlives its children."""
        rows = 0
        while line and rows < ROWS_PER_BATCH and self._search():
            run_id = line.popleft()
            if run_id not in self._expired:
                continue
            if retention.is_at_rest(self._journal, run_id, self._expired[run_id]):
                rows += retention.drop_run(self._journal, run_id)
                self._runtime.store.forget(run_id)
            else:
                self._keep(run_id)
        return bool(line)
