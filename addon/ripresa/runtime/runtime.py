"""The runtime as its interfaces see it."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from ripresa.engine import events
from ripresa.engine.commands import Command, Sender
from ripresa.engine.cursor import HOME_ASSISTANT
from ripresa.engine.intents import Drive, Notice, SetWatch, Vacated
from ripresa.engine.run import Changes, Lateness, Run, Status
from ripresa.engine.world import Trust
from ripresa.journal import checkpoints
from ripresa.journal.journal import Journal
from ripresa.language.library import Library
from ripresa.language.values import Context
from ripresa.runtime.flows import Flows
from ripresa.runtime.intake import Intake, Reply
from ripresa.runtime.loop import Batch, Loop, Work
from ripresa.runtime.notice_log import log_notice
from ripresa.runtime.outside import Outside, for_run
from ripresa.runtime.recovery_report import RecoveryReport
from ripresa.runtime.store import Store
from ripresa.runtime.surroundings import Boot, Surroundings
from ripresa.runtime.timekeeper import Timekeeper
from ripresa.runtime.transaction import Shared, Transaction

log = logging.getLogger(__name__)

T = TypeVar("T")


class Runtime:
    """Make it inside a running event loop, plug things into `around`, then `start` it."""

    def __init__(
        self, journal: Journal, library: Library, around: Surroundings, boot: Boot
    ) -> None:
        self.journal = journal
        self.library = library
        self.around = around
        self.boot = boot
        self.started_at = around.wall()
        self.store = Store(journal)
        # Listeners are called after the commit, and one that raises harms nothing else.
        self.on_commit: list[Callable[[list[tuple[Run, Changes]]], None]] = []
        self.on_notice: list[Callable[[Notice], None]] = [
            lambda notice: log_notice(notice, library)
        ]
        self._shared = Shared(self.store, library, around, boot.epoch)
        self.time = Timekeeper(self._shared, lambda: self.loop.wake())
        self.outside = Outside(around, self.context, lambda work: self.loop.submit(work))
        self.loop: Loop = Loop(
            self._shared,
            before_batch=self.time.due_work,
            ask=self.outside.ask,
            committed=self._committed,
        )
        self.flows = Flows(self._shared, self.loop.submit)
        self.intake = Intake(self.loop, self.outside, self.notify)
        self.recovery = RecoveryReport(boot, self.started_at, self.notify)
        self.time.listeners.append(self._clock_changed)

    @property
    def clock(self) -> Trust:
        return self._shared.clock

    def context(self) -> Context:
        seed = str(self.around.random.getrandbits(64))
        return Context(self.around.wall(), self.around.zone(), self.library.secrets, seed)

    def read(self, look: Callable[[Transaction], T]) -> T:
        """`look` sees committed state, and must change nothing. It loads runs with `peek`."""
        return self.loop.read(look)

    async def execute(self, command: Command, sender: Sender | None = None) -> Reply:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self.intake.command(command, sender or Sender(), partial(_resolve, reply))
        return await reply

    async def stored(self) -> None:
        """Returns once everything that was submitted before is on the disk."""
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.loop.submit(Work(lambda _: None, partial(_resolve, done), alone=True))
        await done

    def notify(self, notice: Notice) -> None:
        # Before any listener shortens it, and so cuts a secret in two.
        notice.message = self.library.secrets.redact(notice.message)
        for listener in self.on_notice:
            _shielded(listener, notice)

    def outage_lateness(self, since: float) -> Lateness:
        """Of something that was sent at `since`, and that an outage kept from us until now."""
        blind = None if self.clock is Trust.TRUSTED else self.boot.epoch
        return Lateness(max(self.around.wall() - since, 0), blind)

    def set_link(self, name: str, up: bool) -> None:
        if self.around.links.get(name) == up:
            return
        self.around.links[name] = up
        if not up:
            self.outside.link_lost(name)
        if name == HOME_ASSISTANT:
            self.time.watching_since = self.around.wall() if up else None
        if self.loop.running:
            self._for_each(
                self.journal.with_open_effects, partial(events.on_link, link=name, up=up)
            )
            if up:
                self._free(f"link:{name}")

    def _for_each(
        self, find: Callable[[], list[str]], event: Callable[[Transaction, Run], None]
    ) -> None:
        for run_id in sorted(set(find())):
            self.loop.submit(for_run(run_id, event))

    def _free(self, key: str) -> None:
        for run_id, strand in self.journal.waiters(key):
            event = partial(events.on_freed, strand_id=strand, key=key, late=None)
            self.loop.submit(for_run(run_id, event))

    def _clock_changed(self) -> None:
        if self.clock is not Trust.AWAITED:
            self._free("clock")
            self.intake.release_deferred()

    async def start(self) -> None:
        """Returns once recovery is journaled. Until then no timer fires and no command acts."""
        journal, boot = self.journal, self.boot
        self.time.paused = True
        self.loop.submit(Work(partial(self.time.begin, boot), alone=True))
        self.flows.load()
        if boot.culprit:
            self.loop.submit(Work(partial(_count_crash, boot.culprit), alone=True))
        if boot.restored:
            for run_id in journal.active():
                self.loop.submit(for_run(run_id, events.on_restored))
        self._for_each(lambda: journal.stalled() + journal.with_open_effects(), self._pick_up)
        # Loading one holds it. Left alone, it would seem to wait like any other.
        self._for_each(lambda: journal.newer_than(checkpoints.CHECKPOINT_VERSION), self._pick_up)
        for flow, status in self.store.counts:
            if status is Status.QUEUED:
                self.loop.submit(Work(partial(_look_at_queue, flow)))
        self.recovery.view["resumed"] = self.store.counts.total()
        self.loop.running = True
        self.loop.wake()
        await self.stored()
        self.time.paused = False
        self.time.set_alarm(force=True)
        self.loop.wake()
        self.outside.spawn(self.flows.follow())
        if self.clock is Trust.AWAITED:
            self.outside.spawn(self.time.await_trust(self.loop.submit, boot.last_seen))

    def _pick_up(self, world: Transaction, run: Run) -> None:
        self.recovery.note_doubts(run)
        events.on_restart(world, run)

    def stop(self) -> None:
        """Commits nothing: a stop is a crash that we chose, and is recovered from as one."""
        self.loop.stop()
        self.time.stop()
        self.recovery.stop()
        self.outside.stop()

    def _committed(self, batch: Batch) -> None:
        self.outside.drive_all([intent for intent in batch.intents if isinstance(intent, Drive)])
        for intent in batch.intents:
            if isinstance(intent, SetWatch):
                _shielded(self.outside.set_watch, intent)
        for work, result in batch.works:
            if work.done:
                _shielded(work.done, result)
        for run, changes in batch.changes:
            self.recovery.observe(run, changes)
        if batch.wrote:
            for listener in self.on_commit:
                _shielded(listener, batch.changes)
        for intent in batch.intents:
            if isinstance(intent, Notice):
                self.notify(intent)
        self.time.set_alarm()


def _count_crash(run_id: str, world: Transaction) -> None:
    # The count must be on the disk before the run gets its next chance to crash us.
    world.rest()
    if run := world.run(run_id):
        events.on_crash(world, run)


def _look_at_queue(flow: str, world: Transaction) -> None:
    world.emit(Vacated(flow, Lateness()))


def _resolve(future: "asyncio.Future[Any]", result: Any) -> None:
    if not future.done():
        future.set_result(result)


def _shielded(listener: Callable[[T], None], news: T) -> None:
    try:
        listener(news)
    except Exception:
        log.exception("Internal error. Please report it.")
