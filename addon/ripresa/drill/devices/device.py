"""What all simulated devices share: a port to the world, a record of deeds, and faults."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol


class Port(Protocol):
    """All that a device knows of MQTT and of time."""

    def publish(self, topic: str, payload: bytes, retain: bool) -> None: ...

    def call_later(self, delay_s: float, callback: Callable[[], None]) -> object: ...

    def now(self) -> float: ...


class Fault(StrEnum):
    """What can happen to one command. A query is never touched."""

    DROP_COMMAND = "drop_command"
    DROP_REPLY = "drop_reply"
    # Only at QoS 1, as with a real broker.
    DELIVER_TWICE = "deliver_twice"
    DELIVER_LATE = "deliver_late"
    # The device does not act. Where its protocol has a reply, that still looks well on the outside.
    INNER_FAILURE = "inner_failure"


@dataclass(frozen=True, slots=True)
class Deed:
    at: float
    what: str
    # "command", "timer", "hand" or "reboot".
    cause: str


class Device(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.deeds: list[Deed] = []
        # Each command as it arrived, whatever then became of it.
        self.commands: list[tuple[str, str]] = []
        self.on_deed: Callable[[Deed], None] = lambda _: None
        self.is_online = True
        self.late_by_s = 3.0
        self.is_silent_on_no_op = False
        self._faults: Counter[Fault] = Counter()
        self._is_mute = False
        self._cache: dict[str, bytes] = {}
        self._port: Port | None = None

    @property
    @abstractmethod
    def filters(self) -> list[str]:
        """The topics that it listens to."""

    @property
    @abstractmethod
    def availability(self) -> tuple[str, Any, Any]:
        """The topic, and the payloads for online and for offline (its will)."""

    def is_query(self, topic: str, text: str) -> bool:
        return False

    def answer(self, topic: str, text: str) -> None:
        self.announce()

    @abstractmethod
    def obey(self, topic: str, text: str, *, fails: bool) -> None: ...

    @abstractmethod
    def announce(self) -> None:
        """Publish what it publishes on connecting."""

    @property
    def port(self) -> Port:
        if self._port is None:
            raise RuntimeError(f"{self.name} is not attached")
        return self._port

    def attach(self, port: Port) -> None:
        self._port = port

    def receive(self, topic: str, payload: bytes, qos: int = 0) -> None:
        if not self.is_online:
            return
        text = payload.decode(errors="replace")
        if self.is_query(topic, text):
            self.answer(topic, text)
            return
        self.commands.append((topic, text))
        if self._suffers(Fault.DROP_COMMAND):
            return
        if self._suffers(Fault.DELIVER_LATE):
            self.port.call_later(self.late_by_s, lambda: self._carry_out(topic, text))
            return
        self._carry_out(topic, text)
        if qos and self._suffers(Fault.DELIVER_TWICE):
            self._carry_out(topic, text)

    def count(self, what: str) -> int:
        return sum(deed.what == what for deed in self.deeds)

    def inject(self, fault: Fault, times: int = 1) -> None:
        """Let the next commands suffer `fault`."""
        self._faults[fault] += times

    def heal(self) -> None:
        self._faults.clear()

    def come_online(self) -> None:
        self.is_online = True
        topic, online, _ = self.availability
        self.port.publish(topic, encode(online), True)
        self.announce()

    def go_offline(self) -> None:
        """It hears and says nothing more, but whatever is on stays on."""
        self.is_online = False
        topic, _, offline = self.availability
        self.port.publish(topic, encode(offline), True)

    def reboot(self, down_s: float = 1.0) -> None:
        self.go_offline()
        self.port.call_later(down_s, self.come_online)

    def replay_cache(self) -> None:
        """Repeat the last state that was reported, as live messages, as a bridge does."""
        for topic, payload in self._cache.items():
            self.port.publish(topic, payload, False)

    def _suffers(self, fault: Fault) -> bool:
        if self._faults[fault] <= 0:
            return False
        self._faults[fault] -= 1
        return True

    def _carry_out(self, topic: str, text: str) -> None:
        if not self.is_online:
            return
        self._is_mute = self._suffers(Fault.DROP_REPLY)
        try:
            self.obey(topic, text, fails=self._suffers(Fault.INNER_FAILURE))
        finally:
            self._is_mute = False

    def _did(self, what: str, cause: str = "command") -> None:
        self.deeds.append(Deed(self.port.now(), what, cause))
        self.on_deed(self.deeds[-1])

    def _say(self, topic: str, payload: Any, *, retain: bool = False) -> None:
        if self.is_online and not self._is_mute:
            self.port.publish(topic, encode(payload), retain)

    def _report(self, topic: str, payload: Any, *, retain: bool = False) -> None:
        """Say a state, which a replay may repeat."""
        self._cache[topic] = encode(payload)
        self._say(topic, payload, retain=retain)


class Switch(Device):
    """A device with one relay, and perhaps a timer that switches it off."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.is_on = False
        self.timer_ends_at: float | None = None
        # As a device whose timer counts in other units than it is told.
        self.timer_scale = 1.0

    @abstractmethod
    def report_state(self) -> None:
        """Publish what it publishes when its relay has moved."""

    def announce(self) -> None:
        self.report_state()

    def switch_by_hand(self, is_on: bool) -> None:
        self._switch(is_on, cause="hand")

    def reboot(self, down_s: float = 1.0, *, restores: bool | None = None) -> None:
        """It forgets its timer, and wakes as it was or as `restores` says."""
        super().reboot(down_s)
        self._switch(self.is_on if restores is None else restores, cause="reboot")

    def _switch(self, is_on: bool, for_s: float | None = None, cause: str = "command") -> None:
        is_change = is_on != self.is_on
        self.is_on = is_on
        self.timer_ends_at = None
        if for_s:
            ends_at = self.timer_ends_at = self.port.now() + for_s * self.timer_scale
            self.port.call_later(for_s * self.timer_scale, lambda: self._time_is_up(ends_at))
        if is_change:
            self._did("on" if is_on else "off", cause)
        if is_change or not self.is_silent_on_no_op:
            self.report_state()

    def _time_is_up(self, ends_at: float) -> None:
        if self.timer_ends_at == ends_at:
            self._switch(not self.is_on, cause="timer")


def encode(payload: Any) -> bytes:
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()


def as_mapping(text: str) -> dict[str, Any]:
    """Like firmware, a device ignores what it cannot parse."""
    try:
        parsed = json.loads(text)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
