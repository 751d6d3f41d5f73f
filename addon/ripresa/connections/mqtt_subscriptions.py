"""Which handler gets which message: one subscription at the broker for each topic filter."""

import asyncio
import logging
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from paho.mqtt.matcher import MQTTMatcher

from ripresa.connections.broker import Handler, Message
from ripresa.connections.mqtt_link import Link
from ripresa.connections.mqtt_packets import Delivery
from ripresa.language.topics import check_topic, has_wildcard

logger = logging.getLogger(__name__)

# A flow often writes to one device several times in a row.
LINGER_S = 5.0
# A broker sends the copies of one message together; this allows for a slow sync in between.
_COPY_WINDOW_S = 1.0


def _subscription_id(topic_filter: str) -> int:
    """Derived from the filter, since the stored session outlives this process."""
    return zlib.crc32(topic_filter.encode()) % 0xFFF_FFFF + 1


@dataclass(slots=True, eq=False)
class _Listener:
    handler: Handler
    durable: bool
    # Topics whose retained message would be no news to it on this connection.
    known: set[str] = field(default_factory=set)


@dataclass(slots=True)
class _Subscription:
    topic_filter: str
    id: int
    is_exact: bool
    durable: bool = False
    listeners: dict[_Listener, None] = field(default_factory=dict)
    last: Message | None = None
    linger: asyncio.TimerHandle | None = None


class _Receipt:
    """Acknowledges a message, and its copies, when every durable handler has done so."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._packet_ids: list[int] = []
        self._holders: set[object] = set()

    def hold(self) -> Callable[[], None]:
        holder = object()
        self._holders.add(holder)
        return partial(self._release, holder)

    def cover(self, packet_id: int) -> None:
        if packet_id:
            self._packet_ids.append(packet_id)
        self._release(None)

    def _release(self, holder: object) -> None:
        self._holders.discard(holder)
        while self._packet_ids and not self._holders:
            self._link.acknowledge(self._packet_ids.pop(0))


@dataclass(slots=True)
class _Original:
    """The last message, from a broker that may send an unmarked copy for each matching filter."""

    message: Message
    receipt: _Receipt
    copies_left: int
    until: float

    def has_copy(self, message: Message, now: float) -> bool:
        first = self.message
        same = (message.topic, message.payload, message.retained)
        return (
            self.copies_left > 0
            and now < self.until
            and same == (first.topic, first.payload, first.retained)
        )


class Subscriptions:
    def __init__(self) -> None:
        self._by_filter: dict[str, _Subscription] = {}
        self._tree = MQTTMatcher()  # type: ignore[no-untyped-call]
        self._link: Link | None = None
        self._original: _Original | None = None

    def attach(self, link: Link) -> None:
        """Subscribe to everything again: the broker may have lost the session."""
        self._link = link
        for subscription in self._by_filter.values():
            self._request(subscription)

    def detach(self) -> None:
        self._link = self._original = None
        for subscription in self._by_filter.values():
            subscription.last = None
            for listener in subscription.listeners:
                listener.known.clear()

    def add(self, topic_filter: str, handler: Handler, *, durable: bool) -> Callable[[], None]:
        subscription = self._by_filter.get(topic_filter)
        listener = _Listener(handler, durable)
        if subscription is None:
            check_topic(topic_filter, is_filter=True)
            subscription = _Subscription(
                topic_filter,
                _subscription_id(topic_filter),
                not has_wildcard(topic_filter),
                durable,
            )
            self._by_filter[topic_filter] = self._tree[topic_filter] = subscription
            self._request(subscription)
        elif subscription.is_exact and not durable:
            asyncio.get_running_loop().call_soon(self._offer_last, subscription, listener)
        else:
            subscription.durable |= durable
            self._request(subscription)
        if subscription.linger:
            subscription.linger.cancel()
            subscription.linger = None
        subscription.listeners[listener] = None
        return partial(self._remove, subscription, listener)

    def _request(self, subscription: _Subscription) -> None:
        if self._link:
            self._link.subscribe(
                subscription.topic_filter, subscription.id, durable=subscription.durable
            )

    def _offer_last(self, subscription: _Subscription, listener: _Listener) -> None:
        if subscription.last and listener in subscription.listeners:
            old = replace(subscription.last, retained=True, packet_id=0)
            self._tell(subscription, listener, old)

    def _remove(self, subscription: _Subscription, listener: _Listener) -> None:
        if listener not in subscription.listeners:
            return
        del subscription.listeners[listener]
        if subscription.listeners:
            return
        if self._link and not subscription.durable:
            loop = asyncio.get_running_loop()
            subscription.linger = loop.call_later(LINGER_S, self._drop, subscription)
        else:
            self._drop(subscription)

    def _drop(self, subscription: _Subscription) -> None:
        del self._by_filter[subscription.topic_filter], self._tree[subscription.topic_filter]
        if self._link:
            self._link.unsubscribe(subscription.topic_filter)

    def deliver(self, link: Link, delivery: Delivery) -> None:
        message, ids = delivery.message, delivery.subscription_ids
        matches: list[_Subscription] = [
            subscription
            for subscription in self._tree.iter_match(message.topic)  # type: ignore[no-untyped-call]
            if not ids or subscription.id in ids
        ]
        if not matches and _subscription_id(message.topic) in ids:
            # An earlier process left it in the stored session.
            link.unsubscribe(message.topic)
        receipt = _Receipt(link)
        if not ids and not link.has_subscription_ids:
            now = asyncio.get_running_loop().time()
            if self._original and self._original.has_copy(message, now):
                self._original.copies_left -= 1
                self._original.receipt.cover(message.packet_id)
                return
            self._original = _Original(message, receipt, len(matches) - 1, now + _COPY_WINDOW_S)
        for subscription in matches:
            if subscription.is_exact:
                subscription.last = message if message.payload else None
            for listener in list(subscription.listeners):
                if listener not in subscription.listeners:
                    continue
                if listener.durable:
                    _call(listener.handler, replace(message, acknowledge=receipt.hold()))
                else:
                    self._tell(subscription, listener, message)
        receipt.cover(message.packet_id)

    def _tell(self, subscription: _Subscription, listener: _Listener, message: Message) -> None:
        # Subscribing again, for another handler's sake, replays what this one has seen.
        if message.retained and message.topic in listener.known:
            return
        if message.retained or subscription.is_exact:
            listener.known.add(message.topic)
        _call(listener.handler, message)


def _call(handler: Handler, message: Message) -> None:
    try:
        handler(message)
    except Exception:
        logger.exception("A message on %r could not be handled", message.topic)
