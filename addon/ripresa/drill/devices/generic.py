"""Devices for the generic write, and one that speaks the `ripresa` protocol."""

from collections import deque
from typing import Any

from ripresa.drill.devices.device import Device, Switch, as_mapping


class _SetAndGet(Device):
    """Takes commands on `set`, reports when asked on `get`, and has its will on `status`."""

    # What stands between its name and `set` or `get`.
    infix = ""

    @property
    def filters(self) -> list[str]:
        return [f"{self.name}/{self.infix}set", f"{self.name}/{self.infix}get"]

    @property
    def availability(self) -> tuple[str, Any, Any]:
        return f"{self.name}/status", "online", "offline"

    def is_query(self, topic: str, text: str) -> bool:
        return topic.endswith("/get")


class Feeder(_SetAndGet):
    """Feeds at every command, and keeps the last ID and a count over its reboots.

    <name>/set    {"feed": 2, "id": "..."}
    <name>/get    anything
    <name>/state  {"last_id": "...", "feeds": 1, "portions": 2}
    """

    def __init__(self, name: str = "home/feeder") -> None:
        super().__init__(name)
        self.last_id: Any = None
        self.portions = 0

    @property
    def feeds(self) -> int:
        return self.count("feed")

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        command = as_mapping(text)
        portions = str(command.get("feed"))
        if portions.isdecimal() and not fails:
            self.last_id = command.get("id")
            self.portions += int(portions)
            self._did("feed")
        self.announce()

    def feed_by_hand(self) -> None:
        self.portions += 1
        self._did("feed", "hand")
        self.announce()

    def announce(self) -> None:
        state = {"last_id": self.last_id, "feeds": self.feeds, "portions": self.portions}
        self._report(f"{self.name}/state", state)


class Relay(_SetAndGet, Switch):
    """A plain relay or valve.

    <name>/set    ON, OFF or TOGGLE, or {"state": "ON", "duration": 600}
    <name>/get    anything
    <name>/state  ON or OFF, retained
    """

    def __init__(self, name: str = "home/valve") -> None:
        super().__init__(name)

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        command = as_mapping(text) or {"state": text}
        positions = {"ON": True, "OFF": False, "TOGGLE": not self.is_on}
        is_on = positions.get(str(command.get("state")).upper())
        if is_on is None or fails:
            self.report_state()
        else:
            self._switch(is_on, command.get("duration") if is_on else None)

    def report_state(self) -> None:
        self._report(f"{self.name}/state", "ON" if self.is_on else "OFF", retain=True)


class HomeMade(_SetAndGet, Switch):
    """A `valve` to set and a `feed` to do, which ignores an ID that it has acted on."""

    infix = "ripresa/"

    def __init__(self, name: str = "shed") -> None:
        super().__init__(name)
        self._done: deque[str] = deque(maxlen=16)

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        command = as_mapping(text)
        is_on = command.get("set", {}).get("valve")
        if command.get("id") in self._done:
            self.report_state()
        elif isinstance(is_on, bool) and not fails:
            self._switch(is_on, command.get("for_s") if is_on else None)
        elif "feed" in command.get("do", {}) and not fails:
            self._done.append(command["id"])
            self._did("feed")
            self.report_state()
        else:
            self._say(f"{self.name}/ripresa/state", self._state() | {"refused": command.get("id")})

    def report_state(self) -> None:
        self._report(f"{self.name}/ripresa/state", self._state())

    def _state(self) -> dict[str, Any]:
        return {"state": {"valve": self.is_on}, "done": list(self._done)}
