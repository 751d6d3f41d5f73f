"""The demo's broker, on loopback. It speaks only MQTT 3.1.1 and stores nothing."""

import logging
import socket
from typing import Self

from amqtt.broker import Broker


class EmbeddedBroker:
    def __init__(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"

    async def __aenter__(self) -> Self:
        # It reports each refused MQTT 5 connection and each killed client as an error.
        logging.getLogger("amqtt").setLevel(logging.CRITICAL)
        logging.getLogger("transitions").setLevel(logging.CRITICAL)
        listener = {"type": "tcp", "bind": f"127.0.0.1:{self.port}"}
        plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        self._broker = Broker({"listeners": {"default": listener}, "plugins": plugins})
        await self._broker.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._broker.shutdown()
