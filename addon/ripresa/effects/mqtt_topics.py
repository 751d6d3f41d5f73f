"""Subscriptions that writes or triggers share, each with the last message that it brought."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from ripresa.connections.broker import Broker, Handler, Message

MAX_REMEMBERED_TOPICS = 128


@dataclass(slots=True)
class _Subscription:
    unsubscribe: Callable[[], None]
    handlers: dict[object, Handler] = field(default_factory=dict)
    last: Message | None = None
    remember: bool = False


class Topics:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._subscriptions: dict[str, _Subscription] = {}
        # Topics that nobody watches now, oldest first.
        self._remembered: OrderedDict[str, None] = OrderedDict()
        broker.on_link(self._on_link)

    def watch(self, topic: str, handler: Handler, *, remember: bool) -> Callable[[], None]:
        """Returns how to stop.

        With `remember` the subscription outlives its watchers: a device that cannot be asked and
        retains nothing is known only by what it said last.
        """
        subscription = self._subscriptions.get(topic)
        if subscription is None:
            unsubscribe = self._broker.subscribe(topic, partial(self._deliver, topic))
            subscription = self._subscriptions[topic] = _Subscription(unsubscribe)
        self._remembered.pop(topic, None)
        subscription.remember |= remember
        ticket = object()
        subscription.handlers[ticket] = handler
        return partial(self._leave, topic, ticket)

    def last(self, topic: str) -> Message | None:
        """The newest message on a watched topic, on the present connection."""
        return self._subscriptions[topic].last

    def _deliver(self, topic: str, message: Message) -> None:
        subscription = self._subscriptions.get(topic)
        # Another subscriber can make the broker repeat a retained message that is older news.
        if subscription is None or (message.retained and _is_live(subscription.last)):
            return
        subscription.last = message
        for handler in tuple(subscription.handlers.values()):
            handler(message)

    def _leave(self, topic: str, ticket: object) -> None:
        subscription = self._subscriptions.get(topic)
        if not subscription or not subscription.handlers.pop(ticket, None) or subscription.handlers:
            return
        if subscription.remember:
            self._remembered[topic] = None
            if len(self._remembered) <= MAX_REMEMBERED_TOPICS:
                return
            topic, _ = self._remembered.popitem(last=False)
        self._subscriptions.pop(topic).unsubscribe()

    def _on_link(self, is_up: bool) -> None:
        if not is_up:
            for subscription in self._subscriptions.values():
                subscription.last = None


def _is_live(message: Message | None) -> bool:
    return message is not None and not message.retained
