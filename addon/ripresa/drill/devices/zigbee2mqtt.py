"""Devices behind Zigbee2MQTT, with the bridge's cache merged into all that they say."""

from typing import Any

from ripresa.drill.devices.device import Device, Switch, as_mapping


class _Bridged(Device):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.topic = f"zigbee2mqtt/{name}"
        self.cached: dict[str, Any] = {"linkquality": 90}
        # A Tuya datapoint device answers no read of a standard cluster.
        self.answers_reads = True

    @property
    def filters(self) -> list[str]:
        return [f"{self.topic}/set"]

    @property
    def availability(self) -> tuple[str, Any, Any]:
        return f"{self.topic}/availability", {"state": "online"}, {"state": "offline"}

    def attributes(self) -> dict[str, Any]:
        """What a read of the device itself finds."""
        return {"zclVersion": 3}

    def is_query(self, topic: str, text: str) -> bool:
        return any(key.startswith("read") for key in as_mapping(text))

    def answer(self, topic: str, text: str) -> None:
        [(key, read)] = as_mapping(text).items()
        found = self.attributes()
        if self.answers_reads and all(name in found for name in read["attributes"]):
            result = {name: found[name] for name in read["attributes"]}
            endpoint = key.removeprefix("read")
            self._say(self.topic, self.cached | {read["state_property"] + endpoint: result})

    def announce(self) -> None:
        self.replay_cache()

    def replay_cache(self) -> None:
        self._say(self.topic, self.cached)

    def _update(self, **values: Any) -> None:
        self.cached |= values
        self._say(self.topic, self.cached)


class ZigbeeSwitch(_Bridged, Switch):
    def __init__(self, name: str = "valve", endpoint: str = "") -> None:
        super().__init__(name)
        self._suffix = f"_{endpoint}" if endpoint else ""
        self.cached[f"state{self._suffix}"] = "OFF"

    def attributes(self) -> dict[str, Any]:
        return {"onOff": int(self.is_on)}

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        command = as_mapping(text)
        key = f"state{self._suffix}"
        is_on = {"ON": True, "OFF": False, "TOGGLE": not self.is_on}.get(command.get(key, ""))
        if is_on is None:
            return
        if fails:
            # The radio acknowledged, so the bridge is optimistic.
            self._update(**{key: "ON" if is_on else "OFF"})
        else:
            self.cached |= {name: command[name] for name in ("brightness",) if name in command}
            self._switch(is_on, command.get(f"on_time{self._suffix}") if is_on else None)

    def report_state(self) -> None:
        # The bridge is not optimistic about a timed "on".
        if self.is_online and self.timer_ends_at is None:
            self._update(**{f"state{self._suffix}": "ON" if self.is_on else "OFF"})


class ZigbeeFeeder(_Bridged):
    """Its counter is only ever reported, never read."""

    def __init__(self, name: str = "feeder") -> None:
        super().__init__(name)
        self.cached |= {"portions_per_day": 0, "feeding_source": "remote"}

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        if as_mapping(text) != {"feed": "START"}:
            return
        self._update(feed="")
        if not fails:
            self._feed("remote", "command")

    def feed_by_hand(self) -> None:
        self._feed("manual", "hand")

    def _feed(self, source: str, cause: str) -> None:
        self._did("feed", cause)
        # A report that is lost on the air never reaches the cache either.
        if not self._is_mute:
            self._update(portions_per_day=self.count("feed"), feeding_source=source)


class ZigbeeThermostat(_Bridged):
    def __init__(self, name: str = "radiator") -> None:
        super().__init__(name)
        self.setpoint = 17.0

    def attributes(self) -> dict[str, Any]:
        return {"occupiedHeatingSetpoint": round(self.setpoint * 100)}

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        for key, value in as_mapping(text).items():
            if key.endswith("heating_setpoint"):
                if not fails:
                    self.setpoint = round(value * 2) / 2
                    self._did("setpoint")
                self._update(**{key: value})


class ZigbeeDoor(_Bridged):
    """A lock, or a cover."""

    def __init__(self, name: str = "door", state: str = "LOCK") -> None:
        super().__init__(name)
        self.state = self.cached["state"] = state

    def attributes(self) -> dict[str, Any]:
        return {"lockState": 1 if self.state == "LOCK" else 2}

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        state = as_mapping(text).get("state")
        if state in ("LOCK", "UNLOCK", "OPEN", "CLOSE") and not fails:
            self.state = state
            self._did(state.lower())
            self._update(state=state)
