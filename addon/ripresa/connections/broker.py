"""What the rest of Ripresa needs from an MQTT broker."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol


@dataclass(slots=True)
class Message:
    topic: str
    payload: bytes
    retained: bool = False
    # It waited in the broker while we were away.
    backlog: bool = False
    # Zero at QoS 0.
    packet_id: int = 0
    response_topic: str | None = None
    correlation_data: bytes | None = None
    # Set for durable subscriptions. It does nothing once that connection is gone.
    acknowledge: Callable[[], None] | None = None


Handler = Callable[[Message], None]


class Broker(Protocol):
    """Every callback runs on the event loop, and one that raises harms nothing else."""

    @property
    def connected(self) -> bool: ...

    @property
    def unsent(self) -> int:
        """How many of our messages wait until the broker has acknowledged earlier ones."""

    def on_link(self, listener: Callable[[bool], None]) -> None:
        """Call `listener` at each connection, after subscribing, and at each loss."""

    def subscribe(
        self, topic_filter: str, handler: Handler, *, durable: bool = False
    ) -> Callable[[], None]:
        """Deliver each matching message once, over all reconnections. Returns how to stop.

        A durable subscription is at QoS 1, is queued by the broker while we are away, and its
        handler must acknowledge. Any other is at QoS 0. Each new handler gets the topic's
        retained message, or a newer one that we have seen since, marked as retained. A publish
        made after this call follows it on the wire. Raises ValueError for an invalid filter.
        """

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
        """Send on the present connection or never. False means that it certainly was not sent.

        Raises ValueError for a topic or a size that the broker would refuse.
        """
