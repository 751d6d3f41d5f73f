"""The retained topics and the event topic. All of it is rebuilt from the journal on connecting."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from math import inf
from typing import Any

from pydantic_core import to_json

from ripresa.connections.broker import Broker
from ripresa.engine import views
from ripresa.engine.intents import Notice
from ripresa.engine.run import Changes, Run, Status
from ripresa.interfaces import overview
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.transaction import Transaction

log = logging.getLogger(__name__)

# Summaries, and runs that are on the move, go out at most this often.
MERGE_S = 0.05
SHOW_FINISHED_S = 3600.0
CLEAR_EVERY_S = 60.0
# On connecting, clear this far back: a broker that lost power has its old topics again.
CLEAR_BACK_S = 2 * 3600.0
# Rebuilding and clearing go in slices, so that commands are served in between.
SLICE = 40
SLICE_GAP_S = 0.002
# A larger result is left out of the state, which every subscriber gets.
MAX_STATE_BYTES = 256 * 1024
# Recovery comes before the broker does, and its events wait for it.
MAX_UNSENT_EVENTS = 100


class StateTopics:
    def __init__(
        self, runtime: Runtime, broker: Broker, prefix: str, outage_began: Callable[[], float]
    ) -> None:
        self._runtime = runtime
        self._broker = broker
        self._prefix = prefix
        self._outage_began = outage_began
        self._asyncio = asyncio.get_running_loop()
        self._runs: set[str] = set()
        # Longest due first.
        self._flows: dict[str, None] = {}
        self._questions = False
        self._rebuilding: deque[str] = deque()
        self._events: deque[bytes] = deque(maxlen=MAX_UNSENT_EVENTS)
        self._published: dict[str, bytes] = {}
        self._handles: dict[str, asyncio.TimerHandle] = {}
        self._cleared_until = inf
        runtime.on_commit.append(self._on_commit)
        runtime.on_notice.append(self._on_notice)
        runtime.flows.listeners.append(self._on_flows)
        runtime.flows.schedule_listeners.append(self._flows_changed)
        broker.on_link(self._on_link)

    def stop(self) -> None:
        for handle in self._handles.values():
            handle.cancel()

    def _later(self, name: str, delay_s: float, look: Any) -> None:
        def run() -> None:
            del self._handles[name]
            if self._broker.connected:
                self._runtime.read(look)

        if name not in self._handles and self._broker.connected:
            self._handles[name] = self._asyncio.call_later(delay_s, run)

    def _on_link(self, up: bool) -> None:
        if up:
            self._runtime.read(self._rebuild)

    def _rebuild(self, world: Transaction) -> None:
        self._published.clear()
        self._runs.clear()
        self._broker.publish(f"{self._prefix}/status", b"online", qos=1, retain=True)
        self._publish_events()
        journal = world.journal
        # A run that ended during the outage is shown before it is cleared, however long ago it was.
        shown_since = min(self._outage_began(), world.now) - SHOW_FINISHED_S
        recent = journal.finished_between(shown_since, inf)
        self._rebuilding = deque(journal.active() + journal.with_open_effects() + recent)
        with_runs = (flow for flow, _ in self._runtime.store.counts)
        flows = {*world.flow_names(), *self._runtime.library.errors, *with_runs}
        self._flows |= dict.fromkeys(sorted(flows))
        self._questions = True
        self._cleared_until = min(self._cleared_until, shown_since - CLEAR_BACK_S)
        self._later("merge", 0, self._publish_merged)
        self._later("slice", SLICE_GAP_S, self._publish_slice)
        self._later("clear", 1, self._clear_finished)

    def _publish_slice(self, world: Transaction) -> None:
        for _ in range(min(SLICE, len(self._rebuilding))):
            if run := world.peek(self._rebuilding.popleft()):
                self._publish_run(world, run)
        if self._rebuilding:
            self._later("slice", SLICE_GAP_S, self._publish_slice)

    def _clear_finished(self, world: Transaction) -> None:
        if self._rebuilding:
            self._later("clear", 1, self._clear_finished)
            return
        due_until = world.now - SHOW_FINISHED_S
        until = min(due_until, world.journal.nth_finish(self._cleared_until, SLICE))
        pending = set(world.journal.with_open_effects())
        for run_id in world.journal.finished_between(self._cleared_until, until):
            if run_id not in pending:
                self._retain(f"runs/{run_id}/state", b"")
                self._retain(f"runs/{run_id}/budget", b"")
        self._cleared_until = until
        gap_s = SLICE_GAP_S if until < due_until else CLEAR_EVERY_S
        self._later("clear", gap_s, self._clear_finished)

    def _on_commit(self, changed: list[tuple[Run, Changes]]) -> None:
        self._flows |= {run.flow: None for run, _ in changed}
        if not self._broker.connected:
            return
        self._questions |= any(changes.questions for _, changes in changed)
        runs = {run.id: run for run, _ in changed}
        self._runs.update(runs)
        self._runtime.read(lambda world: self._publish_settled(world, runs.values()))
        self._later("merge", MERGE_S, self._publish_merged)

    def _publish_settled(self, world: Transaction, runs: Iterable[Run]) -> None:
        for run in runs:
            if run.finished or not (run.status is Status.RUNNING or _is_busy(run)):
                self._runs.discard(run.id)
                self._publish_run(world, run)

    def _on_flows(self, names: set[str]) -> None:
        self._flows_changed(names)
        if self._broker.connected:
            # Their runs may have become outdated.
            for name in names:
                self._rebuilding.extend(self._runtime.journal.active(name))
            self._later("slice", SLICE_GAP_S, self._publish_slice)

    def _flows_changed(self, names: set[str]) -> None:
        self._flows |= dict.fromkeys(sorted(names))
        self._later("merge", MERGE_S, self._publish_merged)

    def _publish_merged(self, world: Transaction) -> None:
        for run_id in sorted(self._runs):
            if run := world.peek(run_id):
                self._publish_run(world, run)
        for name in list(islice(self._flows, SLICE)):
            del self._flows[name]
            view = overview.flow(world, name, self._runtime.flows.next_run_at.get(name))
            self._summary(f"flows/{name}/state", view)
        if self._questions:
            self._summary("approvals", overview.approvals(world))
            self._summary("attention", overview.attention(world))
        self._summary("budget", overview.home_budget(world))
        self._summary("recovery", self._runtime.recovery.view)
        self._runs, self._questions = set(), False
        if self._flows:
            self._later("merge", SLICE_GAP_S, self._publish_merged)

    def _publish_run(self, world: Transaction, run: Run) -> None:
        state = views.state(world, run)
        payload = self._encode(state)
        if len(payload) > MAX_STATE_BYTES:
            payload = self._encode(state | {"result": None, "result_omitted": True, "waits": []})
        self._retain(f"runs/{run.id}/budget", to_json(state["budget"]))
        self._retain(f"runs/{run.id}/state", payload)

    def _summary(self, topic: str, view: Any) -> None:
        payload = b"" if view is None else self._encode(view)
        if self._published.get(topic) != payload:
            self._published[topic] = payload
            self._retain(topic, payload)

    def _encode(self, view: Any) -> bytes:
        return to_json(self._runtime.library.secrets.redact_view(view), inf_nan_mode="null")

    def _retain(self, topic: str, payload: bytes) -> None:
        # QoS 0 is enough: what a lost connection drops is published again on the next.
        try:
            self._broker.publish(f"{self._prefix}/{topic}", payload, retain=True)
        except ValueError as error:
            log.warning("%s could not be published: %s", topic, error)

    def _on_notice(self, notice: Notice) -> None:
        event = {"event_type": notice.event_type, "run_id": notice.run_id, "flow": notice.flow}
        if notice.message:
            event["message"] = notice.message[:4000]
        if question := notice.question:
            event[f"{question.kind}_id"] = question.id
            event |= {"answer": question.answer, "by": question.by} if question.answer else {}
            event |= {"cause": question.cause} if question.cause else {}
        self._events.append(self._encode(notice.detail | event))
        self._publish_events()

    def _publish_events(self) -> None:
        while self._events and self._broker.connected:
            self._broker.publish(f"{self._prefix}/events", self._events.popleft())


def _is_busy(run: Run) -> bool:
    """It will soon change again: a device is to answer, or one of its many strands to wake."""
    soon = bool(run.effects) or len(run.strands) > views.MAX_LISTED_WAITS
    return run.status is Status.WAITING and soon and not run.questions
