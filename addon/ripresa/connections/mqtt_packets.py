"""The properties of the MQTT packets that are on the hot path.

paho's `Properties` rebuilds its tables for every packet, which costs more than a step of a flow.
It also drops the connection over text that brokers allow, such as a byte order mark in a user
property; the broker would then redeliver that message at every reconnection, for ever.
"""

import math
from dataclasses import dataclass

from paho.mqtt.properties import Properties, VariableByteIntegers

from ripresa.connections.broker import Message

PROTOCOL_MAX_BYTES = 268_435_455

_PAYLOAD_FORMAT = 1
_MESSAGE_EXPIRY = 2
_RESPONSE_TOPIC = 8
_CORRELATION_DATA = 9
_SUBSCRIPTION_ID = 11
_TOPIC_ALIAS = 35
_USER_PROPERTY = 38
_FIXED_SIZES_BYTES = {_PAYLOAD_FORMAT: 1, _MESSAGE_EXPIRY: 4, _TOPIC_ALIAS: 2}


class Packed(Properties):
    """Properties that are bytes already. All that paho does with outgoing ones is `pack` them."""

    packed: bytes

    def __init__(self, body: bytes) -> None:
        vars(self)["packed"] = _encode_number(len(body)) + body

    def pack(self) -> bytes:
        return self.packed


def subscribe_properties(subscription_id: int) -> Packed:
    return Packed(bytes([_SUBSCRIPTION_ID]) + _encode_number(subscription_id))


def publish_properties(expiry_s: float | None, correlation_data: bytes | None) -> Packed | None:
    body = b""
    if expiry_s is not None:
        # Brokers read zero as "never expires".
        seconds = max(1, math.ceil(min(expiry_s, 0xFFFF_FFFF)))
        body += bytes([_MESSAGE_EXPIRY]) + seconds.to_bytes(4)
    if correlation_data is not None:
        if len(correlation_data) > 0xFFFF:
            raise ValueError("MQTT correlation data cannot be longer than 65,535 bytes.")
        body += bytes([_CORRELATION_DATA]) + len(correlation_data).to_bytes(2) + correlation_data
    return Packed(body) if body else None


def publish_size_bytes(topic: str, payload: bytes, properties: Packed | None) -> int:
    """An upper bound: it allows for the longest header and a packet ID."""
    return 9 + len(topic.encode()) + (len(properties.packed) if properties else 1) + len(payload)


@dataclass(slots=True)
class Delivery:
    message: Message
    # Which of our subscriptions this copy is for. Empty if the broker does not say.
    subscription_ids: list[int]


def decode_publish(header: int, body: bytes, *, has_properties: bool) -> Delivery:
    topic, at = _read_field(body, 0)
    message = Message(topic.decode(errors="replace"), b"", retained=bool(header & 1))
    delivery = Delivery(message, [])
    if header & 0b110:
        message.packet_id = int.from_bytes(body[at : at + 2])
        at += 2
    if has_properties:
        size_bytes, at = _read_number(body, at)
        _read_properties(body[at : at + size_bytes], delivery)
        at += size_bytes
    message.payload = body[at:]
    return delivery


def _read_properties(data: bytes, delivery: Delivery) -> None:
    at = 0
    while at < len(data):
        kind = data[at]
        at += 1
        if kind == _SUBSCRIPTION_ID:
            subscription_id, at = _read_number(data, at)
            delivery.subscription_ids.append(subscription_id)
        elif kind in _FIXED_SIZES_BYTES:
            at += _FIXED_SIZES_BYTES[kind]
        else:
            value, at = _read_field(data, at)
            if kind == _RESPONSE_TOPIC:
                delivery.message.response_topic = value.decode(errors="replace")
            elif kind == _CORRELATION_DATA:
                delivery.message.correlation_data = value
            elif kind == _USER_PROPERTY:
                _, at = _read_field(data, at)


def _read_field(data: bytes, at: int) -> tuple[bytes, int]:
    end = at + 2 + int.from_bytes(data[at : at + 2])
    return data[at + 2 : end], end


def _read_number(data: bytes, at: int) -> tuple[int, int]:
    number, size_bytes = VariableByteIntegers.decode(data[at : at + 4])  # type: ignore[no-untyped-call]
    return number, at + size_bytes


def _encode_number(number: int) -> bytes:
    return bytes(VariableByteIntegers.encode(number))  # type: ignore[no-untyped-call]
