"""The topic behind the sensors for active runs and problems."""

import asyncio
from typing import Any

from pydantic_core import to_json

from ripresa.connections.broker import Broker
from ripresa.engine import views
from ripresa.engine.effect import Phase
from ripresa.engine.run import Changes, Run
from ripresa.interfaces.overview import MAX_LISTED
from ripresa.journal.listings import oldest_active_runs
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.transaction import Transaction

# Each change is a row in Home Assistant's recorder, so a run that is over at once makes none.
MERGE_S = 0.5
MAX_PROBLEM_LENGTH = 200


class Summary:
    def __init__(self, runtime: Runtime, broker: Broker, prefix: str) -> None:
        self._runtime = runtime
        self._broker = broker
        self._topic = f"{prefix}/overview"
        self._published = b""
        self._stale = asyncio.Event()
        # By run: the targets that people were told about, and that are still being tried.
        self._unconfirmed: dict[str, list[str]] = {}
        runtime.read(self._load)
        runtime.on_commit.append(self._on_commit)
        # A start that a full disk refuses is a notice, and no commit.
        runtime.on_notice.append(lambda _: self._stale.set())
        runtime.flows.listeners.append(lambda _: self._stale.set())
        broker.on_link(self._on_link)
        runtime.outside.spawn(self._follow())

    def _load(self, world: Transaction) -> None:
        for run in filter(None, map(world.peek, world.journal.with_open_effects())):
            self._note_unconfirmed(run)

    def _on_commit(self, changed: list[tuple[Run, Changes]]) -> None:
        for run, changes in changed:
            if run.id in self._unconfirmed or any(e.alerted for e in changes.effects.values()):
                self._note_unconfirmed(run)
        self._stale.set()

    def _note_unconfirmed(self, run: Run) -> None:
        self._unconfirmed[run.id] = [
            effect.order.label
            for effect in run.effects.values()
            if effect.alerted and effect.phase is not Phase.SETTLED
        ]
        if not self._unconfirmed[run.id]:
            del self._unconfirmed[run.id]

    def _on_link(self, up: bool) -> None:
        self._published = b""
        self._stale.set()

    async def _follow(self) -> None:
        while await self._stale.wait():
            await asyncio.sleep(MERGE_S)
            self._stale.clear()
            if self._broker.connected:
                payload = to_json(self._runtime.read(self._view))
                if payload != self._published:
                    self._published = payload
                    self._broker.publish(self._topic, payload, retain=True)

    def _view(self, world: Transaction) -> dict[str, Any]:
        runs = filter(None, map(world.peek, oldest_active_runs(world.journal, MAX_LISTED)))
        redact = self._runtime.library.secrets.redact_view
        problems = redact(self._problems(world)[:MAX_LISTED])
        return {
            "active": self._runtime.store.counts.total(),
            "runs": redact([_row(views.state(world, run)) for run in runs]),
            "problems": [problem[:MAX_PROBLEM_LENGTH] for problem in problems],
        }

    def _problems(self, world: Transaction) -> list[str]:
        problems = []
        if reason := self._runtime.loop.storage_problem:
            problems.append(f"The journal cannot be written: {reason}.")
        if held := world.journal.pending_count("hold"):
            problems.append(f"Holds that wait for a choice: {held}.")
        targets = sorted({target for each in self._unconfirmed.values() for target in each})
        problems += [f"{target} has not been confirmed." for target in targets]
        return problems + [error for _, error in sorted(self._runtime.library.errors.items())]


def _row(state: dict[str, Any]) -> dict[str, Any]:
    wait = state["waiting_for"] or {}
    row = {key: state[key] for key in ("run_id", "flow", "status")}
    return row | {"waiting_for": wait.get("kind"), "until": wait.get("until")}
