"""A mirror of the states of just those entities that something follows."""
# ruff: noqa: SIM905

import asyncio
import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from ripresa.connections.home_assistant import Cancel, HomeAssistant, Json

log = logging.getLogger(__name__)

# An entity stays mirrored for a while, since the run that switched it on will switch it off.
LINGER_S = 600.0
# An MQTT entity is `unknown` for a moment between its discovery and its retained state.
UNKNOWN_GRACE_S = 5.0
# One that is in no registry does not exist at all until it is discovered again.
MISSING_GRACE_S = 10.0
DISCOVERED_DOMAINS = frozenset(
    """alarm_control_panel binary_sensor button climate cover device_tracker event fan humidifier
    light lock media_player number select sensor siren switch text vacuum valve water_heater
    """.split()
)
# Their state is the time of their last use, so `unknown` is a true state: never used.
MOMENTARY_DOMAINS = frozenset({"button", "event", "input_button", "notify", "scene", "tts"})
ENTITY_ID = re.compile(r"[a-z0-9]+(?:_[a-z0-9]+)*\.[a-z0-9]+(?:_[a-z0-9]+)*")
NO_CONTEXT = {"id": None, "parent_id": None, "user_id": None}


@dataclass(frozen=True, slots=True)
class State:
    entity_id: str
    state: str
    attributes: Json
    # By Home Assistant's clock.
    last_changed: float
    last_updated: float
    context: Json

    @property
    def domain(self) -> str:
        return self.entity_id.partition(".")[0]

    def value(self, attribute: str | None) -> Any:
        return self.state if attribute is None else self.attributes.get(attribute)

    def as_json(self) -> Json:
        """As Home Assistant sends it in a trigger."""
        updated = datetime.fromtimestamp(self.last_updated, UTC).isoformat()
        return {
            "entity_id": self.entity_id,
            "state": self.state,
            "attributes": self.attributes,
            "last_changed": datetime.fromtimestamp(self.last_changed, UTC).isoformat(),
            "last_reported": updated,
            "last_updated": updated,
            "context": self.context,
        }

    @classmethod
    def from_json(cls, raw: Json) -> "State":
        changed, updated = (
            datetime.fromisoformat(raw[key]).timestamp() for key in ("last_changed", "last_updated")
        )
        return cls(
            raw["entity_id"], raw["state"], raw["attributes"], changed, updated, raw["context"]
        )


def has_value(state: State | None) -> bool:
    if state is None or state.state == "unavailable":
        return False
    return state.state != "unknown" or state.domain in MOMENTARY_DOMAINS


@dataclass(frozen=True, slots=True)
class Sighting:
    """News of one entity. A state of None means that there is no such entity.

    change     It changed from `old` just now, while we watched.
    snapshot   This is how it stands: at first sight, after an outage, or back from start-up.
    returning  Home Assistant has just started, and the entity is not back yet.
    """

    kind: Literal["change", "snapshot", "returning"]
    entity_id: str
    new: State | None
    old: State | None = None


Listener = Callable[[Sighting], None]


@dataclass(eq=False, slots=True)
class _Batch:
    """The entities of one subscription."""

    entity_ids: list[str] = field(default_factory=list)
    unsubscribe: Cancel = lambda: None
    has_snapshot: bool = False
    expiry: asyncio.TimerHandle | None = None


@dataclass(slots=True)
class _Entity:
    batch: _Batch
    listeners: dict[object, Listener] = field(default_factory=dict)
    last: Sighting | None = None
    # It has had no value since Home Assistant started.
    awaited: bool = False
    patience: asyncio.TimerHandle | None = None

    def stop_waiting(self) -> None:
        if self.patience:
            self.patience.cancel()


def _apply(entity_id: str, old: State | None, added: Json, removed: Json) -> State:
    """Apply one of Home Assistant's compressed states or differences."""
    old = old or State(entity_id, "", {}, 0.0, 0.0, NO_CONTEXT)
    attributes = old.attributes | added.get("a", {})
    for name in removed.get("a", ()):
        attributes.pop(name, None)
    context = added.get("c", {})
    return State(
        entity_id,
        added.get("s", old.state),
        attributes,
        added.get("lc", old.last_changed),
        added.get("lu") or added.get("lc") or old.last_updated,
        old.context | ({"id": context} if isinstance(context, str) else context),
    )


class StateMirror:
    def __init__(self, home: HomeAssistant, clock: Callable[[], float]) -> None:
        self.home = home
        self.clock = clock
        # Told True when a followed entity is not back from start-up, and False once all are.
        self.on_returning: Callable[[bool], None] = lambda _returning: None
        self._returning: set[str] = set()
        self._entities: dict[str, _Entity] = {}
        # What is followed while we are not connected shares one subscription, because Home
        # Assistant runs through all subscriptions at every change of any entity.
        self._unsent: tuple[_Batch, list[str]] | None = None
        home.on_link(self._link_changed)

    @property
    def settling(self) -> bool:
        """Home Assistant started so lately that entities may still be coming back."""
        return self.clock() < self.home.boot.settles_at

    def ours(self, its_time: float) -> float:
        return its_time - self.home.boot.ahead_s

    def changed_since(self, state: State, moment: float) -> bool:
        """It certainly changed after that. A restart of Home Assistant makes every state new."""
        return self.home.boot.started_at < moment < self.ours(state.last_changed)

    def get(self, entity_id: str) -> Sighting | None:
        """The latest news of a followed entity, or None if there is none on this connection."""
        entity = self._entities.get(entity_id)
        return entity.last if entity else None

    def follow(self, entity_ids: Iterable[str], listener: Listener) -> Cancel:
        """Tell `listener` how each entity stands, at once if that is known, and then all news."""
        followed, key = list(dict.fromkeys(entity_ids)), object()
        if new := [entity_id for entity_id in followed if entity_id not in self._entities]:
            self._subscribe(new)
        entities = [self._entities[entity_id] for entity_id in followed]
        for entity in entities:
            entity.listeners[key] = listener
        for last in [entity.last for entity in entities if entity.last]:
            kind: Any = "snapshot" if last.kind == "change" else last.kind
            listener(Sighting(kind, last.entity_id, last.new))

        def cancel() -> None:
            left = {entity.batch for entity in entities if entity.listeners.pop(key, None)}
            for batch in left:
                if batch.expiry:
                    batch.expiry.cancel()
                batch.expiry = asyncio.get_running_loop().call_later(LINGER_S, self._drop, batch)

        return cancel

    def _subscribe(self, entity_ids: list[str]) -> None:
        unsent = None if self.home.connected else self._unsent
        # An empty list would mean every entity.
        batch, asked = unsent or (_Batch(), ["none.none"])
        batch.entity_ids += entity_ids
        self._entities |= {entity_id: _Entity(batch) for entity_id in entity_ids}
        # One malformed ID would have all refused.
        asked += filter(ENTITY_ID.fullmatch, entity_ids)
        if unsent is None:
            batch.unsubscribe = self.home.subscribe(
                {"type": "subscribe_entities", "entity_ids": asked},
                lambda event: self._receive(batch, event),
            )
        self._unsent = None if self.home.connected else (batch, asked)

    async def known(self, entity_ids: Iterable[str]) -> bool:
        """Wait until `get` says how each stands. True if one had to come back from start-up."""
        missing, waited, done = set(entity_ids), False, asyncio.Event()

        def sighted(sighting: Sighting) -> None:
            nonlocal waited
            if sighting.kind == "returning":
                waited = True
            else:
                missing.discard(sighting.entity_id)
            if not missing:
                done.set()

        cancel = self.follow(missing, sighted)
        try:
            if missing:
                await done.wait()
        finally:
            cancel()
        return waited

    def _drop(self, batch: _Batch) -> None:
        if not any(self._entities[entity_id].listeners for entity_id in batch.entity_ids):
            batch.unsubscribe()
            if self._unsent and self._unsent[0] is batch:
                self._unsent = None
            for entity_id in batch.entity_ids:
                self._entities.pop(entity_id).stop_waiting()
                self._note_returning(entity_id, False)

    def _note_returning(self, entity_id: str, is_returning: bool) -> None:
        before = bool(self._returning)
        (self._returning.add if is_returning else self._returning.discard)(entity_id)
        if bool(self._returning) != before:
            self.on_returning(not before)

    def _link_changed(self, up: bool) -> None:
        self._unsent = None
        if not up:
            self._returning.clear()
            for entity in self._entities.values():
                entity.last, entity.batch.has_snapshot = None, False
                entity.stop_waiting()

    def _receive(self, batch: _Batch, event: Json) -> None:
        whole = {name: _apply(name, None, raw, {}) for name, raw in event.get("a", {}).items()}
        if not batch.has_snapshot:
            batch.has_snapshot = True
            for entity_id in batch.entity_ids:
                self._entities[entity_id].awaited = True
                self._update(entity_id, whole.get(entity_id))
            return
        for entity_id, state in whole.items():
            self._update(entity_id, state)
        for entity_id, diff in event.get("c", {}).items():
            last = self._entities[entity_id].last
            old = last.new if last else None
            self._update(entity_id, _apply(entity_id, old, diff["+"], diff.get("-", {})))
        for entity_id in event.get("r", ()):
            self._update(entity_id, None)

    def _update(self, entity_id: str, new: State | None) -> None:
        entity = self._entities[entity_id]
        entity.stop_waiting()
        last = entity.last
        if last and last.kind != "returning" and not (entity.awaited and self.settling):
            entity.awaited = False
            self._tell(entity, Sighting("change", entity_id, new, last.new))
        elif (patience_s := self._patience_s(entity_id, new)) > 0:
            entity.patience = asyncio.get_running_loop().call_later(
                patience_s, self._take_as_it_is, entity_id, new
            )
            self._tell(entity, Sighting("returning", entity_id, new))
        else:
            self._take_as_it_is(entity_id, new)

    def _patience_s(self, entity_id: str, state: State | None) -> float:
        if has_value(state):
            return 0.0
        until = self.home.boot.settles_at
        if state is None:
            is_device = entity_id.partition(".")[0] in DISCOVERED_DOMAINS
            until = self.home.boot.running_at + MISSING_GRACE_S if is_device else 0.0
        elif state.state == "unknown":
            until = min(until, self.ours(state.last_changed) + UNKNOWN_GRACE_S)
        return until - self.clock()

    def _take_as_it_is(self, entity_id: str, state: State | None) -> None:
        entity = self._entities[entity_id]
        entity.awaited = state is None or state.state == "unavailable"
        self._tell(entity, Sighting("snapshot", entity_id, state))

    def _tell(self, entity: _Entity, sighting: Sighting) -> None:
        entity.last = sighting
        self._note_returning(sighting.entity_id, sighting.kind == "returning")
        for key, listener in list(entity.listeners.items()):
            if key in entity.listeners:
                try:
                    listener(sighting)
                except Exception:
                    log.exception("Handling a change of %s failed", sighting.entity_id)
