"""Triggers that Home Assistant fires at a moment, which an outage may have hidden from us."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta, tzinfo
from typing import Any

from ripresa.connections.home_assistant import Json
from ripresa.connections.home_assistant_remote import mentioned_entities
from ripresa.connections.home_assistant_states import Sighting, State, has_value
from ripresa.language.scalars import as_list, as_seconds
from ripresa.language.values import Value
from ripresa.runtime.home_watchers.base import Watch
from ripresa.runtime.home_watchers.relayed import RelayedWatch

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class StartWatch(Watch):
    """`homeassistant: start`. Its memo has the marks of the last life that we knew."""

    async def watch(self) -> None:
        self._began_at = self.job.waiting_since or self.clock()
        self.ends.callback(self.link.on_link(self._link_changed))
        self._link_changed(self.link.connected)

    def _link_changed(self, up: bool) -> None:
        if not up:
            return
        boot, known = self.link.boot, self.memo.get("marks")
        is_new = boot.marks.isdisjoint(known) if known else boot.started_at > self._began_at
        self.memo["marks"] = sorted(boot.marks)
        if is_new and (self.is_wait or self.clock() - boot.settles_at < self.job.catch_up_s):
            data = {"event": "start", "description": "Home Assistant starting"}
            self.fire({"platform": "homeassistant", **data})
        self.save()


class MomentWatch(RelayedWatch):
    """`time` and `sun`. Its memo has the moment that is `due` next."""

    async def watch(self) -> None:
        self._is_sun = self.spec["trigger"] == "sun"
        self._ats = as_list(
            await Value(self.spec.get("at")).render_remotely(
                self.job.variables, self.home.context(), self.home.remote
            )
        )
        self._entity_ids = ["sun.sun"] if self._is_sun else mentioned_entities(self._ats)
        # Home Assistant fires whatever falls after this, by its own clock.
        self._linked_at: float | None = None
        self.relay(self.spec, self._heard)
        self.ends.callback(self.link.on_link(self._link_changed))
        self.ends.callback(self.mirror.follow(self._entity_ids, self._sighted))
        self._link_changed(self.link.connected)

    def _its_time(self) -> float:
        return self.clock() + self.link.boot.ahead_s

    def _heard(self, data: Json) -> None:
        if "now" in data:
            # Home Assistant fires again for whoever subscribes anew within the same second.
            second = int(datetime.fromisoformat(data["now"]).timestamp())
            if self.memo.get("heard") == second:
                return
            self.memo["heard"] = second
        self.memo["due"] = self._next(self._its_time() + 0.5)
        self.fire(data)

    def _link_changed(self, up: bool) -> None:
        self._linked_at = self._its_time() if up else None
        self._update()

    def _sighted(self, _sighting: Sighting) -> None:
        self._update()

    def _update(self) -> None:
        sightings = [self.mirror.get(entity_id) for entity_id in self._entity_ids]
        if self._linked_at is None or not all(s and s.kind != "returning" for s in sightings):
            return
        due = self.memo.get("due") or self._first_due()
        if due and due <= self._linked_at:
            while (later := self._next(due)) and later <= self._linked_at:
                due = later
            self.memo["due"] = self._next(self._linked_at)
            if self.is_wait or self._linked_at - due <= self.job.catch_up_s:
                self.fire(self._data(due), due if self.is_wait else None)
        # With an offset, today's is still to come when the sun's entity moves on to tomorrow.
        elif not (self._is_sun and due and due > self._its_time()):
            self.memo["due"] = self._next(self._its_time())
        else:
            self.memo["due"] = due
        self.save()

    def _first_due(self) -> float | None:
        since = self.job.waiting_since
        return self._next(since) if since and "due" not in self.memo else None

    def _data(self, due: float) -> Json:
        if self._is_sun:
            event, offset_s = self.spec["event"], _signed_seconds(self.spec.get("offset", 0))
            return {"platform": "sun", "event": event, "offset": offset_s, "description": event}
        now = datetime.fromtimestamp(due, self.home.context().zone).isoformat()
        return {"platform": "time", "now": now, "entity_id": None, "description": "time"}

    def _next(self, after: float) -> float | None:
        zone, days = self.home.context().zone, as_list(self.spec.get("weekday")) or WEEKDAYS
        moments: list[float] = []
        # Home Assistant says what is wrong with a trigger. Here it only has nothing to catch up.
        with suppress(ValueError, KeyError, TypeError):
            moments += self._moments(after, zone)
        return min(
            (
                moment
                for moment in moments
                if moment > after
                and WEEKDAYS[datetime.fromtimestamp(moment, zone).weekday()] in days
            ),
            default=None,
        )

    def _moments(self, after: float, zone: tzinfo) -> Iterator[float]:
        if self._is_sun:
            name = "next_rising" if self.spec["event"] == "sunrise" else "next_setting"
            if sun := self._state("sun.sun"):
                offset_s = _signed_seconds(self.spec.get("offset", 0))
                yield datetime.fromisoformat(sun.attributes[name]).timestamp() + offset_s
        for at in self._ats:
            given = at if isinstance(at, dict) else {"entity_id": at}
            state = self._state(given["entity_id"])
            if state or given["entity_id"] not in self._entity_ids:
                offset_s = _signed_seconds(given.get("offset", 0))
                for moment in _occurrences(state.state if state else at, after - offset_s, zone):
                    yield moment + offset_s

    def _state(self, entity_id: str) -> State | None:
        sighting = self.mirror.get(entity_id)
        return sighting.new if sighting and has_value(sighting.new) else None


def _occurrences(text: str, around: float, zone: tzinfo) -> Iterator[float]:
    """A date gives its one moment, and a time of day those of the coming week."""
    if "-" in text:
        moment = datetime.fromisoformat(text)
        yield moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
        return
    hour, minute, second, *_ = (*map(int, text.split(":")), 0)
    today = datetime.fromtimestamp(around, zone).date()
    for days in range(8):
        day = today + timedelta(days)
        yield datetime.combine(day, time(hour, minute, second), zone).timestamp()


def _signed_seconds(offset: Any) -> float:
    if isinstance(offset, dict):
        return sum(float(amount) * as_seconds({unit: 1}) for unit, amount in offset.items())
    text = str(offset).strip()
    return (-1 if text.startswith("-") else 1) * as_seconds(text.lstrip("+-"))
