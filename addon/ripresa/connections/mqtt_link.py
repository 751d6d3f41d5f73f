"""One connection to a broker: asyncio moves the bytes, paho speaks the protocol.

Each connection has a paho client of its own, which is thrown away with it. So paho has nothing to
resend after a reconnection, and an acknowledgement can only reach the connection that it is for.
"""

import asyncio
import contextlib
import io
import socket
import struct
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from ripresa.connections.mqtt_address import Address
from ripresa.connections.mqtt_packets import (
    PROTOCOL_MAX_BYTES,
    Delivery,
    Packed,
    decode_publish,
    subscribe_properties,
)

# Commands are acknowledged after their commit. This is more than the intake lets wait, or a flood
# would queue in the broker, unanswered and ahead of every approval.
RECEIVE_MAXIMUM = 16_384
_SEND_MAXIMUM = 1024
_SESSION_NEVER_EXPIRES = 0xFFFF_FFFF
_READ_BYTES = 64 * 1024
_TCP_QUICKACK: int | None = getattr(socket, "TCP_QUICKACK", None)


class RefusedError(Exception):
    def __init__(self, reason: str, code: int) -> None:
        super().__init__(reason)
        self.code = code


@dataclass(frozen=True, slots=True)
class Session:
    """What the broker keeps for us while we are away."""

    client_id: str
    will_topic: str
    will_payload: bytes


@dataclass(slots=True)
class Outgoing:
    topic: str
    payload: bytes
    qos: int
    retain: bool = False
    properties: Packed | None = None
    # In the event loop's time.
    expires_at: float = float("inf")


class _Pipe:
    """What paho takes for a socket. It turns many packets into one read or one write."""

    def __init__(self, flush: Callable[[], None]) -> None:
        self.incoming = io.BytesIO()
        self.outgoing = bytearray()
        self._flush = flush

    def recv(self, size_bytes: int) -> bytes:
        if data := self.incoming.read(size_bytes):
            return data
        raise BlockingIOError

    def send(self, data: bytes) -> int:
        if not self.outgoing:
            asyncio.get_running_loop().call_soon(self._flush)
        self.outgoing += data
        return len(data)

    def setblocking(self, _blocking: bool) -> None:
        """It never blocks."""

    def close(self) -> None:
        """The link closes the real socket."""


class _Client(paho.Client):
    """The only two places where we reach into paho, and why its minor version is pinned."""

    pipe: _Pipe
    deliveries: list[Delivery]

    def _create_socket(self) -> Any:
        return self.pipe

    def _handle_publish(self) -> MQTTErrorCode:
        header, body = self._in_packet["command"], bytes(self._in_packet["packet"])
        has_properties = self.protocol == paho.MQTTv5
        self.deliveries.append(decode_publish(header, body, has_properties=has_properties))
        return MQTTErrorCode.MQTT_ERR_SUCCESS


class Link(asyncio.BufferedProtocol):
    """The callbacks run outside paho, and in the order of the packets that cause them."""

    def __init__(
        self,
        address: Address,
        version: MQTTProtocolVersion,
        session: Session | None,
        keepalive_s: int,
        *,
        on_open: Callable[["Link"], None],
        on_delivery: Callable[["Link", Delivery], None],
        on_denied: Callable[[str], None],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self.version = version
        self.is_open = False
        self.session_present = False
        self.has_subscribed = False
        self.has_subscription_ids = False
        self.max_packet_bytes = PROTOCOL_MAX_BYTES
        self.answered: asyncio.Future[None] = self._loop.create_future()
        # Its result says why the connection ended.
        self.ended: asyncio.Future[Exception] = self._loop.create_future()
        self._cause: Exception | None = None
        self.address = address
        self._session = session
        self._keepalive_s = keepalive_s
        self._on_open = on_open
        self._on_delivery = on_delivery
        self._on_denied = on_denied
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._pipe = _Pipe(self._flush)
        self._send_maximum = _SEND_MAXIMUM
        self._in_flight: deque[paho.MQTTMessageInfo] = deque()
        self._waiting: deque[Outgoing] = deque()
        self._subscribing: dict[int | None, str] = {}
        self._client = self._make_client()

    @property
    def unsent(self) -> int:
        return len(self._waiting)

    def _make_client(self) -> _Client:
        session = self._session
        client = _Client(
            CallbackAPIVersion.VERSION2,
            client_id=session.client_id if session else "",
            clean_session=None if self.version == paho.MQTTv5 else session is None,
            protocol=self.version,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.pipe = self._pipe
        client.deliveries = []
        # We keep the window: paho would let a QoS 0 message overtake those that wait for it.
        client.max_inflight_messages = 0
        client.on_connect = self._on_connack
        client.on_subscribe = self._on_suback
        client.on_disconnect = self._on_disconnect
        if self.address.user:
            client.username_pw_set(self.address.user, self.address.password)
        if session:
            client.will_set(session.will_topic, session.will_payload, qos=1, retain=True)
        return client

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # asyncio has set TCP_NODELAY on it.
        self._socket: socket.socket = transport.get_extra_info("socket")
        options: dict[str, Any] = {}
        if self.version == paho.MQTTv5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.ReceiveMaximum = RECEIVE_MAXIMUM
            if self._session:
                properties.SessionExpiryInterval = _SESSION_NEVER_EXPIRES
            options = {"clean_start": self._session is None, "properties": properties}
        self._timer = self._loop.call_later(self._keepalive_s / 4, self._keep_alive)
        self._client.connect(self.address.host, self.address.port, self._keepalive_s, **options)

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        self._timer.cancel()
        self.ended.set_result(self._cause or exc or ConnectionError("it closed the connection"))

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        if _TCP_QUICKACK is not None:
            # The official broker holds its next packet back until this one is acknowledged,
            # which Linux would delay by 40 ms. The option lasts only until the next read.
            self._socket.setsockopt(socket.IPPROTO_TCP, _TCP_QUICKACK, 1)
        client = self._client
        self._pipe.incoming = incoming = io.BytesIO(self._buffer[:nbytes])
        while incoming.tell() < nbytes and client.socket() is not None:
            client.loop_read()
            if not self.is_open and client.is_connected() and not self._cause:
                self.is_open = True
                self._on_open(self)
            deliveries, client.deliveries = client.deliveries, []
            for delivery in deliveries:
                self._on_delivery(self, delivery)
        self._send_waiting()

    def _flush(self) -> None:
        data, self._pipe.outgoing = self._pipe.outgoing, bytearray()
        if data and not self._transport.is_closing():
            self._transport.write(data)

    def _keep_alive(self) -> None:
        self._timer = self._loop.call_later((self._client.keepalive or 60) / 4, self._keep_alive)
        self._client.loop_misc()

    def _on_connack(
        self, _client: Any, _data: Any, flags: paho.ConnectFlags, reason: ReasonCode, limits: Any
    ) -> None:
        self.answered.set_result(None)
        if reason.is_failure:
            self.abort(RefusedError(str(reason).lower(), reason.value))
            return
        self.session_present = flags.session_present
        self.max_packet_bytes = getattr(limits, "MaximumPacketSize", PROTOCOL_MAX_BYTES)
        self._send_maximum = min(_SEND_MAXIMUM, getattr(limits, "ReceiveMaximum", _SEND_MAXIMUM))
        self.has_subscription_ids = self.version == paho.MQTTv5 and bool(
            getattr(limits, "SubscriptionIdentifierAvailable", True)
        )

    def _on_suback(
        self, _client: Any, _data: Any, packet_id: int, reasons: list[ReasonCode], _properties: Any
    ) -> None:
        self.has_subscribed = True
        topic_filter = self._subscribing.pop(packet_id)
        if reasons[0].is_failure:
            self._on_denied(topic_filter)

    def _on_disconnect(
        self, _client: Any, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any
    ) -> None:
        if not self._cause:
            self.abort(ConnectionError(str(reason).lower()))

    def subscribe(self, topic_filter: str, subscription_id: int, *, durable: bool) -> None:
        # Not QoS 2: it loses a message that was unacknowledged when we crashed.
        qos = int(durable)
        if self.version == paho.MQTTv5:
            # A retained command must show as one even when it is live. On other topics the flag
            # has to mean "old", because devices retain their live reports.
            options = SubscribeOptions(qos, retainAsPublished=durable)
            properties = subscribe_properties(subscription_id)
            _, packet_id = self._client.subscribe(
                topic_filter,
                options=options,
                properties=properties if self.has_subscription_ids else None,
            )
        else:
            _, packet_id = self._client.subscribe(topic_filter, qos)
        self._subscribing[packet_id] = topic_filter

    def unsubscribe(self, topic_filter: str) -> None:
        self._client.unsubscribe(topic_filter)

    def acknowledge(self, packet_id: int) -> None:
        if self.is_open:
            self._client.ack(packet_id, 1)

    def publish(self, outgoing: Outgoing) -> None:
        self._waiting.append(outgoing)
        self._send_waiting()
        if outgoing.expires_at != float("inf"):
            # A run waits for this one. The device can be at work while we publish state.
            self._flush()

    def _send_waiting(self) -> None:
        """Send in order, within the broker's limit on unacknowledged messages."""
        in_flight, waiting = self._in_flight, self._waiting
        while in_flight and in_flight[0].is_published():
            in_flight.popleft()
        while waiting and self.is_open:
            if waiting[0].qos and len(in_flight) >= self._send_maximum:
                return
            outgoing = waiting.popleft()
            if outgoing.expires_at < self._loop.time():
                continue
            sent = self._client.publish(
                outgoing.topic, outgoing.payload, outgoing.qos, outgoing.retain, outgoing.properties
            )
            if outgoing.qos:
                in_flight.append(sent)

    async def close(self) -> None:
        """Send what is left and say goodbye. The broker closes once it has read it all."""
        while self.is_open and (self._waiting or self._in_flight):
            await asyncio.sleep(0.005)
        if self.is_open:
            self.is_open = False
            self._cause = ConnectionError("we closed the connection")
            self._client.disconnect()
        await asyncio.shield(self.ended)

    def abort(self, cause: Exception) -> None:
        self.is_open = False
        self._cause = self._cause or cause
        # Reset, or the kernel goes on delivering writes that the engine has given up on.
        with contextlib.suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._transport.abort()
