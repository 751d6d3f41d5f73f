"""Keeps Home Assistant's devices in step with the flows, whichever side was down when."""

import asyncio
import logging
from itertools import islice

from pydantic_core import to_json

from ripresa.connections.broker import Broker, Message
from ripresa.interfaces.discovery.entities import DISCOVERY_PREFIX, Entities
from ripresa.interfaces.kept import Kept
from ripresa.runtime.runtime import Runtime

log = logging.getLogger(__name__)

NOTE = "discovery"
# Messages go out in slices, so that commands are served in between.
SLICE = 20
SLICE_GAP_S = 0.02
# How long Home Assistant gets to set up a device that it is about to be told to remove.
REVIVED_FOR_S = 5.0
MAX_UNHEARD = 1000


class Announcer:
    def __init__(self, runtime: Runtime, broker: Broker, prefix: str) -> None:
        self._runtime = runtime
        self._broker = broker
        self._entities = Entities(prefix)
        self._kept = Kept(runtime, NOTE, self._stored)
        stored = self._kept.value or {"flows": [], "unheard": []}
        self._flows: set[str] = set(stored["flows"])
        # Removed when Home Assistant may not have been listening. Oldest first.
        self._unheard: dict[str, None] = dict.fromkeys(stored["unheard"])
        self._revived: set[str] = set()
        self._is_listening = False
        # None stands for Ripresa's own device, which the others refer to.
        self._due: dict[str | None, None] = {}
        self._has_work = asyncio.Event()
        runtime.flows.listeners.append(self._on_flows)
        broker.on_link(self._on_link)
        broker.subscribe(f"{DISCOVERY_PREFIX}/status", self._on_status)
        runtime.outside.spawn(self._publish_for_ever())

    def _on_flows(self, names: set[str]) -> None:
        current = set(self._runtime.store.current)
        removed, self._flows = self._flows - current, current
        unheard = [name for name in self._unheard if name not in current]
        if not self._is_listening:
            unheard += sorted(removed)
        self._unheard = dict.fromkeys(unheard[-MAX_UNHEARD:])
        self._kept.save()
        self._announce(*sorted(names & current | removed))

    def _on_link(self, up: bool) -> None:
        self._is_listening = False
        if up:
            self._due.clear()
            self._announce(None, *sorted(self._flows), *self._unheard)

    def _on_status(self, message: Message) -> None:
        self._is_listening = message.payload == b"online" and not message.retained
        if self._is_listening:
            if self._unheard and not self._revived:
                self._revived = set(self._unheard)
                self._runtime.outside.spawn(self._remove_revived())
            self._announce(None, *sorted(self._flows | self._revived))

    async def _remove_revived(self) -> None:
        """After a restart it keeps a device's entities, but removes only what it has discovered."""
        await asyncio.sleep(REVIVED_FOR_S)
        revived, self._revived = self._revived, set()
        self._announce(*sorted(revived))
        if self._is_listening:
            self._unheard = {name: None for name in self._unheard if name not in revived}
            self._kept.save()

    def _announce(self, *names: str | None) -> None:
        if self._broker.connected:
            self._due |= dict.fromkeys(names)
            self._has_work.set()

    async def _publish_for_ever(self) -> None:
        while await self._has_work.wait():
            for name in list(islice(self._due, SLICE)):
                del self._due[name]
                try:
                    topic = self._entities.topic(name)
                    self._broker.publish(topic, self._payload(name), retain=True)
                except ValueError as error:
                    log.warning("Entities could not be announced: %s", error)
            if self._due:
                await asyncio.sleep(SLICE_GAP_S)
            else:
                self._has_work.clear()

    def _payload(self, name: str | None) -> bytes:
        if name is None:
            return to_json(self._entities.home())
        definition = self._runtime.store.current.get(name)
        if definition is None and name not in self._revived:
            return b""
        flow = definition.flow if definition else None
        title = self._runtime.library.secrets.redact((flow and flow.alias) or name)
        return to_json(self._entities.flow(name, flow, title))

    def _stored(self) -> dict[str, list[str]]:
        return {"flows": sorted(self._flows), "unheard": list(self._unheard)}
