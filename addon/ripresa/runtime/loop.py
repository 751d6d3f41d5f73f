"""The loop: events in, one synced commit for all that are ready, and only then the consequences.

Commits happen on the event loop. While one is syncing, messages gather in the socket, and they
all share the next.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from ripresa.engine import events, interpreter, starting
from ripresa.engine.errors import Needed, Refusal
from ripresa.engine.intents import Ask, Fault, Freed, Intent, Vacated
from ripresa.engine.run import Changes, Run, Status
from ripresa.journal.database import STORAGE_ERRORS, JournalError, is_damage
from ripresa.runtime.transaction import Shared, Transaction

log = logging.getLogger(__name__)

T = TypeVar("T")

# A batch is closed after this long, so that a flood delays no timer and no reply by more.
BATCH_S = 0.025
MAX_BATCH = 1000
# Work with no consequence outside (a slice of pure steps, a question to Home Assistant) waits
# this long for a commit to share.
LAZY_COMMIT_S = 0.2
STORAGE_RETRY_S = 2.0


@dataclass(slots=True)
class Work:
    apply: Callable[[Transaction], Any]
    # Gets what `apply` returned, after the commit, or what it raised.
    done: Callable[[Any], None] | None = None
    # If the journal cannot be written, its sender is told. Other work is kept and tried again.
    refusable: bool = False
    # It is committed, and `done` is called, before any later work is applied.
    alone: bool = False
    # False for what comes up again by itself, as a timer does.
    repeatable: bool = True
    # On the steady clock, when a journal that could not be written first kept it waiting.
    kept_since: float | None = None


@dataclass(slots=True)
class Batch:
    """What one commit holds."""

    works: list[tuple[Work, Any]] = field(default_factory=list)
    intents: list[Intent] = field(default_factory=list)
    changes: list[tuple[Run, Changes]] = field(default_factory=list)
    # Runs that a refused event changed in memory, after an earlier event had staged them.
    spoiled: set[str] = field(default_factory=set)
    urgent: bool = False
    wrote: bool = False


class Loop:
    def __init__(
        self,
        shared: Shared,
        *,
        before_batch: Callable[[], list[Work]],
        ask: Callable[[Ask], None],
        committed: Callable[[Batch], None],
    ) -> None:
        self._shared = shared
        self._journal = shared.store.journal
        self._before_batch = before_batch
        self._ask = ask
        self._committed = committed
        self._asyncio = asyncio.get_running_loop()
        self._inbox: deque[Work] = deque()
        self._batch = Batch()
        self._turns: set[str] = set()
        self._tick_handle: asyncio.Handle | None = None
        self._lazy_handle: asyncio.Handle | None = None
        self.running = False
        # Why the journal cannot be written at present.
        self.storage_problem: str | None = None
        # Gets a JournalError if the journal turns out to be corrupt.
        self.failed: asyncio.Future[None] = self._asyncio.create_future()

    @property
    def backlog(self) -> int:
        return len(self._inbox)

    def submit(self, work: Work, *, first: bool = False) -> None:
        (self._inbox.appendleft if first else self._inbox.append)(work)
        self.wake()

    def wake(self) -> None:
        if self._tick_handle is None and self.running:
            self._tick_handle = self._asyncio.call_soon(self._tick)

    def read(self, look: Callable[[Transaction], T]) -> T:
        """Looks at committed state only."""
        if self._journal.dirty and self.running:
            self._guarded(self._commit)
        return look(Transaction(self._shared))

    def stop(self) -> None:
        self.running = False
        for handle in (self._tick_handle, self._lazy_handle):
            if handle:
                handle.cancel()
        self._tick_handle = self._lazy_handle = None

    def _tick(self) -> None:
        self._tick_handle = None
        self._guarded(self._run_batch)
        if self._inbox:
            self.wake()

    def _run_batch(self) -> None:
        steady, timed = self._shared.around.steady, deque(self._before_batch())
        closes = steady() + BATCH_S
        for _ in range(len(timed) + min(len(self._inbox), MAX_BATCH)):
            work = (timed or self._inbox).popleft()
            self._batch.works.append((work, None))
            result = self._apply(work.apply, work.kept_since)
            self._batch.works[-1] = (work, result)
            self._batch.urgent |= work.refusable or work.alone or isinstance(result, Needed)
            # Timers do not use up the time of the commands behind them.
            if work.alone or (not timed and steady() > closes and work.repeatable):
                break
        if self._batch.urgent or not self._journal.dirty:
            self._commit()
        elif self._lazy_handle is None:
            self._lazy_handle = self._asyncio.call_later(LAZY_COMMIT_S, self._guarded, self._commit)

    def _apply(self, apply: Callable[[Transaction], Any], kept_since: float | None = None) -> Any:
        """Stages one event, and whatever it sets free in other runs."""
        world = Transaction(self._shared)
        try:
            result = apply(world)
            if kept_since is not None:
                for run in world.runs.values():
                    events.on_kept_waiting(run, self._shared.around.steady() - kept_since)
            interpreter.settle(world)
            changes = world.stage()
        except STORAGE_ERRORS:
            raise
        except (Refusal, Needed) as refusal:
            self._discard(world)
            for run in world.runs.values():
                if run.damage and run.stored_status is not Status.QUARANTINED:
                    # Loading it quarantined it, and that must not go with the refusal.
                    self.submit(Work(partial(self._take_turn, run.id)))
            return refusal
        except Exception as error:
            self._discard(world)
            self._contain(world, apply, error)
            return Refusal("wrong_state", f"Ripresa could not carry this out: {error!r}")
        finally:
            if world.last_run:
                self._shared.around.mark("")
        self._batch.changes += changes
        self._collect(world, changes)
        return result

    def _discard(self, world: Transaction) -> None:
        world.discard()
        self._batch.spoiled.update(world.runs)

    def _contain(self, world: Transaction, apply: object, error: Exception) -> None:
        """A bug of ours stops the run that met it, which would otherwise meet it for ever."""
        log.error("Internal error. Please report it.", exc_info=error)
        run_id = world.last_run or next(iter(world.runs), None)
        if run_id and getattr(apply, "func", None) is not _halt:
            self._apply(partial(_halt, run_id, repr(error)))

    def _collect(self, world: Transaction, changes: list[tuple[Run, Changes]]) -> None:
        batch, asking = self._batch, set()
        for intent in world.intents:
            if isinstance(intent, Ask):
                asking.add(intent.run_id)
                self._ask(intent)
            elif isinstance(intent, Fault):
                log.error("Internal error in run %s.", intent.run_id, exc_info=intent.error)
            elif not isinstance(intent, Freed | Vacated):
                batch.intents.append(intent)
                batch.urgent = True
        for run in world.runs.values():
            if run.ready and run.id not in self._turns:
                self._turns.add(run.id)
                self.submit(Work(partial(self._take_turn, run.id)))
        if world.writes and not (changes and all(r.ready or r.id in asking for r, _ in changes)):
            batch.urgent = True
        for intent in world.intents:
            if isinstance(intent, Freed):
                self._pass_target_on(intent)
            elif isinstance(intent, Vacated):
                self._start_queued(intent)

    def _take_turn(self, run_id: str, world: Transaction) -> None:
        self._turns.discard(run_id)
        world.run(run_id)

    def _pass_target_on(self, freed: Freed) -> None:
        """Wakes its waiters in order, and no more of them than it takes."""
        name, woken = freed.key.removeprefix("target:"), set[tuple[str, int]]()
        while not self._journal.target(name).holder:
            waiters = [
                w for w in self._journal.waiters(freed.key, len(woken) + 1) if w not in woken
            ]
            if not waiters:
                return
            woken.add(waiters[0])
            self._apply(partial(_free, *waiters[0], freed))

    def _start_queued(self, vacated: Vacated) -> None:
        # As a turn of its own, so that a long queue of short runs does not nest.
        def begin_first(world: Transaction) -> None:
            run_id = self._journal.first_with(Status.QUEUED, vacated.flow)
            run = world.run(run_id) if run_id else None
            if run and starting.dequeue(world, run, vacated.late):
                world.emit(vacated)

        self.submit(Work(begin_first), first=True)

    def _commit(self) -> None:
        if self._lazy_handle:
            self._lazy_handle.cancel()
            self._lazy_handle = None
        self._batch.wrote = self._journal.dirty
        self._journal.commit()
        if self._batch.wrote and self.storage_problem:
            log.info("The journal can be written again.")
            self.storage_problem = None
        batch, self._batch = self._batch, Batch()
        for index, (run, changes) in enumerate(batch.changes if batch.spoiled else ()):
            if run.id in batch.spoiled:
                batch.changes[index] = (self._shared.store.run(run.id) or run, changes)
        self._committed(batch)

    def _guarded(self, action: Callable[[], None]) -> None:
        try:
            action()
        except STORAGE_ERRORS as error:
            if is_damage(error):
                self.stop()
                self.failed.set_exception(JournalError(self._journal.explain(error)))
            else:
                self._roll_back(str(error))

    def _roll_back(self, reason: str) -> None:
        """Nothing in the batch happened. Commands are refused, and the rest is tried again."""
        if self.storage_problem is None:
            log.error("The journal cannot be written (%s). Runs wait until it can.", reason)
        self.storage_problem = reason
        self._journal.roll_back()
        self._shared.store.forget_all()
        batch, self._batch = self._batch, Batch()
        works = [work for work, _ in batch.works] + list(self._inbox)
        self._inbox = deque(work for work in works if work.repeatable and not work.refusable)
        for work in self._inbox:
            if work.kept_since is None:
                work.kept_since = self._shared.around.steady()
        self._turns.clear()
        self.stop()
        self.running = True
        self._tick_handle = self._asyncio.call_later(STORAGE_RETRY_S, self._tick)
        for work in works:
            if work.refusable and work.done:
                work.done(Refusal("overloaded", f"The journal cannot be written: {reason}."))


def _free(run_id: str, strand: int, freed: Freed, world: Transaction) -> None:
    if run := world.run(run_id):
        events.on_freed(world, run, strand, freed.key, freed.late)


def _halt(run_id: str, reason: str, world: Transaction) -> None:
    if run := world.run(run_id):
        events.on_fault(world, run, reason)
