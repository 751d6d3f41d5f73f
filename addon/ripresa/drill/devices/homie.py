"""Devices that follow the Homie convention."""

from typing import Any

from ripresa.drill.devices.device import Device, Switch, as_mapping


class HomieSwitch(Switch):
    """A boolean `relay/power`, and a momentary `bell/ring`."""

    def __init__(self, name: str = "porch", prefix: str = "homie") -> None:
        super().__init__(name)
        self._base = f"{prefix}/{name}"

    @property
    def filters(self) -> list[str]:
        return [f"{self._base}/relay/power/set", f"{self._base}/bell/ring/set"]

    @property
    def availability(self) -> tuple[str, Any, Any]:
        return f"{self._base}/$state", "ready", "lost"

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        if fails or text not in ("true", "false"):
            return
        if "/bell/" in topic:
            self._did("ring")
        else:
            self._switch(text == "true")

    def report_state(self) -> None:
        self._report(f"{self._base}/relay/power", self.is_on, retain=True)


class Valetudo(Device):
    def __init__(self, name: str = "robot") -> None:
        super().__init__(name)
        self.status = "docked"
        self.rooms: list[str] = []
        self._base = f"valetudo/{name}"
        self._last_echo: dict[str, str] = {}

    @property
    def filters(self) -> list[str]:
        return [
            f"{self._base}/BasicControlCapability/operation/set",
            f"{self._base}/MapSegmentationCapability/clean/set",
        ]

    @property
    def availability(self) -> tuple[str, Any, Any]:
        return f"{self._base}/$state", "ready", "lost"

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        rooms = as_mapping(text).get("segment_ids", [])
        statuses = {"START": "cleaning", "STOP": "idle", "PAUSE": "paused", "HOME": "returning"}
        status = "cleaning" if rooms else statuses.get(text)
        # Its errors are only logged.
        if fails or status is None:
            return
        if status == "cleaning":
            self.rooms = rooms
            self._did("clean")
        if self._last_echo.get(topic) != text:
            self._last_echo[topic] = text
            self._say(topic.removesuffix("/set"), text)
        if self.status != "docked" or status == "cleaning":
            self.become(status)

    def become(self, status: str) -> None:
        if status != self.status:
            self.status = status
            self.announce()

    def announce(self) -> None:
        self._report(f"{self._base}/StatusStateAttribute/status", self.status, retain=True)
