"""Keeps a watch going for every trigger of every flow."""

import asyncio
import json
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any

from ripresa.engine.intents import Notice
from ripresa.journal.models import Notes
from ripresa.language.flow import Flow
from ripresa.language.values import Duration, TemplateError, Value
from ripresa.runtime import watching
from ripresa.runtime.loop import Work
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.surroundings import Cancel, Job
from ripresa.runtime.transaction import Transaction
from ripresa.runtime.triggers_cron import Schedules
from ripresa.runtime.triggers_starts import Starter

log = logging.getLogger(__name__)

NOTE_PREFIX = "trigger:"
# Editing these leaves it the same trigger, with the same memo.
_INCIDENTAL_KEYS = ("id", "alias", "variables", "catch_up")


@dataclass(slots=True)
class _Trigger:
    starter: Starter
    # All that its watch was started with. While that stays the same, the watch goes on.
    setup: Any = None
    cancel: Cancel = lambda: None
    problem: str | None = None


class FlowTriggers:
    """Make it before the runtime starts."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # By flow, and then by the name of the note that holds the memo.
        self._triggers: dict[str, dict[str, _Trigger]] = {}
        self._swept = False
        self.schedules = Schedules(runtime)
        runtime.around.watchers["cron"] = self.schedules.watch
        runtime.flows.listeners.append(self._flows_changed)
        if runtime.boot.restored:
            # What the memos say is missed may have fired since the backup was made.
            runtime.loop.submit(Work(self._forget_unwatched, alone=True))
        runtime.outside.spawn(self._cancel_at_stop())

    async def _cancel_at_stop(self) -> None:
        try:
            await asyncio.Future()
        finally:
            for triggers in self._triggers.values():
                for trigger in triggers.values():
                    trigger.cancel()

    def _flows_changed(self, names: set[str]) -> None:
        for name in sorted(names):
            self._update(name)
        if not self._swept:
            self._swept = True
            self._runtime.loop.submit(Work(self._forget_unwatched))

    def _forget_unwatched(self, world: Transaction) -> None:
        watched = {note for triggers in self._triggers.values() for note in triggers}
        notes = Notes.select(Notes.name).where(Notes.name.startswith(NOTE_PREFIX))
        for (note,) in world.journal.rows(notes):
            if note not in watched:
                world.set_note(note, None)

    def _update(self, name: str) -> None:
        definition = self._runtime.store.current.get(name)
        before, now = self._triggers.get(name, {}), dict[str, _Trigger]()
        self._triggers[name] = now
        if definition and definition.flow.initial_state:
            for index, note in enumerate(_notes(name, definition.flow)):
                if note in before:
                    now[note] = before.pop(note)
                else:
                    changed = partial(self._show_next_run, name)
                    now[note] = _Trigger(Starter(self._runtime, name, note, changed))
                self._watch(now[note], definition.flow, index)
        for trigger in before.values():
            trigger.cancel()
            trigger.starter.remember(None)
        self._show_next_run(name)
        if not now:
            del self._triggers[name]

    def _watch(self, trigger: _Trigger, flow: Flow, index: int) -> None:
        runtime, starter = self._runtime, trigger.starter
        spec = {"id": str(index), "idx": str(index), **flow.triggers[index].source}
        own_variables = {name: Value(source) for name, source in spec.pop("variables", {}).items()}
        fail = partial(self._failed, trigger, spec["id"])
        try:
            context = runtime.context()
            variables = self._variables(flow, Value([spec, *own_variables.values()]))
            catch_up_s = Duration(spec.get("catch_up", flow.late_after)).render(variables, context)
            setup = (Value(spec).with_secrets(context), variables, own_variables, catch_up_s)
        except (TemplateError, ValueError) as error:
            trigger.cancel()
            trigger.setup, trigger.cancel = None, lambda: None
            fail(str(error))
            return
        if setup != trigger.setup or trigger.problem:
            trigger.cancel()
            trigger.setup, trigger.problem = setup, None
            fire = partial(starter.fire, variables, own_variables)
            job = Job(spec, variables, starter.memo, fire, starter.remember, fail, None, catch_up_s)
            trigger.cancel = watching.watch(runtime.around, runtime.context, job)

    def _variables(self, flow: Flow, reader: Value) -> dict[str, Any]:
        """The `trigger_variables` that `reader` needs."""
        values: dict[str, Any] = {}
        for name, value in _read_by(flow, reader).items():
            if not value.is_local:
                raise TemplateError(f"The trigger variable '{name}' cannot use the home's state.")
            values[name] = value.render(values, self._runtime.context())
        return values

    def _failed(self, trigger: _Trigger, trigger_id: str, reason: str) -> None:
        if trigger.problem != reason:
            trigger.problem = reason
            message = f"Trigger {trigger_id} cannot fire: {reason}"
            self._runtime.notify(Notice("alert", None, trigger.starter.flow, message))

    def _show_next_run(self, name: str) -> None:
        memos = [trigger.starter.memo for trigger in self._triggers.get(name, {}).values()]
        due = min((memo["due"] for memo in memos if memo and memo.get("due")), default=None)
        if self._runtime.flows.next_run_at.get(name) != due:
            self._runtime.flows.set_next_run(name, due)


def _read_by(flow: Flow, reader: Value) -> dict[str, Value]:
    names = set(reader.names)
    for name, value in reversed(flow.trigger_variables.items()):
        if name in names:
            names |= value.names
    return {name: value for name, value in flow.trigger_variables.items() if name in names}


def _notes(name: str, flow: Flow) -> Iterator[str]:
    """Names each trigger by what it watches, so that its place in the list does not matter."""
    seen = Counter[str]()
    for trigger in flow.triggers:
        watched = {key: item for key, item in trigger.source.items() if key not in _INCIDENTAL_KEYS}
        variables = {key: value.source for key, value in _read_by(flow, Value(watched)).items()}
        digest = sha256(json.dumps([watched, variables], sort_keys=True).encode()).hexdigest()[:16]
        seen[digest] += 1
        yield f"{NOTE_PREFIX}{name}/{digest}/{seen[digest]}"
