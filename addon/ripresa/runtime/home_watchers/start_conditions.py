"""Follows the entities that a flow's conditions compare, so that a start need not ask for them.

That is sound only for a trigger that came over the same websocket as the states, and so after every
change before it. A command or a timer says nothing of how far behind the mirror is. And it is
sound only for an entity that does not follow from another, as a group does from its members.
"""
# ruff: noqa: SIM905

import asyncio

from ripresa.connections.home_assistant import Cancel, Json
from ripresa.connections.home_assistant_states import ENTITY_ID, StateMirror
from ripresa.language.conditions import StateOf
from ripresa.language.flow import Flow
from ripresa.runtime.store import Store

# The integrations whose states come from a device, a person or the clock. Others are asked about.
INDEPENDENT = frozenset(
    """counter deconz esphome homekit_controller hue input_boolean input_select input_text matter
    mqtt schedule shelly sun tasmota timer tplink tuya zha zwave_js""".split()
)


def _is_live(kind: str, trigger: Json) -> bool:
    """Without `for`, these fire only on a change that Home Assistant has just told us of."""
    return kind in ("state", "numeric_state", "device") and trigger.get("for") is None


def _compared_by(flow: Flow) -> list[str]:
    if not flow.conditions or not flow.initial_state:
        return []
    triggers = (trigger.source for trigger in flow.triggers)
    is_live = any(_is_live(trigger["trigger"], trigger) for trigger in triggers)
    return flow.conditions.compared_entities if is_live else []


class StartConditions:
    def __init__(self, mirror: StateMirror, store: Store) -> None:
        self._mirror = mirror
        self._home = home = mirror.home
        self._store = store
        self._compared: dict[str, list[str]] = {}
        self._unfollow: Cancel = lambda: None
        self._trusted: set[str] = set()
        self._asked: asyncio.Future[Json] | None = None
        home.on_link(lambda _up: self._review())
        registry = {"type": "subscribe_events", "event_type": "entity_registry_updated"}
        home.subscribe(registry, self._registry_changed)

    def flows_changed(self, names: set[str]) -> None:
        before = self._wanted()
        for name in names:
            definition = self._store.current.get(name)
            self._compared[name] = _compared_by(definition.flow) if definition else []
            if not self._compared[name]:
                del self._compared[name]
        if self._wanted() != before:
            self._review()

    def states_at(self, trigger: Json) -> StateOf | None:
        return self._state_of if _is_live(trigger["platform"], trigger) else None

    def _state_of(self, entity_id: str) -> str | None:
        sighting = self._mirror.get(entity_id) if entity_id in self._trusted else None
        if sighting is None or sighting.kind == "returning" or sighting.new is None:
            return None
        return sighting.new.state

    def _wanted(self) -> set[str]:
        return {name for names in self._compared.values() for name in names}

    def _registry_changed(self, event: Json) -> None:
        names = (event["data"]["entity_id"], event["data"].get("old_entity_id"))
        if not self._wanted().isdisjoint(names):
            self._review()

    def _review(self) -> None:
        self._trusted, self._asked = set(), None
        wanted = sorted(filter(ENTITY_ID.fullmatch, self._wanted()))
        if not wanted:
            self._unfollow()
        elif self._home.connected:
            message = {"type": "config/entity_registry/get_entries", "entity_ids": wanted}
            self._asked = self._home.command(message)
            self._asked.add_done_callback(self._take_entries)

    def _take_entries(self, reply: "asyncio.Future[Json]") -> None:
        if reply.exception() is None and reply is self._asked:
            self._trusted = {
                name
                for name, entry in reply.result().items()
                if (entry["platform"] if entry else name.partition(".")[0]) in INDEPENDENT
            }
            self._unfollow()
            self._unfollow = self._mirror.follow(sorted(self._trusted), lambda _sighting: None)
