"""Finds the simulated device of a profile that a write is meant for."""

import re
from collections.abc import Callable, Iterator

from ripresa.drill.devices import firmware, generic, homie, zigbee2mqtt, zwave
from ripresa.drill.devices.device import Device, as_mapping
from ripresa.drill.network import matches
from ripresa.drill.stand_ins.reports import Reports
from ripresa.engine.effect import Effect
from ripresa.language.values import Context

Maker = Callable[[], Device]

_BY_TOPIC: list[tuple[str, Callable[..., Device]]] = [
    (r"zigbee2mqtt/(.+)/set", zigbee2mqtt.ZigbeeSwitch),
    (r"zigbee2mqtt/(.+)/set", zigbee2mqtt.ZigbeeFeeder),
    (r"zigbee2mqtt/(.+)/set", zigbee2mqtt.ZigbeeThermostat),
    (r"zigbee2mqtt/(.+)/set", zigbee2mqtt.ZigbeeDoor),
    (r"cmnd/(.+)/(?:POWER|TimedPower)(\d+)", lambda name, n: firmware.Tasmota(name, int(n))),
    (r"(.+)/rpc", firmware.Shelly),
    (r"shellies/(.+)/relay/0/command", firmware.ShellyGen1),
    (r"(.+)/([^/]+/[^/]+)/command", firmware.Esphome),
    (r"wled/(.+)/api", firmware.Wled),
    (r"homie/(.+)/relay/power/set", homie.HomieSwitch),
    (r"valetudo/([^/]+)/.+/set", homie.Valetudo),
    (r"(.+)/ripresa/set", generic.HomeMade),
]


def _candidates(effect: Effect) -> Iterator[Maker]:
    request = effect.order.request
    for pattern, make in _BY_TOPIC:
        if found := re.fullmatch(pattern, request["topic"]):
            yield lambda: make(*found.groups())  # noqa: B023
    match as_mapping(request["payload"]):
        case {"args": [{"nodeId": int(node)}, *_]}:
            yield lambda: zwave.ZwaveSwitch(node)


def known_device(effect: Effect, context: Context) -> Device | None:
    """A new one that understands this write and confirms it."""
    if effect.order.request["confirm"]:
        for make in _candidates(effect):
            if _Bench(make(), effect, context).confirms():
                return make()
    return None


class _Bench:
    """Tries a write on a device that is on no network."""

    def __init__(self, device: Device, effect: Effect, context: Context) -> None:
        self._device, self._request = device, effect.order.request
        self._reports = Reports(effect, context)
        self._said: list[tuple[str, bytes]] = []
        device.attach(self)

    def publish(self, topic: str, payload: bytes, retain: bool) -> None:
        if any(matches(wanted, topic) for wanted in self._request["confirm"]["topics"]):
            self._said.append((topic, payload))

    def call_later(self, delay_s: float, callback: Callable[[], None]) -> None:
        pass

    def now(self) -> float:
        return 0

    def _tell(self, topic: str, payload: bytes) -> None:
        if any(matches(wanted, topic) for wanted in self._device.filters):
            self._device.receive(topic, payload)

    def _ask(self) -> None:
        if query := self._request["confirm"].get("query"):
            self._tell(query["topic"], self._reports.query("nonce"))

    def confirms(self) -> bool:
        self._device.announce()
        self._ask()
        readings = (self._reports.read(*said, None, "nonce") for said in reversed(self._said))
        before = next((reading.witness for reading in readings if reading), None)
        self._said.clear()
        self._tell(self._request["topic"], self._request["payload"].encode())
        self._ask()
        after = [self._reports.read(*said, before, "nonce") for said in self._said]
        return bool(self._device.commands) and any(one and one.landed for one in after)
