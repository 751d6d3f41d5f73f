"""What exists in Home Assistant: its actions, and the entities that a target stands for."""

import asyncio
import logging
from collections.abc import Callable
from typing import Literal

from ripresa.connections.home_assistant import Json, Refused, ask
from ripresa.connections.home_assistant_states import StateMirror
from ripresa.language.targets import REGISTRY_ID, names_a_group

log = logging.getLogger(__name__)

# Reloading scripts or an integration takes its actions away for a moment.
GONE_AFTER_S = 5.0
Response = Literal["none", "optional", "only"]


def _response(description: Json) -> Response:
    if "response" not in description:
        return "none"
    return "optional" if description["response"]["optional"] else "only"


class Catalog:
    """Home Assistant's lists are large, so only their gist is kept."""

    def __init__(self, mirror: StateMirror) -> None:
        # Called when `has_action` may give another answer than before.
        self.on_actions_changed: Callable[[], None] = lambda: None
        self._mirror = mirror
        self._home = home = mirror.home
        self._actions: dict[str, Response] = {}
        # Every action that was there at the last look, or has been since. None before the first.
        self._present: set[str] | None = None
        self._conclusive = False
        # Counts changes to the actions. One may come while the list is on its way.
        self._version, self._version_fetched = 1, 0
        self._review: asyncio.Task[None] | None = None
        # By registry ID. It may lack those that were made since `_registry_fetched`.
        self._entity_ids: dict[str, str] = {}
        self._registry_version, self._registry_fetched = 1, 0
        # So that those who ask together share one list.
        self._listing_actions, self._listing_entities = asyncio.Lock(), asyncio.Lock()
        home.on_link(self._link_changed)
        for event_type, on_event in (
            ("service_registered", self._action_came),
            ("service_removed", self._action_went),
            ("entity_registry_updated", self._registry_changed),
        ):
            home.subscribe({"type": "subscribe_events", "event_type": event_type}, on_event)

    def has_action(self, name: str) -> bool | None:
        """None while its integration may still be starting.

        Before the first connection every action counts as there, so that a run that starts
        meanwhile is checked too.
        """
        if self._present is None or name in self._present:
            return True
        return False if self._conclusive else None

    async def actions(self) -> dict[str, Response]:
        """Every action by name, and whether it gives a response."""
        async with self._listing_actions:
            while self._version_fetched != (version := self._version):
                domains = await ask(self._home, {"type": "get_services"})
                self._version_fetched = version
                self._actions = {
                    f"{domain}.{name}": _response(description)
                    for domain, actions in domains.items()
                    for name, description in actions.items()
                }
        return self._actions

    async def entity_ids(self, names: list[str]) -> list[str]:
        """Turn registry IDs into entity IDs. Raises LookupError for one that names nothing."""
        registry_ids = list(filter(REGISTRY_ID.fullmatch, names))
        if not all(name in self._entity_ids for name in registry_ids):
            await self._list_entities()
        for name in registry_ids:
            if name not in self._entity_ids:
                raise LookupError(f"Home Assistant has no entity with the registry ID {name}.")
        return [self._entity_ids.get(name, name) for name in names]

    async def _list_entities(self) -> None:
        wanted = self._registry_version
        async with self._listing_entities:
            if self._registry_fetched < wanted:
                version = self._registry_version
                entries = await ask(self._home, {"type": "config/entity_registry/list"})
                self._entity_ids = {entry["id"]: entry["entity_id"] for entry in entries}
                self._registry_fetched = version

    async def targeted(self, target: Json) -> list[str]:
        """The entities, of every domain, that a target stands for. It may be Refused."""
        message = {"type": "extract_from_target", "target": target}
        found = await ask(self._home, message | {"expand_group": names_a_group(target)})
        return sorted(found["referenced_entities"])

    def _link_changed(self, up: bool) -> None:
        if self._review:
            self._review.cancel()
        self._entity_ids = {}
        self._registry_version += 1
        self._version += 1
        if up:
            self._review = asyncio.create_task(self._look(0))

    def _action_came(self, event: Json) -> None:
        self._version += 1
        name = "{domain}.{service}".format(**event["data"])
        if self._present is not None and name not in self._present:
            self._present.add(name)
            self.on_actions_changed()

    def _action_went(self, _event: Json) -> None:
        self._version += 1
        if self._review:
            self._review.cancel()
        self._review = asyncio.create_task(self._look(GONE_AFTER_S))

    async def _look(self, after_s: float) -> None:
        await asyncio.sleep(after_s)
        try:
            self._present = set(await self.actions())
        except Refused as refusal:
            log.warning("Home Assistant would not list its actions: %s", refusal)
            return
        # One that we saw go is gone. One that is missing just after a start may yet come.
        settling_s = self._home.boot.settles_at - self._mirror.clock()
        self._conclusive = after_s > 0 or settling_s <= 0
        self.on_actions_changed()
        if not self._conclusive:
            await self._look(settling_s)

    def _registry_changed(self, event: Json) -> None:
        change = event["data"]
        if change["action"] == "remove" or "old_entity_id" in change:
            self._entity_ids = {}
        elif change["action"] != "create":
            return
        self._registry_version += 1
