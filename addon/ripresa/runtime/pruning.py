"""Prunes the journal once an hour, in batches small enough to delay no command."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from ripresa.engine.run import Changes, Run, Status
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
RUNS_PER_BATCH = 200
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
        # While runs are pruned: those before this place may go, but for the ones that are kept.
        self._place: retention.Place | None = None
        self._kept: set[str] = set()
        # Kept runs whose needs are yet to be searched.
        self._unsearched: set[str] = set()
        # While definitions are pruned: those that no run has been seen on.
        self._spare: set[str] = set()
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
        await self._prune_runs(
            retention.expiry(journal, before, self._keep_runs, now - KEEP_AT_LEAST_S)
        )
        await self._in_batches(partial(retention.drop_receipts, journal, before, ROWS_PER_BATCH))
        await self._in_batches(partial(retention.drop_targets, journal, before, ROWS_PER_BATCH))
        await self._prune_definitions()
        self._runtime.read(lambda _: self._artifacts.sweep(*retention.artifacts_in_use(journal)))

    async def _prune_runs(self, expiry: retention.Place) -> None:
        if not retention.finished_before(self._journal, expiry, 1):
            return
        self._place = expiry
        try:
            for run_id in retention.may_go_on(self._journal, expiry):
                self._keep(run_id)
            await self._in_batches(self._drop_runs)
        finally:
            self._place, self._kept, self._unsearched = None, set(), set()

    async def _prune_definitions(self) -> None:
        journal, last_row = self._journal, 0

        def cross_off_used() -> bool:
            nonlocal last_row
            used = retention.definitions_of_runs(journal, last_row, ROWS_PER_BATCH)
            self._spare -= set(used.values())
            last_row = max(used, default=last_row)
            return bool(used and self._spare)

        def drop_one() -> bool:
            if self._spare:
                retention.drop_definition(journal, self._spare.pop())
            return bool(self._spare)

        self._spare = retention.former_definitions(journal)
        await self._in_batches(cross_off_used)
        await self._in_batches(drop_one)

    async def _in_batches(self, batch: Callable[[], bool | None]) -> None:
        """Calls it, each time with a commit of its own, for as long as it says there is more."""
        while True:
            result: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

            def done(value: Any, result: asyncio.Future[Any] = result) -> None:
                if not result.done():
                    result.set_result(value)

            # What came before it is committed first, so that `_on_commit` has seen it.
            self._runtime.loop.submit(Work(lambda _: None, alone=True))
            self._runtime.loop.submit(Work(lambda _: batch(), done, refusable=True, alone=True))
            if isinstance(more := await result, Exception):
                raise more
            await asyncio.sleep(BATCH_GAP_S)
            if not more:
                return

    def _on_commit(self, changed: list[tuple[Run, Changes]]) -> None:
        for run, _ in changed if self._place or self._spare else ():
            self._spare.discard(run.definition)
            if self._place and (not run.finished or run.status is Status.FAILED):
                self._keep(run.id)

    def _keep(self, run_id: str) -> None:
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

    def _drop_runs(self) -> bool:
        """Newest first, so that no run that can be retried outlives its children."""
        assert self._place
        expired, rows = retention.finished_before(self._journal, self._place, RUNS_PER_BATCH), 0
        for run_id, place in expired:
            if rows >= ROWS_PER_BATCH or not self._search():
                break
            self._place = place
            if run_id in self._kept:
                continue
            if retention.is_at_rest(self._journal, run_id):
                rows += retention.drop_run(self._journal, run_id)
                self._runtime.store.forget(run_id)
            else:
                self._keep(run_id)
        return bool(expired)
