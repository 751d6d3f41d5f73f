"""A broker in memory: retained messages, a session with redelivery, expiry, loss and rollback."""

import asyncio
import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import NamedTuple

from ripresa.connections.broker import Handler, Message
from ripresa.drill.boundaries import Boundary, Passing
from ripresa.drill.devices.device import Device

LATENCY_S = 0.001


@lru_cache(maxsize=4096)
def _matcher(topic_filter: str) -> Callable[[str], object]:
    pattern = re.escape(topic_filter).replace(r"\+", "[^/]*").replace(r"/\#", "(/.*)?")
    return re.compile(pattern.replace(r"\#", ".*"), re.DOTALL).fullmatch


def matches(topic_filter: str, topic: str) -> bool:
    return bool(_matcher(topic_filter)(topic))


class Published(NamedTuple):
    at: float
    topic: str
    payload: bytes
    retained: bool = False
    # The epoch of the engine that sent it. Zero for anyone else.
    by_engine: int = 0
    qos: int = 0
    correlation_data: bytes | None = None


@dataclass
class Session:
    """What the broker keeps for the engine while it is away."""

    filters: set[str] = field(default_factory=set)
    unacknowledged: dict[int, Message] = field(default_factory=dict)
    last_packet_id: int = 0


class Network:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.is_up = True
        # The engine's connection carries nothing either way, and the engine does not know yet.
        self.is_stalled = False
        self.retained: dict[str, bytes] = {}
        self.session = Session()
        self.log: list[Published] = []
        self.listeners: list[Callable[[Published], None]] = []
        self.devices: list[Device] = []
        self.engine: EnginePort | None = None
        # How long each copy of a message takes to a device. With no copy, it is lost.
        self.delays_s: Callable[[Published], Sequence[float]] = lambda _: (LATENCY_S,)
        self._routes: list[tuple[Callable[[str], object], Device]] = []
        self._audiences: dict[str, list[Device]] = {}
        self._saved: tuple[dict[str, bytes], Session] = ({}, Session())

    def add(self, device: Device) -> None:
        self.devices.append(device)
        self._routes += [(_matcher(wanted), device) for wanted in device.filters]
        self._audiences.clear()
        device.attach(_DevicePort(self))
        device.come_online()

    def listening_to(self, topic: str) -> list[Device]:
        if topic not in self._audiences:
            found = (device for wants, device in self._routes if wants(topic))
            self._audiences[topic] = list(dict.fromkeys(found))
        return self._audiences[topic]

    def publish(
        self,
        topic: str,
        payload: bytes,
        *,
        qos: int = 0,
        retain: bool = False,
        by_engine: int = 0,
        expiry_s: float | None = None,
        correlation_data: bytes | None = None,
    ) -> None:
        if not self.is_up:
            return
        sent = Published(self.loop.time(), topic, payload, retain, by_engine, qos, correlation_data)
        self.log.append(sent)
        if retain and payload:
            self.retained[topic] = payload
        elif retain:
            self.retained.pop(topic, None)
        for listener in self.listeners:
            listener(sent)
        for device in self.listening_to(topic):
            for delay_s in self.delays_s(sent):
                if expiry_s is None or delay_s <= expiry_s:
                    self.loop.call_later(delay_s, device.receive, topic, payload, qos)
        message, session = Message(topic, payload, retain), self.session
        message.correlation_data = correlation_data
        if qos and any(matches(wanted, topic) for wanted in session.filters):
            message.packet_id = session.last_packet_id = session.last_packet_id % 65535 + 1
            session.unacknowledged[message.packet_id] = message
        if self.engine and not self.is_stalled:
            self.engine.receive(message)

    def go_down(self) -> None:
        self.is_up = False
        if self.engine:
            self.engine.set_connected(False)

    def come_up(self) -> None:
        self.is_up = True
        if self.engine:
            self.engine.set_connected(True)

    def reconnect(self) -> None:
        """The engine's connection breaks and is made anew, which ends a stall."""
        self.is_stalled = False
        if engine := self.engine:
            engine.set_connected(False)
            engine.set_connected(self.is_up)

    def save(self) -> None:
        self._saved = (dict(self.retained), deepcopy(self.session))

    def lose_power(self) -> None:
        """It goes down, and will come up with what it last saved."""
        self.go_down()
        self.retained, self.session = dict(self._saved[0]), deepcopy(self._saved[1])


class _DevicePort:
    def __init__(self, network: Network) -> None:
        self._network = network

    def publish(self, topic: str, payload: bytes, retain: bool) -> None:
        self._network.publish(topic, payload, retain=retain)

    def call_later(self, delay_s: float, callback: Callable[[], None]) -> object:
        return self._network.loop.call_later(delay_s, callback)

    def now(self) -> float:
        return self._network.loop.time()


@dataclass(eq=False)
class _Subscription:
    topic_filter: str
    wants: Callable[[str], object]
    handler: Handler
    durable: bool


class EnginePort:
    """The `Broker` of one life of the engine."""

    def __init__(self, network: Network, epoch: int, passing: Passing) -> None:
        self._network = network
        self._epoch = epoch
        self._passing = passing
        self._subscriptions: list[_Subscription] = []
        self._listeners: list[Callable[[bool], None]] = []
        # Changes with every connection, so that nothing crosses from one to the next.
        self._connection: object | None = None

    @property
    def unsent(self) -> int:
        return 0

    @property
    def connected(self) -> bool:
        return self._connection is not None

    def on_link(self, listener: Callable[[bool], None]) -> None:
        self._listeners.append(listener)

    def subscribe(
        self, topic_filter: str, handler: Handler, *, durable: bool = False
    ) -> Callable[[], None]:
        subscription = _Subscription(topic_filter, _matcher(topic_filter), handler, durable)
        self._subscriptions.append(subscription)
        if self.connected:
            self._open(subscription)

        def cancel() -> None:
            if subscription in self._subscriptions:
                self._subscriptions.remove(subscription)

        return cancel

    def publish(
        self,
        topic: str,
        payload: bytes,
        *,
        qos: int = 0,
        retain: bool = False,
        expiry_s: float | None = None,
        correlation_data: bytes | None = None,
    ) -> bool:
        if self._connection is None:
            return False
        if not self._network.is_stalled:
            self._network.publish(
                topic,
                payload,
                qos=qos,
                retain=retain,
                by_engine=self._epoch,
                expiry_s=expiry_s,
                correlation_data=correlation_data,
            )
        self._passing(Boundary.PUBLISHED, topic)
        return True

    def connect(self) -> None:
        self._network.engine = self
        self._network.is_stalled = False
        self.set_connected(self._network.is_up)

    def die(self) -> None:
        """Without a word to the listeners, which died too."""
        self._connection = self._network.engine = None

    def set_connected(self, connected: bool) -> None:
        if connected == self.connected:
            return
        self._connection = object() if connected else None
        if connected:
            for message in self._network.session.unacknowledged.values():
                self.receive(replace(message, backlog=True))
            for subscription in self._subscriptions:
                self._open(subscription)
        for listener in list(self._listeners):
            listener(connected)

    def _open(self, subscription: _Subscription) -> None:
        network = self._network
        if network.is_stalled:
            return
        if subscription.durable:
            network.session.filters.add(subscription.topic_filter)
        for topic in filter(subscription.wants, network.retained):
            self._send(subscription, Message(topic, network.retained[topic], retained=True))

    def receive(self, message: Message) -> None:
        for subscription in self._subscriptions:
            if subscription.wants(message.topic):
                # Only commands are subscribed to with Retain As Published.
                retained = message.retained and subscription.durable
                self._send(subscription, replace(message, retained=retained))

    def _send(self, subscription: _Subscription, message: Message) -> None:
        if self._connection:
            self._network.loop.call_soon(self._deliver, self._connection, subscription, message)

    def _deliver(self, connection: object, subscription: _Subscription, message: Message) -> None:
        if connection is self._connection and subscription in self._subscriptions:
            if subscription.durable:
                message.acknowledge = partial(self._acknowledge, connection, message)
            subscription.handler(message)

    def _acknowledge(self, connection: object, message: Message) -> None:
        if connection is self._connection and not self._network.is_stalled:
            self._network.session.unacknowledged.pop(message.packet_id, None)
            self._passing(Boundary.ACKNOWLEDGED, message.topic)
