"""Every other trigger: Home Assistant judges it, and we add what it forgets at a restart."""

import asyncio
from collections.abc import Callable

from ripresa.connections.home_assistant import Json
from ripresa.connections.home_assistant_states import Sighting, State, has_value
from ripresa.language.values import Value
from ripresa.runtime.home_watchers.base import Watch


class RelayedWatch(Watch):
    async def watch(self) -> None:
        self.relay(self.spec, self.fire)

    def relay(self, trigger: Json, on_trigger: Callable[[Json], None]) -> None:
        def heard(event: Json) -> None:
            data = event["variables"]["trigger"]
            if not (self.mirror.settling and _is_comeback(data)):
                on_trigger({key: data[key] for key in data.keys() - {"id", "idx", "alias"}})

        names = Value(trigger).names
        variables = {name: value for name, value in self.job.variables.items() if name in names}
        message = {"type": "subscribe_trigger", "trigger": trigger, "variables": variables}
        self.ends.callback(
            self.link.subscribe(message, heard, lambda refusal: self.job.fail(str(refusal)))
        )


def _is_comeback(data: Json) -> bool:
    if not data.get("to_state") or "from_state" not in data:
        return False
    return not has_value(State.from_json(data["from_state"]) if data["from_state"] else None)


def period_of(trigger: Json) -> object:
    """Its `for`, which newer triggers keep under `options`."""
    options = trigger.get("options")
    return trigger.get("for", options.get("for") if isinstance(options, dict) else None)


def _without_period(trigger: Json) -> Json:
    return {
        key: _without_period(value) if key == "options" else value
        for key, value in trigger.items()
        if key != "for"
    }


class RelayedHoldWatch(RelayedWatch):
    """A trigger with `for` whose rule only Home Assistant knows.

    The same trigger without `for` says when a hold begins. Home Assistant times that hold, but
    forgets it with the connection. Then we finish it, if the entity is just as it was.
    """

    async def watch(self) -> None:
        self._inherited = set(self.memo.get("holds", {}))
        self._followed: set[str] = set()
        self.ends.callback(self.link.on_link(self._link_changed))
        beginnings: asyncio.Queue[Json] = asyncio.Queue()
        self.relay(_without_period(self.spec), beginnings.put_nowait)
        self.relay(self.spec, self._held_long_enough)
        for entity_id in list(self._inherited):
            self._follow(entity_id)
        while True:
            data = await beginnings.get()
            if data.get("to_state") and (entity_id := data.get("entity_id")):
                self._forget(entity_id)
                if await self.note_hold(entity_id, data, period_of(self.spec), self.clock()):
                    self._follow(entity_id)
                self.save()

    def _link_changed(self, up: bool) -> None:
        if not up:
            self._inherited = set(self.memo.get("holds", {}))

    def _held_long_enough(self, data: Json) -> None:
        self._forget(data.get("entity_id", ""))
        self.fire(data)

    def _forget(self, entity_id: str) -> None:
        self._inherited.discard(entity_id)
        self.drop_hold(entity_id)

    def _follow(self, entity_id: str) -> None:
        if entity_id not in self._followed:
            self._followed.add(entity_id)
            self.ends.callback(self.mirror.follow([entity_id], self._sighted))

    def _sighted(self, sighting: Sighting) -> None:
        held, entity_id = self.held(sighting.entity_id), sighting.entity_id
        if held is None or sighting.kind == "returning":
            return
        if not self._is_as_it_was(State.from_json(held["to_state"]), sighting.new):
            self._forget(entity_id)
            self.save()
        elif entity_id in self._inherited:
            self.run_hold(entity_id)

    def _is_as_it_was(self, then: State, now: State | None) -> bool:
        if now is None or now.state != then.state:
            return False
        # A person's coordinates never stand still. Elsewhere the rule may be about an attribute.
        return self.spec["trigger"].startswith("zone") or now.attributes == then.attributes
