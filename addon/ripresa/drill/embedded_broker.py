"""The demo's broker, on loopback. It speaks only MQTT 3.1.1 and stores nothing."""

import contextlib
import logging
import socket
from typing import Any, Self

from amqtt.broker import Broker


def unused_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class _Broker(Broker):  # type: ignore[misc]
    async def stream_connected(self, *arguments: Any, **options: Any) -> None:
        # amqtt lets this escape when a client gives up on its MQTT 5 handshake.
        with contextlib.suppress(ConnectionError):
            await super().stream_connected(*arguments, **options)


class EmbeddedBroker:
    def __init__(self) -> None:
        self.port = unused_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"

    async def __aenter__(self) -> Self:
        # It reports each refused MQTT 5 connection and each killed client as an error.
        logging.getLogger("amqtt").setLevel(logging.CRITICAL)
        logging.getLogger("transitions").setLevel(logging.CRITICAL)
        listener = {"type": "tcp", "bind": f"127.0.0.1:{self.port}"}
        plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        self._broker = _Broker({"listeners": {"default": listener}, "plugins": plugins})
        await self._broker.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._broker.shutdown()
