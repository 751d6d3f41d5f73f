"""A Home Assistant behind the websocket's protocol. It outlives the engine, and its calls do."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ripresa.connections.home_assistant import Boot, Cancel, Json, NotSent, Refused
from ripresa.drill.stand_ins.actions import Actions
from ripresa.drill.stand_ins.entities import LONG_AGO_S, Entities, Entity
from ripresa.drill.stand_ins.stage import Stage
from ripresa.language.definition import Definition
from ripresa.language.scalars import as_list
from ripresa.language.values import TemplateError

CALL_S = 0.05
_CALLS = ("call_service", "execute_script", "fire_event")


class Core:
    def __init__(self, stage: Stage, flows: list[Definition]) -> None:
        self.stage = stage
        self.entities = Entities(stage)
        self.actions = Actions(stage, self.entities, flows)
        self.link: Link | None = None
        self.restart(ago_s=LONG_AGO_S)
        self.entities.on_change = lambda entity: self.link.tell(entity) if self.link else None

    def restart(self, ago_s: float = 1) -> None:
        """Its entities come back as they were, but nothing shows when they last changed."""
        at = self.stage.home.wall() - ago_s
        self.boot = Boot(at, at, at, frozenset({str(at)}))
        then = datetime.fromtimestamp(at, UTC)
        for name, entity in self.entities.all.items():
            fresh = replace(entity, last_changed=then, last_updated=then, context_id="")
            self.entities.all[name] = fresh

    def answer(self, message: Json) -> Any:
        match message["type"]:
            case "get_services":
                return self.actions.services()
            case "config/entity_registry/list":
                return [
                    {"id": key, "entity_id": name} for key, name in self.actions.registry.items()
                ]
            case "validate_config":
                return {"triggers": {"valid": True}}
            case "extract_from_target":
                given = [name for names in message["target"].values() for name in as_list(names)]
                inside = self.stage.scenario.targets
                found = [one for name in given for one in inside.get(name, [name]) if "." in one]
                return {"referenced_entities": found}
            case "test_condition":
                return {"result": self.entities.holds(message["condition"], message["variables"])}
            case "ping":
                return None
            case kind if kind in _CALLS:
                return self.actions.carry_out(message)
        return Refused("unknown_command", "Unknown command.")


class Link:
    """The `HomeAssistant` of one life of the engine."""

    def __init__(self, core: Core) -> None:
        self._core, self._loop = core, core.stage.home.loop
        self.connected = False
        self.config: Json = {"time_zone": "UTC", "language": "en"}
        self.user_id: str | None = "drill"
        self.boot = core.boot
        self._listeners: dict[object, Callable[[bool], None]] = {}
        self._subscriptions: dict[object, tuple[Json, Callable[[Any], None]]] = {}
        self._renderings: dict[object, Json] = {}

    def connect(self) -> None:
        self._core.link, self.connected = self, True
        for key in list(self._subscriptions):
            self._open(key)
        for listener in list(self._listeners.values()):
            listener(True)

    def die(self) -> None:
        self._core.link, self.connected = None, False

    def on_link(self, listener: Callable[[bool], None]) -> Cancel:
        self._listeners[key := object()] = listener
        return lambda: self._forget(key)

    def _forget(self, key: object) -> None:
        self._listeners.pop(key, None)
        self._subscriptions.pop(key, None)

    def command(self, message: Json) -> "asyncio.Future[Any]":
        reply: asyncio.Future[Any] = self._loop.create_future()

        def answer() -> None:
            try:
                result = self._core.answer(message)
            except TemplateError as error:
                result = Refused("template_error", str(error))
            if self.connected and not reply.done():
                (reply.set_exception if isinstance(result, Refused) else reply.set_result)(result)

        if not self.connected:
            reply.set_exception(NotSent())
        elif message["type"] in _CALLS:
            self._loop.call_later(CALL_S, answer)
        else:
            self._loop.call_soon(answer)
        return reply

    def subscribe(
        self,
        message: Json,
        on_event: Callable[[Any], None],
        on_refusal: Callable[[Refused], None] | None = None,
    ) -> Cancel:
        self._subscriptions[key := object()] = (message, on_event)
        if self.connected:
            self._open(key)
        return lambda: self._forget(key)

    def _send(self, key: object, event: Json) -> None:
        def deliver() -> None:
            if self.connected and key in self._subscriptions:
                self._subscriptions[key][1](event)

        self._loop.call_soon(deliver)

    def _open(self, key: object) -> None:
        message, entities = self._subscriptions[key][0], self._core.entities.all
        if message["type"] == "subscribe_entities":
            present = [entities[name] for name in message["entity_ids"] if name in entities]
            self._send(key, {"a": {entity.entity_id: _compressed(entity) for entity in present}})
        elif message["type"] == "render_template":
            self._render(key)

    def _render(self, key: object) -> None:
        if not self.connected or key not in self._subscriptions:
            return
        message, entities = self._subscriptions[key][0], self._core.entities
        try:
            result = entities.render(message["template"], message["variables"])
            event = {"result": result, "listeners": {"entities": entities.were_read}}
        except TemplateError as error:
            event = {"level": "ERROR", "error": str(error)}
        if key not in self._renderings and "now(" in message["template"]:
            self._render_each_minute(key)
        if self._renderings.get(key) != event:
            self._renderings[key] = event
            self._send(key, event)

    def _render_each_minute(self, key: object) -> None:
        if self.connected and key in self._subscriptions:
            self._loop.call_later(60, self._render, key)
            self._loop.call_later(60, self._render_each_minute, key)

    def tell(self, entity: Entity) -> None:
        for key, (message, _) in list(self._subscriptions.items()):
            if entity.entity_id in message.get("entity_ids", ()):
                self._send(key, {"a": {entity.entity_id: _compressed(entity)}})
            elif message["type"] == "render_template":
                self._loop.call_soon(self._render, key)

    def fire(self, kind: str, data: Json) -> None:
        """Whatever trigger of this kind the engine has left to Home Assistant."""
        for key, (message, _) in self._subscriptions.items():
            if message["type"] == "subscribe_trigger" and message["trigger"]["trigger"] == kind:
                self._send(key, {"variables": {"trigger": {"platform": kind} | data}})


def _compressed(entity: Entity) -> Json:
    changed, updated = entity.last_changed.timestamp(), entity.last_updated.timestamp()
    context = entity.context_id or f"{entity.entity_id} {updated}"
    return {"s": entity.state, "a": entity.attributes, "lc": changed, "lu": updated, "c": context}
