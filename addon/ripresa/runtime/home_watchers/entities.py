"""The `state` and `numeric_state` triggers, judged here so that they survive a restart."""

import asyncio
import logging
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

from ripresa.connections.home_assistant import Json
from ripresa.connections.home_assistant_states import Sighting, State, has_value
from ripresa.language.scalars import as_list
from ripresa.language.targets import entity_names
from ripresa.language.values import TemplateError, Value
from ripresa.runtime.home_watchers.base import Watch

log = logging.getLogger(__name__)

OPPOSITE = {"on": "off", "off": "on"}


@dataclass(slots=True)
class Seen:
    state: State | None
    # All that the trigger cares about in that state. The memo changes only when this does.
    mark: Any


class EntityWatch(Watch):
    """Its memo has `seen` and `holds`, each by entity."""

    @abstractmethod
    async def mark(self, state: State | None) -> Any: ...

    @abstractmethod
    def fires(self, old: Seen, new: Seen) -> bool: ...

    @abstractmethod
    def fires_from_anywhere(self, new: Seen) -> bool:
        """It changed to this, and we do not know from what."""

    @abstractmethod
    def keeps(self, held: Json, new: Seen) -> bool: ...

    @abstractmethod
    def details(self, entity_id: str) -> Json: ...

    def came_back_to(self, state: State, earlier: State | None) -> bool:
        """It left the value that it had `earlier`, and has it again."""
        return False

    async def watch(self) -> None:
        self.attribute = self.spec.get("attribute")
        # Only these have anything to catch up on. Others cost no write.
        self._journals = self.is_wait or self.spec.get("for") is not None
        self._seen = {
            entity_id: Seen(_state(seen["state"]), seen["mark"])
            for entity_id, seen in self.memo.get("seen", {}).items()
        }
        sightings: asyncio.Queue[Sighting] = asyncio.Queue()
        entity_ids = await self.home.catalog.entity_ids(entity_names(self.spec.get("entity_id")))
        self.ends.callback(self.mirror.follow(entity_ids, sightings.put_nowait))
        await self.validate()
        while True:
            sighting = await sightings.get()
            if sighting.kind != "returning":
                await self._consider(sighting)
                self.save()

    async def _consider(self, sighting: Sighting) -> None:
        entity_id, state, is_live = sighting.entity_id, sighting.new, sighting.kind == "change"
        old = self._seen.get(entity_id)
        if old and state is None and not is_live and self.mirror.settling:
            # An entity that is in no registry is simply missing until it comes back.
            return
        new = self._seen[entity_id] = Seen(state, await self.mark(state))
        if self._journals and (not old or self._differ(old, new)):
            self.memo.setdefault("seen", {})[entity_id] = {"state": _json(state), "mark": new.mark}
        if self._still_holding(entity_id, old, new, is_live):
            return
        if is_live:
            earliest = latest = self.clock()
            fires = old is not None and self.fires(old, new)
        elif self._journals and state:
            latest = min(self.clock(), self.mirror.ours(state.last_changed))
            is_dated = self.attribute is None and self.link.boot.started_at < self.unseen_since()
            earliest = latest if is_dated else self.unseen_since()
            old, fires = await self._missed_change(old, new, state)
        else:
            return
        if fires:
            data = {
                "platform": self.spec.get("platform", self.spec["trigger"]),
                "entity_id": entity_id,
                "from_state": _json(old.state if old else None),
                "to_state": _json(state),
            }
            await self.begin(entity_id, data | self.details(entity_id), earliest, latest)

    def _differ(self, old: Seen, new: Seen) -> bool:
        return old.mark != new.mark or has_value(old.state) != has_value(new.state)

    def _still_holding(self, entity_id: str, old: Seen | None, new: Seen, is_live: bool) -> bool:
        if (held := self.held(entity_id)) is None:
            return False
        began = _state(held["to_state"])
        if is_live:
            unbroken = old is None or self.keeps(held, old)
        else:
            unbroken = new.state is None or not self.came_back_to(new.state, began)
        if unbroken and self.keeps(held, new):
            self.run_hold(entity_id)
            return True
        if has_value(new.state) or self.fires(old or new, new):
            self.drop_hold(entity_id)
        else:
            # At a reboot, devices go unavailable first. If it comes back live, the hold is over.
            self.pause_hold(entity_id)
        return False

    async def _missed_change(
        self, old: Seen | None, new: Seen, state: State
    ) -> tuple[Seen | None, bool]:
        """What it changed from while we could not watch, if known, and whether that fires."""
        if old is None:
            # A quick device answers between the commit of a wait and its subscription.
            since = self.job.waiting_since
            if since is None:
                return None, False
            # If we never saw it, and its restart hides when it changed, the wait must not hang.
            is_hidden = self.link.boot.started_at > since
            if not is_hidden and not self.mirror.changed_since(state, since):
                return None, False
            last = self.mirror.get(state.entity_id)
            if last and last.kind == "change" and last.new is state:
                old = Seen(last.old, await self.mark(last.old))
                return old, self.fires(old, new)
        elif not self.came_back_to(state, old.state):
            changed = old.mark != new.mark or _value(old, self.attribute) != _value(
                new, self.attribute
            )
            is_news = self.is_wait or has_value(old.state)
            return old, changed and is_news and self.fires(old, new)
        if self.attribute is not None:
            return None, False
        if state.state in OPPOSITE:
            before = replace(state, state=OPPOSITE[state.state])
            old = Seen(before, await self.mark(before))
            return old, self.fires(old, new)
        return None, self.fires_from_anywhere(new)


class StateWatch(EntityWatch):
    async def mark(self, state: State | None) -> Any:
        value = state.value(self.attribute) if state else None
        return [self._matches("from", value), self._matches("to", value)]

    def _matches(self, key: str, value: Any) -> bool:
        for name, wanted in ((key, True), (f"not_{key}", False)):
            if (given := self.spec.get(name)) is not None:
                return (given == "*" or value in as_list(given)) is wanted
        return True

    def _differ(self, old: Seen, new: Seen) -> bool:
        return super()._differ(old, new) or self.fires(old, new)

    def fires(self, old: Seen, new: Seen) -> bool:
        any_update = self.attribute is None and not self._names("from", "not_from", "to", "not_to")
        changed = _value(old, self.attribute) != _value(new, self.attribute)
        return bool(old.mark[0] and new.mark[1] and (changed or any_update))

    def _names(self, *keys: str) -> bool:
        return any(key in self.spec for key in keys)

    def fires_from_anywhere(self, new: Seen) -> bool:
        if self.spec.get("from") is None:
            return bool(new.mark[1])
        return self.spec.get("to") is not None and new.mark == [False, True]

    def keeps(self, held: Json, new: Seen) -> bool:
        if new.state is None:
            return False
        from_only = self._names("from") and not self._names("to")
        then = _state(held["from_state" if from_only else "to_state"])
        same = new.state.value(self.attribute) == (then.value(self.attribute) if then else None)
        return same is not from_only

    def came_back_to(self, state: State, earlier: State | None) -> bool:
        return (
            self.attribute is None
            and earlier is not None
            and earlier.state == state.state
            # The memo keeps microseconds, and the mirror a little more.
            and self.mirror.changed_since(state, self.mirror.ours(earlier.last_changed) + 1e-5)
        )

    def details(self, entity_id: str) -> Json:
        return {"attribute": self.attribute, "description": f"state of {entity_id}"}


class NumericWatch(EntityWatch):
    async def watch(self) -> None:
        self._limits = {key: _limit(self.spec.get(key)) for key in ("above", "below")}
        self._limit_ids = [limit for limit in self._limits.values() if isinstance(limit, str)]
        self.ends.callback(self.mirror.follow(self._limit_ids, lambda _sighting: None))
        await super().watch()

    async def mark(self, state: State | None) -> Any:
        """Whether it is in the range, or None if that cannot be told."""
        if state is None:
            return None
        await self.mirror.known(self._limit_ids)
        try:
            value = await self._value(state)
            above, below = (self._now(limit) for limit in self._limits.values())
            if value is None or {"unavailable", "unknown"} & {str(value), above, below}:
                return False
            return (above is None or float(value) > float(above)) and (
                below is None or float(value) < float(below)
            )
        except (TemplateError, TypeError, ValueError) as error:
            log.warning("A numeric_state trigger cannot read %s: %s", state.entity_id, error)
            return None

    async def _value(self, state: State) -> Any:
        if "value_template" not in self.spec:
            return state.value(self.attribute)
        trigger = {"platform": "numeric_state", "entity_id": state.entity_id, **self._limits}
        variables = self.job.variables | {"state": state.as_json(), "trigger": trigger}
        return await Value(self.spec["value_template"]).render_remotely(
            variables, self.home.context(), self.home.remote
        )

    def _now(self, limit: float | str | None) -> float | str | None:
        if not isinstance(limit, str):
            return limit
        sighting = self.mirror.get(limit)
        return sighting.new.state if sighting and sighting.new else "unavailable"

    def fires(self, old: Seen, new: Seen) -> bool:
        return old.mark is False and new.mark is True

    def fires_from_anywhere(self, new: Seen) -> bool:
        return new.mark is True

    def keeps(self, held: Json, new: Seen) -> bool:
        return new.mark is True

    async def _consider(self, sighting: Sighting) -> None:
        old = self._seen.get(sighting.entity_id)
        await super()._consider(sighting)
        # As in Home Assistant, a value that is not a number leaves the trigger as armed as it was.
        if old and self._seen[sighting.entity_id].mark is None:
            self._seen[sighting.entity_id].mark = old.mark

    def details(self, entity_id: str) -> Json:
        return {**self._limits, "description": f"numeric state of {entity_id}"}


def _limit(given: Any) -> float | str | None:
    """A number, or the entity that holds it."""
    try:
        return float(given)
    except (TypeError, ValueError):
        return None if given is None else str(given).lower()


def _value(seen: Seen, attribute: str | None) -> Any:
    return seen.state.value(attribute) if seen.state else None


def _state(raw: Json | None) -> State | None:
    return State.from_json(raw) if raw else None


def _json(state: State | None) -> Json | None:
    return state.as_json() if state else None
