"""A broker in memory, with what the engine relies on: retained messages, sessions, redelivery."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

from paho.mqtt.client import topic_matches_sub

from ripresa.connections.broker import Handler, Message
from ripresa.drill.devices.device import Device

LATENCY_S = 0.001

matches = lru_cache(maxsize=65536)(topic_matches_sub)


@dataclass(frozen=True, slots=True)
class Published:
    at: float
    topic: str
    payload: bytes
    retained: bool
    by_engine: bool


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
        self.retained: dict[str, bytes] = {}
        self.session = Session()
        self.log: list[Published] = []
        self.devices: list[Device] = []
        self.engine: EnginePort | None = None

    def add(self, device: Device) -> None:
        self.devices.append(device)
        device.attach(_DevicePort(self))
        device.come_online()

    def publish(
        self,
        topic: str,
        payload: bytes,
        *,
        qos: int = 0,
        retain: bool = False,
        by_engine: bool = False,
    ) -> None:
        if not self.is_up:
            return
        self.log.append(Published(self.loop.time(), topic, payload, retain, by_engine))
        if retain and payload:
            self.retained[topic] = payload
        elif retain:
            self.retained.pop(topic, None)
        for device in self.devices:
            if any(matches(wanted, topic) for wanted in device.filters):
                self.loop.call_later(LATENCY_S, device.receive, topic, payload, qos)
        message, session = Message(topic, payload, retained=retain), self.session
        if qos and any(matches(wanted, topic) for wanted in session.filters):
            message.packet_id = session.last_packet_id = session.last_packet_id % 65535 + 1
            session.unacknowledged[message.packet_id] = message
        if self.engine:
            self.engine.receive(message)

    def go_down(self) -> None:
        self.is_up = False
        if self.engine:
            self.engine.set_connected(False)

    def come_up(self) -> None:
        self.is_up = True
        if self.engine:
            self.engine.set_connected(True)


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
    handler: Handler
    durable: bool


class EnginePort:
    """The `Broker` of one life of the engine."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._subscriptions: list[_Subscription] = []
        self._listeners: list[Callable[[bool], None]] = []
        # Changes with every connection, so that nothing crosses from one to the next.
        self._connection: object | None = None

    @property
    def connected(self) -> bool:
        return self._connection is not None

    def on_link(self, listener: Callable[[bool], None]) -> None:
        self._listeners.append(listener)

    def subscribe(
        self, topic_filter: str, handler: Handler, *, durable: bool = False
    ) -> Callable[[], None]:
        subscription = _Subscription(topic_filter, handler, durable)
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
        if self.connected:
            self._network.publish(topic, payload, qos=qos, retain=retain, by_engine=True)
        return self.connected

    def connect(self) -> None:
        self._network.engine = self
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
        if subscription.durable:
            self._network.session.filters.add(subscription.topic_filter)
        for topic, payload in self._network.retained.items():
            if matches(subscription.topic_filter, topic):
                self._send(subscription, Message(topic, payload, retained=True))

    def receive(self, message: Message) -> None:
        for subscription in self._subscriptions:
            if matches(subscription.topic_filter, message.topic):
                # Only commands are subscribed to with Retain As Published.
                retained = message.retained and subscription.durable
                self._send(subscription, replace(message, retained=retained))

    def _send(self, subscription: _Subscription, message: Message) -> None:
        if self._connection:
            # Not by a timer: those that are due together may run in any order.
            self._network.loop.call_soon(self._deliver, self._connection, subscription, message)

    def _deliver(self, connection: object, subscription: _Subscription, message: Message) -> None:
        if connection is self._connection and subscription in self._subscriptions:
            if subscription.durable:
                message.acknowledge = partial(self._acknowledge, connection, message.packet_id)
            subscription.handler(message)

    def _acknowledge(self, connection: object, packet_id: int) -> None:
        if connection is self._connection:
            self._network.session.unacknowledged.pop(packet_id, None)
