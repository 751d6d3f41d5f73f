"""An MQTT client for tests. It has its own thread, so plain and async tests can both use it."""

import json
import socket
import uuid
from dataclasses import dataclass

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from rig.waiting import TIMEOUT_S, eventually, wait_until


@dataclass(frozen=True)
class Received:
    topic: str
    payload: bytes
    retained: bool
    qos: int
    properties: Properties | None

    @property
    def text(self):
        return self.payload.decode()

    @property
    def json(self):
        return json.loads(self.payload)


class Client:
    """Records what it subscribed to in `messages`. It reconnects and subscribes again by itself."""

    def __init__(self, host, port, *, login=None, certificate=None, protocol=paho.MQTTv5):
        self.messages = []
        self._filters = []
        self._granted = set()
        self._connections = 0
        self.paho = paho.Client(CallbackAPIVersion.VERSION2, protocol=protocol)
        if login:
            self.paho.username_pw_set(*login)
        if certificate:
            self.paho.tls_set(str(certificate))
        self.paho.reconnect_delay_set(0.05, 0.2)
        self.paho.on_socket_open = self._opened
        self.paho.on_connect = self._connected
        self.paho.on_subscribe = lambda _client, _data, mid, *_: self._granted.add(mid)
        self.paho.on_message = self._record
        self.paho.connect(host, port)
        self.paho.loop_start()
        self.wait_for_connection(1)

    def _opened(self, _client, _data, sock):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _connected(self, *_):
        for topic_filter in self._filters:
            self.paho.subscribe(topic_filter, qos=1)
        self._connections += 1

    def _record(self, _client, _data, message):
        self.messages.append(
            Received(
                message.topic, message.payload, message.retain, message.qos, message.properties
            )
        )

    def wait_for_connection(self, number):
        """Wait for this client's nth connection: the second follows one restart of the broker."""
        wait_until(lambda: self._connections >= number, "the test's client to connect")

    def subscribe(self, topic_filter):
        self._filters.append(topic_filter)
        _, mid = self.paho.subscribe(topic_filter, qos=1)
        wait_until(lambda: mid in self._granted, f"the subscription to {topic_filter}")

    def publish(self, topic, payload=b"", *, qos=1, retain=False, wait=True, **properties):
        """Send bytes, text, or anything else as JSON. Keywords are MQTT 5 properties."""
        if not isinstance(payload, bytes | str):
            payload = json.dumps(payload)
        packed = Properties(PacketTypes.PUBLISH) if properties else None
        for name, value in properties.items():
            setattr(packed, name, value)
        sent = self.paho.publish(topic, payload, qos, retain, packed)
        if wait:
            sent.wait_for_publish(TIMEOUT_S)
            assert sent.is_published(), f"The broker did not take the message on {topic}"

    def on(self, topic_filter, where=None):
        """The messages so far on those topics for which `where(message)` holds."""
        return [
            message
            for message in self.messages[:]
            if paho.topic_matches_sub(topic_filter, message.topic) and (not where or where(message))
        ]

    def wait_for(self, topic_filter, where=None, *, count=1):
        """The nth such message, whether it has come already or is still to come."""
        wait_until(lambda: len(self.on(topic_filter, where)) >= count, topic_filter)
        return self.on(topic_filter, where)[count - 1]

    async def expect(self, topic_filter, where=None, *, count=1):
        """`wait_for`, for a test whose event loop must keep turning."""
        await eventually(lambda: len(self.on(topic_filter, where)) >= count, topic_filter)
        return self.on(topic_filter, where)[count - 1]

    def catch_up(self):
        """Return once everything that the broker had for this client has been recorded."""
        topic = f"test/catch_up/{uuid.uuid4().hex}"
        self.subscribe(topic)
        self.publish(topic)
        self.messages.remove(self.wait_for(topic))

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()
