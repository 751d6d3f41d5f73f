"""The real `Broker`: stays connected for as long as it runs, and never sends anything twice."""

import asyncio
import contextlib
import logging
import os
import ssl
from collections.abc import Awaitable, Callable
from pathlib import Path

from paho.mqtt.enums import MQTTProtocolVersion

from ripresa.connections.broker import Handler, Message
from ripresa.connections.mqtt_address import Address, parse_address
from ripresa.connections.mqtt_link import Link, Outgoing, RefusedError, Session
from ripresa.connections.mqtt_packets import (
    PROTOCOL_MAX_BYTES,
    Delivery,
    publish_properties,
    publish_size_bytes,
)
from ripresa.connections.mqtt_subscriptions import Subscriptions
from ripresa.language.errors import brief
from ripresa.language.topics import check_topic

logger = logging.getLogger(__name__)

_FIRST_RETRY_S = 0.1
_LONGEST_RETRY_S = 5.0
_CONNECT_TIMEOUT_S = 15.0
_SHORT_TIMEOUT_S = 3.0
_MARKER_RETRY_S = 1.0
_PROMPT_ANSWER_S = 0.5
_UNSUPPORTED_VERSION = 132
_LOGIN_REFUSED = {134, 135}
_BARE_MQTT_5_CONNECT = b"\x10\x0d\x00\x04MQTT\x05\x02\x00\x3c\x00\x00\x00"
_OLD_CONNACK_WRONG_VERSION = b"\x20\x02\x00\x01"


class MqttBroker:
    """Subscribe to the durable topics before `run`, or their backlog is acknowledged unread.

    `resolve_url` is asked before every attempt, since Supervisor's answer can change. With no
    `client_id` we are a guest: the broker keeps no session, and `<prefix>/status` is left alone.
    """

    def __init__(
        self,
        resolve_url: Callable[[], Awaitable[str]],
        prefix: str,
        client_id: str | None,
        *,
        ca_file: Path | None = None,
        keepalive_s: int = 30,
    ) -> None:
        check_topic(prefix)
        # Why we are not connected, in words for the user.
        self.problem: str | None = None
        self._resolve_url = resolve_url
        self._ca_file = ca_file
        self._keepalive_s = keepalive_s
        self._session = Session(client_id, f"{prefix}/status", b"offline") if client_id else None
        self._subscriptions = Subscriptions()
        self._listeners: list[Callable[[bool], None]] = []
        self._link: Link | None = None
        self._max_packet_bytes = PROTOCOL_MAX_BYTES
        self._marker_topic = f"{prefix}/marker"
        # What arrives before this payload comes back to us has waited in the broker.
        self._marker: bytes | None = None
        self._closing = False
        self._task: asyncio.Task[None] | None = None
        if self._session:
            self.subscribe(self._marker_topic, self._on_marker, durable=True)

    @property
    def connected(self) -> bool:
        return self._link is not None and self._link.is_open

    @property
    def unsent(self) -> int:
        return self._link.unsent if self._link else 0

    @property
    def protocol_version(self) -> int | None:
        """5, or 4 for MQTT 3.1.1."""
        return int(self._link.version) if self._link else None

    def on_link(self, listener: Callable[[bool], None]) -> None:
        self._listeners.append(listener)

    def subscribe(
        self, topic_filter: str, handler: Handler, *, durable: bool = False
    ) -> Callable[[], None]:
        return self._subscriptions.add(topic_filter, handler, durable=durable)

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
        check_topic(topic)
        properties = publish_properties(expiry_s, correlation_data)
        size_bytes = publish_size_bytes(topic, payload, properties)
        if size_bytes > self._max_packet_bytes:
            raise ValueError(
                f"A message of {size_bytes:,} bytes for {brief(topic)} is over the broker's "
                f"limit of {self._max_packet_bytes:,}."
            )
        if self._link is None or not self._link.is_open:
            return False
        outgoing = Outgoing(topic, payload, qos, retain, properties)
        if expiry_s is not None:
            outgoing.expires_at = asyncio.get_running_loop().time() + max(expiry_s, 1)
        self._link.publish(outgoing)
        return True

    async def run(self) -> None:
        """Returns only after `close`."""
        if self._closing:
            return
        self._task = asyncio.create_task(self._stay_connected())
        try:
            await self._task
        except asyncio.CancelledError:
            if not self._closing:
                raise

    async def close(self) -> None:
        self._closing = True
        if link := self._link:
            # The broker sends no will after a clean goodbye.
            if session := self._session:
                self.publish(session.will_topic, session.will_payload, qos=1, retain=True)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(link.close(), _SHORT_TIMEOUT_S)
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _stay_connected(self) -> None:
        loop = asyncio.get_running_loop()
        retry_s = _FIRST_RETRY_S
        while True:
            started_at = loop.time()
            problem = await self._attempt()
            if self._closing:
                return
            if problem != self.problem:
                logger.warning("%s Ripresa keeps trying.", problem)
            self.problem = problem
            # A connection that drops at once, as when two clients share an ID, earns no reset.
            if loop.time() - started_at > _LONGEST_RETRY_S:
                retry_s = _FIRST_RETRY_S
            await asyncio.sleep(retry_s)
            retry_s = min(retry_s * 2, _LONGEST_RETRY_S)

    async def _attempt(self) -> str:
        """Connect and serve. Returns why that failed or ended."""
        try:
            address = parse_address(await self._resolve_url())
        except Exception as error:
            return f"No MQTT broker to connect to: {str(error).rstrip('.')}."
        try:
            tls = ssl.create_default_context(cafile=self._ca_file) if address.tls else None
            cause = await self._serve(address, tls, MQTTProtocolVersion.MQTTv5)
            # Only when told so: 3.1.1 cannot expire a write or show that a command is retained.
            if isinstance(cause, RefusedError) and cause.code == _UNSUPPORTED_VERSION:
                cause = await self._serve(address, tls, MQTTProtocolVersion.MQTTv311)
        except Exception as error:
            cause = error
        return _explain(address, cause)

    async def _serve(
        self, address: Address, tls: ssl.SSLContext | None, version: MQTTProtocolVersion
    ) -> Exception:
        loop = asyncio.get_running_loop()
        link = Link(
            address,
            version,
            self._session,
            self._keepalive_s,
            on_open=self._on_open,
            on_delivery=self._on_delivery,
            on_denied=lambda topic: logger.error("The broker does not let us read %r", topic),
        )
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            await loop.create_connection(lambda: link, address.host, address.port, ssl=tls)
        try:
            await asyncio.wait([link.answered], timeout=_PROMPT_ANSWER_S)
            unanswered = version == MQTTProtocolVersion.MQTTv5 and not link.answered.done()
            if unanswered and await _refuses_mqtt_5(address, tls):
                return RefusedError("unsupported protocol version", _UNSUPPORTED_VERSION)
            return await asyncio.shield(link.ended)
        finally:
            link.abort(ConnectionError("we stopped"))
            if self._link is link:
                self._link = self._marker = None
                self._subscriptions.detach()
                self._announce(False)

    def _on_open(self, link: Link) -> None:
        self._link = link
        self._max_packet_bytes = link.max_packet_bytes
        self.problem = None
        version = "5" if link.version == MQTTProtocolVersion.MQTTv5 else "3.1.1"
        logger.info("Connected to the MQTT broker at %s (MQTT %s)", link.address, version)
        self._subscriptions.attach(link)
        if link.session_present:
            self._marker = os.urandom(8).hex().encode()
            self._send_marker(self._marker, _MARKER_RETRY_S)
        self._announce(True)

    def _send_marker(self, marker: bytes, retry_s: float) -> None:
        """Repeats until it is back, as a broker whose queue for us is full drops it."""
        if self._marker == marker:
            self.publish(self._marker_topic, marker, qos=1)
            asyncio.get_running_loop().call_later(retry_s, self._send_marker, marker, retry_s * 2)

    def _on_marker(self, message: Message) -> None:
        if message.payload == self._marker:
            self._marker = None
        if message.acknowledge:
            message.acknowledge()

    def _on_delivery(self, link: Link, delivery: Delivery) -> None:
        message = delivery.message
        # Live QoS 0 messages overtake a long queue, so the marker says nothing about them.
        if self._marker and (message.packet_id or not link.has_subscribed):
            message.backlog = True
        self._subscriptions.deliver(link, delivery)

    def _announce(self, connected: bool) -> None:
        for listener in list(self._listeners):
            try:
                listener(connected)
            except Exception:
                logger.exception("A change of the MQTT connection could not be handled")


async def _refuses_mqtt_5(address: Address, tls: ssl.SSLContext | None) -> bool:
    """Some older brokers misread our properties and go silent. They do refuse a bare CONNECT."""
    with contextlib.suppress(OSError, EOFError):
        async with asyncio.timeout(_SHORT_TIMEOUT_S):
            reader, writer = await asyncio.open_connection(address.host, address.port, ssl=tls)
            with contextlib.closing(writer):
                writer.write(_BARE_MQTT_5_CONNECT)
                return await reader.readexactly(4) == _OLD_CONNACK_WRONG_VERSION
    return False


def _explain(address: Address, cause: Exception) -> str:
    broker = f"The MQTT broker at {address}"
    if isinstance(cause, RefusedError) and cause.code in _LOGIN_REFUSED:
        if address.user is None:
            return f"{broker} needs a login. Set the broker to mqtt://user:password@{address}."
        return (
            f"{broker} refused the login of {address.user!r}. "
            "Check the user name and password in the broker setting."
        )
    if isinstance(cause, RefusedError):
        return f"{broker} refused the connection: {cause}."
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"{broker} has a certificate that is not trusted: {cause.verify_message.rstrip('.')}. "
            "For a private authority, set SSL_CERT_FILE to its certificate."
        )
    if isinstance(cause, ConnectionRefusedError):
        return f"{broker} is not running, or listens on another port."
    hint = " That port usually needs mqtts://." if address.port == 8883 and not address.tls else ""
    return f"{broker} is out of reach: {str(cause) or 'no answer'}.{hint}"
