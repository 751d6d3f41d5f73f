"""The engine's view of the world during one event.

An event changes runs in memory. `stage` then writes all of that into the open SQLite transaction,
or `discard` forgets it, so an event that is refused or fails leaves no trace among its neighbours.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, time, timedelta
from hashlib import sha256
from typing import Any

from ripresa.engine import events
from ripresa.engine.intents import Intent
from ripresa.engine.plan import Plan
from ripresa.engine.run import Changes, Question, Run, Status
from ripresa.engine.world import DayUsage, Target, Trust
from ripresa.journal import checkpoints, journal
from ripresa.journal.checkpoints import Write
from ripresa.language.library import Library
from ripresa.language.values import Context
from ripresa.runtime.ids import Ids
from ripresa.runtime.store import Store
from ripresa.runtime.surroundings import Surroundings

# A run's turn ends at whichever comes first.
STEPS_PER_TURN = 1000
TURN_S = 0.02

TODAY = "today"


class Shared:
    """What every transaction starts from."""

    def __init__(self, store: Store, library: Library, around: Surroundings, epoch: int) -> None:
        self.store = store
        self.library = library
        self.around = around
        self.epoch = epoch
        self.ids = Ids(around.random, store.journal.last_run())
        self.clock = Trust.TRUSTED
        self.clock_correction_s = 0.0


class Transaction:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._store = shared.store
        self._around = around = shared.around
        self.journal = shared.store.journal
        self.now = around.wall()
        self.epoch = shared.epoch
        self.policy = around.policy
        self.clock = shared.clock
        self.clock_correction_s = shared.clock_correction_s
        self.intents: list[Intent] = []
        # Rows that belong to no run.
        self.writes: list[Write] = []
        self.runs: dict[str, Run] = {}
        self.last_run: str | None = None
        self._unsettled: dict[str, Run] = {}
        # By flow and status: how many more runs there are than the journal has.
        self._moved = Counter[tuple[str, Status | None]]()
        self._targets: dict[str, tuple[Target, Target]] = {}
        self._today: tuple[DayUsage, DayUsage | None] | None = None
        self._steps = 0
        self._turn_ends = around.steady() + TURN_S

    def context(self, seed: str) -> Context:
        return Context(self.now, self._around.zone(), self._shared.library.secrets, seed)

    def new_id(self) -> str:
        return self._shared.ids.new(self.now)

    def new_token(self) -> str:
        return self._shared.ids.token()

    def tired(self) -> bool:
        self._steps += 1
        if self._steps == 1:
            return False
        return self._steps > STEPS_PER_TURN or self._around.steady() > self._turn_ends

    def rest(self) -> None:
        """No run takes a step in this event."""
        self._steps = STEPS_PER_TURN

    def emit(self, intent: Intent) -> None:
        self.intents.append(intent)

    def run(self, run_id: str) -> Run | None:
        run = self.runs.get(run_id) or self._store.run(run_id)
        if run:
            first_sight = run_id not in self.runs
            self.add(run)
            if run.damage and first_sight and not run.finished:
                events.on_unreadable(self, run)
        return run

    def peek(self, run_id: str) -> Run | None:
        return self.runs.get(run_id) or self._store.run(run_id, keep=False)

    def add(self, run: Run) -> None:
        if run.id not in self.runs:
            self._moved[run.flow, run.stored_status] -= 1
            self._moved[run.flow, run.status] += 1
        self.runs[run.id] = self._unsettled[run.id] = run

    def set_status(self, run: Run, status: Status) -> None:
        self._moved[run.flow, run.status] -= 1
        self._moved[run.flow, status] += 1
        run.status = status

    def next_unsettled(self) -> Run | None:
        if not self._unsettled:
            return None
        self.last_run = next(iter(self._unsettled))
        self._around.mark(self.last_run)
        return self._unsettled.pop(self.last_run)

    def question(self, question_id: str) -> Question | None:
        return self.journal.question(question_id)

    def key_owner(self, key: str) -> tuple[str, str, str] | None:
        return self.journal.key_owner(key) or next(
            ((run.id, run.flow, run.input_hash) for run in self.runs.values() if run.key == key),
            None,
        )

    def count(self, flow: str, statuses: Collection[Status]) -> int:
        stored, moved = self._store.counts, self._moved
        return sum(stored[flow, status] + moved[flow, status] for status in statuses)

    def active(self, flow: str) -> list[str]:
        new = [r.id for r in self.runs.values() if r.flow == flow and r.stored_status is None]
        return self.journal.active(flow) + new

    def plan(self, definition_hash: str) -> Plan:
        return self._store.plan(definition_hash)

    def current(self, flow: str) -> Plan | None:
        definition = self._store.current.get(flow)
        return self._store.plan(definition.hash) if definition else None

    def flow_names(self) -> Collection[str]:
        return self._store.current.keys()

    def flow_error(self, flow: str) -> str | None:
        return self._shared.library.errors.get(flow)

    def target(self, name: str) -> Target:
        if name not in self._targets:
            target = self.journal.target(name)
            self._targets[name] = (target, replace(target))
        return self._targets[name][0]

    def today(self) -> DayUsage:
        if self._today is None:
            stored = self.journal.note(TODAY)
            self._today = (DayUsage(**stored or {}), DayUsage(**stored) if stored else None)
        return self._today[0]

    def link(self, name: str) -> bool | None:
        return self._around.links.get(name)

    def fingerprint(self, name: str) -> str | None:
        kind, _, rest = name.partition(":")
        if kind == "secret":
            secrets = self._shared.library.secrets
            return sha256(repr(secrets[rest]).encode()).hexdigest()[:16] if rest in secrets else ""
        source = self._around.fingerprints.get(kind)
        return source(rest) if source else None

    def set_note(self, name: str, value: Any) -> None:
        """Stores a small fact with whatever else this event changes. None removes it."""
        self.writes.append(journal.put_note(name, value))

    def stage(self) -> list[tuple[Run, Changes]]:
        """Writes the event's changes, uncommitted. Returns the runs that it changed."""
        changed = [run for run in self.runs.values() if run.changes.any]
        writes = self.writes
        for run in changed:
            writes += checkpoints.writes_for(run, self.epoch)
        for name, (target, before) in self._targets.items():
            if target != before:
                writes.append(journal.put_target(name, target))
        if self._today and self._today[0] != (self._today[1] or DayUsage()):
            writes.append(journal.put_note(TODAY, self._today[0]))
            if self._today[1] is None:
                # A timer, so that a jump of the clock does not end the day early.
                writes.append(journal.put_timer(journal.HOME, TODAY, self._next_midnight()))
        for write in writes:
            self.journal.write(*write)
        return [(run, self._mark_stored(run)) for run in changed]

    def _mark_stored(self, run: Run) -> Changes:
        counts = self._store.counts
        if run.stored_status is not None and counts.get((run.flow, run.stored_status)):
            counts[run.flow, run.stored_status] -= 1
        if not run.finished:
            counts[run.flow, run.status] += 1
        run.stored_status = run.status
        self._store.keep(run)
        changes, run.changes = run.changes, Changes()
        return changes

    def _next_midnight(self) -> float:
        zone = self._around.zone()
        tomorrow = datetime.fromtimestamp(self.now, zone).date() + timedelta(days=1)
        return datetime.combine(tomorrow, time(), zone).timestamp()

    def discard(self) -> None:
        for run_id in self.runs:
            self._store.forget(run_id)
