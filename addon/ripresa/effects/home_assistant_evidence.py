"""Follows the entities that can show whether a call to Home Assistant worked.

Only a change counts: one that a device reported after we sent. A state that Home Assistant assumed,
restored at its start, or got back from a bridge's cache is no evidence.
"""

import asyncio
from abc import ABC, abstractmethod

from ripresa.connections.home_assistant import Json
from ripresa.connections.home_assistant_states import Sighting, State, StateMirror
from ripresa.effects.driver import Report
from ripresa.engine.effect import Effect, Reading


def is_available(sighting: Sighting | None) -> bool:
    if sighting is None or sighting.kind == "returning" or sighting.new is None:
        return False
    return sighting.new.state != "unavailable"


def yields_to_others(effect: Effect) -> bool:
    return effect.order.effect_class == "set" and not effect.order.safe


class Follower(ABC):
    def __init__(
        self, mirror: StateMirror, effect: Effect, report: Report, entity_ids: list[str]
    ) -> None:
        self.mirror = mirror
        self.effect = effect
        self.report = report
        self.entity_ids = entity_ids
        # Since the last send: those that changed, and those that were out of reach at some time.
        self.changed: set[str] = set()
        # Of the changed: those whose change we know only from its time.
        self.changed_unseen: set[str] = set()
        self.missed: set[str] = set((effect.progress or {}).get("missed", ()))
        # The context of the last call, if Home Assistant took it on this connection.
        self.context_id: str | None = None
        self.is_asked = False
        self._is_calling = False
        # We did not watch all the time since the send.
        self._was_blind = True
        self._settling: asyncio.TimerHandle | None = None
        self._has_settled = False
        self._news = asyncio.Event()
        self._ends = [
            mirror.home.on_link(self._link_changed),
            mirror.follow(entity_ids, self._sighted),
        ]
        self._task = asyncio.create_task(self._follow())

    @abstractmethod
    async def examine(self) -> None:
        """Report what the entities show."""

    def differs(self, old: State, new: State) -> bool:
        return True

    def narrowed(self, message: Json) -> Json:
        return message

    def gives_way(self) -> bool:
        """Before a retry. True, and reported, if someone else has changed all that it is for."""
        return False

    def calling(self) -> None:
        self._is_calling, self._was_blind, self.is_asked = True, False, False
        self.context_id = None
        self.changed.clear()
        self.changed_unseen.clear()
        seen = {entity_id: self.mirror.get(entity_id) for entity_id in self.entity_ids}
        self.missed = {name for name, last in seen.items() if last and not is_available(last)}
        self.unsettle()

    def called(self, reply: Json | None) -> None:
        """A state may change before the reply comes, but a script goes on only with the reply."""
        self._is_calling = False
        self.context_id = reply["context"]["id"] if reply else None
        if reply:
            self._news.set()

    def read(self) -> None:
        self.is_asked = True
        self._news.set()

    def close(self) -> None:
        self._task.cancel()
        self.unsettle()
        for end in self._ends:
            end()

    def state(self, entity_id: str) -> State | None:
        sighting = self.mirror.get(entity_id)
        return sighting.new if sighting and is_available(sighting) else None

    def shows(self, entity_id: str) -> bool:
        state = self.state(entity_id)
        is_optimistic = state is None or state.attributes.get("assumed_state")
        return entity_id in self.changed and not is_optimistic

    def has_settled(self) -> bool:
        """Whether what it shows has lasted long enough. It is examined again once it has."""
        settle_s = self.effect.order.request["settle_s"]
        if settle_s and not self._settling:
            self._settling = asyncio.get_running_loop().call_later(settle_s, self._settle)
        return self._has_settled or not settle_s

    def unsettle(self) -> None:
        if self._settling:
            self._settling.cancel()
        self._settling, self._has_settled = None, False

    def tell(self, *, fresh: bool, **found: object) -> None:
        states = {name: self.mirror.get(name) for name in self.entity_ids}
        detail = ", ".join(f"{name} is {s.new.state}" for name, s in states.items() if s and s.new)
        self.report(Reading(fresh, detail=detail[:500], **found))  # type: ignore[arg-type]

    @property
    def core_restarted(self) -> bool:
        return self.mirror.home.boot.started_at > (self.effect.sent_at or float("inf"))

    def _is_newer(self, state: State) -> bool:
        return self.mirror.changed_since(state, self.effect.sent_at or float("inf"))

    def _settle(self) -> None:
        self._has_settled = True
        self._news.set()

    def _link_changed(self, up: bool) -> None:
        if not up:
            self._was_blind, self.context_id = True, None

    def _sighted(self, sighting: Sighting) -> None:
        entity_id, old, new = sighting.entity_id, sighting.old, sighting.new
        if new is None or not is_available(sighting):
            self.missed.add(entity_id)
        elif sighting.kind == "change":
            if old and old.state != "unavailable" and self.differs(old, new):
                self.changed.add(entity_id)
                self.changed_unseen.discard(entity_id)
        elif self._was_blind and self.core_restarted:
            self.missed.add(entity_id)
            self.changed.discard(entity_id)
        elif self._was_blind and entity_id not in self.missed and self._is_newer(new):
            self.changed.add(entity_id)
            self.changed_unseen.add(entity_id)
        self._news.set()

    async def _follow(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            if not self._is_calling and all(map(self.mirror.get, self.entity_ids)):
                await self.examine()
