"""Wi-Fi devices that speak MQTT themselves: Tasmota, Shelly, ESPHome and WLED."""

from typing import Any

from ripresa.drill.devices.device import Switch, as_mapping


class Tasmota(Switch):
    def __init__(self, name: str = "pump", relay: int | None = None) -> None:
        super().__init__(name)
        self._number = relay or 1
        # A device with one relay leaves its number out.
        self._key = f"POWER{relay or ''}"
        self.set_options: set[int] = set()
        self.state_text = ("OFF", "ON")
        self.knows_timed_power = True

    @property
    def filters(self) -> list[str]:
        return [f"cmnd/{self.name}/{word}{self._number}" for word in ("POWER", "TimedPower")]

    @property
    def availability(self) -> tuple[str, Any, Any]:
        return f"tele/{self.name}/LWT", "Online", "Offline"

    def is_query(self, topic: str, text: str) -> bool:
        return text in ("", "?")

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        positions = {"ON": True, "1": True, "OFF": False, "0": False}
        positions |= dict.fromkeys(("TOGGLE", "2"), not self.is_on)
        is_timed = "TimedPower" in topic
        if is_timed and not self.knows_timed_power:
            self._say(f"stat/{self.name}/RESULT", {"Command": "Unknown"})
        elif is_timed and text.isdecimal() and not fails:
            self._switch(True, int(text) / 1000)
        elif text.upper() in positions and not fails:
            self._switch(positions[text.upper()])
        else:
            # As under PowerLock: the usual answer, with the state unchanged.
            self.report_state()

    def report_state(self) -> None:
        key = f"POWER{self._number}" if 26 in self.set_options else self._key
        word = self.state_text[self.is_on]
        self._report(f"stat/{self.name}/{key if 4 in self.set_options else 'RESULT'}", {key: word})
        if 90 not in self.set_options:
            self._report(f"stat/{self.name}/{key}", word)


class Shelly(Switch):
    """Gen2 and later."""

    def __init__(self, name: str = "shellyplus1-boiler") -> None:
        super().__init__(name)

    @property
    def filters(self) -> list[str]:
        return [f"{self.name}/rpc"]

    @property
    def availability(self) -> tuple[str, Any, Any]:
        return f"{self.name}/online", "true", "false"

    def is_query(self, topic: str, text: str) -> bool:
        return as_mapping(text).get("method") == "Switch.GetStatus"

    def answer(self, topic: str, text: str) -> None:
        self._reply(as_mapping(text), {"id": 0, "output": self.is_on})

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        call, was_on = as_mapping(text), self.is_on
        params = call.get("params", {})
        is_on = not was_on if call.get("method") == "Switch.Toggle" else params.get("on")
        if fails or not isinstance(is_on, bool) or params.get("id") != 0:
            self._reply(call, None)
            return
        self._switch(is_on, params.get("toggle_after"))
        self._reply(call, {"was_on": was_on})

    def report_state(self) -> None:
        params = {"switch:0": {"id": 0, "output": self.is_on}}
        self._report(f"{self.name}/events/rpc", {"method": "NotifyStatus", "params": params})

    def _reply(self, call: dict[str, Any], result: dict[str, Any] | None) -> None:
        body: dict[str, Any] = {"result": result}
        if result is None or call["params"]["id"] != 0:
            body = {"error": {"code": -109, "message": "Precondition failed"}}
        if "src" in call:
            self._report(f"{call['src']}/rpc", {"id": call.get("id"), "src": self.name, **body})


class ShellyGen1(Switch):
    def __init__(self, name: str = "shelly1-porch") -> None:
        super().__init__(name)
        self._base = f"shellies/{name}"

    @property
    def filters(self) -> list[str]:
        return [f"{self._base}/relay/0/command", f"{self._base}/command"]

    @property
    def availability(self) -> tuple[str, Any, Any]:
        return f"{self._base}/online", "true", "false"

    def is_query(self, topic: str, text: str) -> bool:
        return topic == f"{self._base}/command"

    def answer(self, topic: str, text: str) -> None:
        if text == "update":
            self.report_state()

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        if fails:
            self._report(f"{self._base}/relay/0", "overpower")
        elif text in ("on", "off"):
            self._switch(text == "on")

    def report_state(self) -> None:
        self._report(f"{self._base}/relay/0", "on" if self.is_on else "off")


class Esphome(Switch):
    """One switch, valve, cover or lock, and a button."""

    def __init__(self, name: str = "garden", entity: str = "switch/pump") -> None:
        super().__init__(name)
        self.is_silent_on_no_op = True
        self._base = f"{name}/{entity}"
        moving = (("CLOSE", "OPEN"), ("closed", "open"))
        locking = (("LOCK", "UNLOCK"), ("LOCKED", "UNLOCKED"))
        self._commands, self._states = {"valve": moving, "cover": moving, "lock": locking}.get(
            entity.partition("/")[0], (("OFF", "ON"), ("OFF", "ON"))
        )

    @property
    def filters(self) -> list[str]:
        return [f"{self._base}/command", f"{self.name}/button/+/command"]

    @property
    def availability(self) -> tuple[str, Any, Any]:
        return f"{self.name}/status", "online", "offline"

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        if text == "PRESS" and not fails:
            self._did("press")
        elif text in self._commands and not fails:
            self._switch(text == self._commands[1])

    def report_state(self) -> None:
        self._report(f"{self._base}/state", self._states[self.is_on], retain=True)


class Wled(Switch):
    def __init__(self, name: str = "shelf") -> None:
        super().__init__(name)
        self.is_silent_on_no_op = True
        self.brightness = 128
        self.retains = False
        self._base = f"wled/{name}"

    @property
    def filters(self) -> list[str]:
        return [self._base, f"{self._base}/api"]

    @property
    def availability(self) -> tuple[str, Any, Any]:
        return f"{self._base}/status", "online", "offline"

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        if fails:
            return
        if topic == self._base:
            says_on = any(word in text for word in ("ON", "on", "true"))
            self._switch(says_on or ("t" in text.lower() and not self.is_on))
            return
        command = as_mapping(text)
        nightlight = command.get("nl", {})
        before, self.brightness = self.brightness, command.get("bri", self.brightness)
        self._switch(
            command.get("on", self.is_on), nightlight["dur"] * 60 if nightlight.get("on") else None
        )
        if self.brightness != before:
            self.report_state()

    def report_state(self) -> None:
        self._report(f"{self._base}/g", self.brightness if self.is_on else 0, retain=self.retains)
