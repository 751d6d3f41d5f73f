"""The demo's house: a broker, simulated devices, and the real engine as a child process."""

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from ripresa.connections.broker import Message
from ripresa.connections.mqtt import MqttBroker
from ripresa.drill.devices.generic import Feeder, Relay
from ripresa.drill.devices.paho_port import PahoPort
from ripresa.drill.embedded_broker import EmbeddedBroker, unused_port

# Only a failure waits this long. A Raspberry Pi compiles every module at its first start.
_PATIENCE_S = 60.0
_REMEMBERED_MESSAGES = 1000


class DemoError(Exception):
    pass


class House:
    def __init__(self, folder: Path, broker: EmbeddedBroker) -> None:
        self.broker = broker
        self.flows = folder / "flows"
        self.data = folder / "data"
        self.log = folder / "engine.log"
        self.listen = f"127.0.0.1:{unused_port()}"
        self.feeder = Feeder()
        self.valve = Relay()
        self.mqtt = MqttBroker(self._resolve_url, "ripresa", None)
        self._engine: subprocess.Popen[bytes] | None = None
        self._heard: deque[Message] = deque(maxlen=_REMEMBERED_MESSAGES)
        for topic_filter in ["ripresa/#", "home/#"]:
            self.mqtt.subscribe(topic_filter, self._heard.append)
        self.flows.mkdir()
        shutil.copy(Path(__file__).with_name("demo_feed.yaml"), self.flows / "feed.yaml")

    async def _resolve_url(self) -> str:
        return self.broker.url

    async def start_engine(self) -> int:
        """Returns its process ID once it is online. What was heard before is forgotten."""
        self._heard.clear()
        # None of the user's own settings: this engine must never reach their real home.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("RIPRESA_", "SUPERVISOR_", "HASSIO_"))
        }
        flags = [f"--flows={self.flows}", f"--data={self.data}", f"--listen={self.listen}"]
        with self.log.open("a") as log:
            self._engine = subprocess.Popen(
                [sys.executable, "-m", "ripresa", "serve", f"--broker={self.broker.url}", *flags],
                env=environment,
                stdout=log,
                stderr=log,
            )
        await self._until(
            lambda: self._last("ripresa/status") == b"online" or self.engine_exit_code is not None,
            "the engine to start",
        )
        if self.engine_exit_code is not None:
            raise DemoError(f"The engine did not start:\n{self.log.read_text()}")
        return self._engine.pid

    @property
    def engine_exit_code(self) -> int | None:
        return self._engine.poll() if self._engine else None

    def kill_engine(self) -> None:
        """SIGKILL. Returns when it is dead; any thread may call it."""
        if self._engine:
            self._engine.kill()
            self._engine.wait()

    def command(self, verb: str, fields: dict[str, Any]) -> None:
        self.mqtt.publish(f"ripresa/cmd/{verb}", json.dumps(fields).encode(), qos=1)

    async def hear(self, topic: str, **fields: Any) -> bytes:
        """Wait until the topic's last message is there and, read as JSON, has these fields."""

        def heard() -> bool:
            payload = self._last(topic)
            return payload is not None and (
                not fields or fields.items() <= json.loads(payload).items()
            )

        await self._until(heard, f"{topic} {fields or ''}")
        return self._last(topic) or b""

    async def hear_of_death(self) -> None:
        await self._until(lambda: self._last("ripresa/status") == b"offline", "the engine's will")

    def _last(self, topic: str) -> bytes | None:
        return next((m.payload for m in reversed(self._heard) if m.topic == topic), None)

    async def _until(self, condition: Callable[[], bool], what: str) -> None:
        try:
            async with asyncio.timeout(_PATIENCE_S):
                while not condition():
                    await asyncio.sleep(0.01)
        except TimeoutError:
            log = self.log.read_text() if self.log.exists() else ""
            raise DemoError(f"Gave up waiting for {what}. The engine said:\n{log}") from None

    async def connected(self) -> None:
        """Retained messages prove that our subscriptions stand."""
        await self.hear(self.feeder.availability[0])


@contextlib.asynccontextmanager
async def open_house() -> AsyncIterator[House]:
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ripresa-demo-")))
        broker = await stack.enter_async_context(EmbeddedBroker())
        house = House(folder, broker)
        # In threads, because they wait for the broker, which runs on this loop.
        for device in [house.feeder, house.valve]:
            port = PahoPort(device, "127.0.0.1", broker.port)
            await asyncio.to_thread(port.__enter__)
            stack.push_async_callback(asyncio.to_thread, port.__exit__)
        connection = asyncio.create_task(house.mqtt.run())
        stack.callback(connection.cancel)
        stack.push_async_callback(house.mqtt.close)
        stack.callback(house.kill_engine)
        await house.connected()
        yield house
