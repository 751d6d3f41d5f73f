"""The real runtime, engine and journal, in a house whose clock and network are simulated."""

import asyncio
import json
import os
from collections.abc import Callable, Coroutine
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, NoReturn, TypeVar

from ripresa.drill.boundaries import Boundary, Killed, Passing
from ripresa.drill.devices.device import Device
from ripresa.drill.disk import Disk
from ripresa.drill.loaded_flows import LoadedFlows
from ripresa.drill.network import EnginePort, Network
from ripresa.drill.virtual_time import VirtualLoop
from ripresa.engine import views
from ripresa.engine.world import Policy
from ripresa.interfaces.mqtt.attach import MqttInterface
from ripresa.language.library import Library
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.surroundings import Boot, Surroundings

T = TypeVar("T")
D = TypeVar("D", bound=Device)

PREFIX = "ripresa"
NOON = datetime(2027, 1, 4, 12, tzinfo=UTC).timestamp()
# Long enough for a command, its write and the device's answer to go round.
MOMENT_S = 0.1
# Where a journal can be synced thousands of times a second, and wear nothing out.
IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


class Simulation:
    """Driven from plain code: time passes only in `wait`, and in the methods that call it."""

    def __init__(self, folder: Path, *, seed: int = 0, start_at: float = NOON) -> None:
        self.flows = folder / "flows"
        self.flows.mkdir(parents=True, exist_ok=True)
        self.journal_path = folder / "journal.db"
        self.disk = Disk(self.journal_path, self._pass)
        self.loop = VirtualLoop()
        self.loop.set_exception_handler(self._on_exception)
        self.network = Network(self.loop)
        self.random = Random(seed)
        self.policy = Policy()
        self.zone: tzinfo = UTC
        # What the machine's clock shows, less the true time.
        self.clock_error_s = 0.0
        self.clock_is_synchronised = True
        # Each is called before every start, to add drivers, watchers or interfaces.
        self.plugs: list[Callable[[Runtime, MqttInterface], None]] = []
        # Called at every boundary that the engine passes. It may call `crash`.
        self.on_boundary: Passing = lambda *_: None
        self.library: Callable[[], Library] = lambda: Library(self.flows, self.loop.time)
        self._starting: asyncio.Task[None] | None = None
        self._start_at = start_at
        self._boot = Boot(epoch=0)
        self._has_recovered = False
        self._life: tuple[Runtime, MqttInterface, EnginePort] | None = None
        self._requests = 0
        self._errors: list[BaseException] = []
        # Gets whatever escapes to the event loop. By default, the wait that met it raises it.
        self.on_error: Callable[[BaseException], None] = self._errors.append

    @property
    def runtime(self) -> Runtime:
        if self._life is None:
            raise RuntimeError("The engine is not running.")
        return self._life[0]

    @property
    def is_running(self) -> bool:
        return self._life is not None

    def wall(self) -> float:
        return self._start_at + self.loop.time() + self.clock_error_s

    def add(self, device: D) -> D:
        self.network.add(device)
        return device

    def write_flow(self, name: str, text: str) -> None:
        (self.flows / f"{name}.yaml").write_text(text, encoding="utf-8")

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        task = self.loop.create_task(coroutine)
        self._finish(task)
        return task.result()

    def _finish(self, task: "asyncio.Task[Any]") -> None:
        task.add_done_callback(lambda _: self.loop.stop())
        while not task.done():
            self.loop.run_forever()
        self._raise_errors()

    def wait(self, seconds: float = MOMENT_S) -> None:
        ends = self.loop.time() + seconds
        self.wait_for_crash(seconds)
        while (left_s := ends - self.loop.time()) > 1e-5:
            self.wait_for_crash(left_s)

    def wait_for_crash(self, seconds: float) -> None:
        """Returns early, at the latest when the engine crashes."""
        self.loop.run_for(seconds)
        self._raise_errors()

    def _raise_errors(self) -> None:
        if self._errors:
            raise self._errors.pop()

    def _on_exception(self, _: object, context: dict[str, Any]) -> None:
        error = context.get("exception") or RuntimeError(context["message"])
        if not isinstance(error, Killed):
            self.on_error(error)

    def _pass(self, boundary: Boundary, what: str) -> None:
        self.on_boundary(boundary, what)

    # The engine's lives

    def start(self, **boot: Any) -> None:
        self._finish(self.launch(**boot))
        self.wait()

    def launch(
        self, *, rebooted: bool = False, restored: bool = False, culprit: str = ""
    ) -> "asyncio.Task[None]":
        """The engine starts once time passes."""
        self._boot = replace(
            self._boot,
            epoch=self._boot.epoch + 1,
            # As with the real lease and seal, these stay news until a recovery is journaled.
            rebooted=rebooted or self._boot.rebooted,
            restored=restored or self._boot.restored,
            culprit=culprit or None,
        )
        self._starting = self.loop.create_task(self._start())
        return self._starting

    async def _start(self) -> None:
        try:
            await self._boot_up()
        except (Killed, Exception) as error:
            self._on_exception(None, {"exception": error})

    async def _boot_up(self) -> None:
        async def is_synchronised() -> bool:
            return self.clock_is_synchronised

        around = Surroundings(
            self.policy, self.wall, self.loop.time, is_synchronised, lambda: self.zone, self.random
        )
        library = self.library()
        runtime = Runtime(self.disk.open(), library, around, self._boot)
        if isinstance(library, LoadedFlows):
            # Scanning every two seconds would be most of the cost of a simulated day.
            runtime.flows.follow = partial(asyncio.sleep, 0)  # type: ignore[method-assign]
        port = EnginePort(self.network, self._boot.epoch, self._pass)
        mqtt = MqttInterface(runtime, port, PREFIX)
        self._life = (runtime, mqtt, port)
        for plug in self.plugs:
            plug(runtime, mqtt)
        await runtime.start()
        self._boot = replace(self._boot, rebooted=False, restored=False)
        self._has_recovered = True
        port.connect()

    def kill(self) -> None:
        """What is not committed is lost, and nothing more leaves. Safe to call from a callback."""
        if self._starting:
            self._starting.cancel()
            self._starting = None
        if self._life:
            (runtime, mqtt, port), self._life = self._life, None
            port.die()
            # Stopping may set timers, also when it is called between two waits.
            running = asyncio._get_running_loop()
            asyncio._set_running_loop(self.loop)
            try:
                mqtt.stop()
                runtime.stop()
            finally:
                asyncio._set_running_loop(running)
            self.disk.abandon()
            self._boot = replace(self._boot, last_seen=self._last_seen(), stopped_cleanly=False)
            self._has_recovered = False

    def crash(self) -> NoReturn:
        """Kills the engine from inside a boundary, so that not one more line of it runs."""
        self.kill()
        self.loop.stop()
        raise Killed

    def cut_power(self) -> None:
        """Also loses what was committed and not synced."""
        self.kill()
        self.disk.lose_power()

    def _last_seen(self) -> float | None:
        """As the lease has it: a life that has journaled nothing passes on what it found."""
        return self.wall() if self._has_recovered else self._boot.last_seen

    def back_up(self) -> Callable[[], None]:
        """Returns how to put the data folder back as it is now, under a dead engine."""
        journal, last_seen = self.disk.back_up(), self._last_seen()

        def restore() -> None:
            self.disk.restore(journal)
            self._boot = replace(self._boot, last_seen=last_seen, restored=True)

        return restore

    def restart(self, outage_s: float = 1.0, **boot: Any) -> None:
        self.kill()
        self.wait(outage_s)
        self.start(**boot)

    def close(self) -> None:
        self.kill()
        for task in asyncio.all_tasks(self.loop):
            task.cancel()
        self.wait(0)
        self.wait(0)
        self.disk.close()
        self.loop.close()

    # As a user sees it

    def publish(self, topic: str, payload: Any, *, retain: bool = False) -> None:
        text = payload if isinstance(payload, str) else json.dumps(payload)
        self.loop.call_soon(
            lambda: self.network.publish(topic, text.encode(), qos=1, retain=retain)
        )
        self.wait()

    def command(self, verb: str, **fields: Any) -> Any:
        """The reply, or None if there is none yet."""
        self._requests += 1
        topic, seen = f"{PREFIX}/reply/r{self._requests}", len(self.network.log)
        self.publish(f"{PREFIX}/cmd/{verb}", fields | {"request_id": f"r{self._requests}"})
        replies = (sent for sent in self.network.log[seen:] if sent.topic == topic)
        return next((json.loads(sent.payload) for sent in replies), None)

    def retained(self, topic: str) -> Any:
        """What is retained under the prefix."""
        payload = self.network.retained.get(f"{PREFIX}/{topic}")
        return payload and json.loads(payload)

    def sent(self, topic: str) -> list[str]:
        """The payloads that the engine has published on a topic."""
        return [m.payload.decode() for m in self.network.log if m.by_engine and m.topic == topic]

    def state(self, run_id: str) -> Any:
        return self.runtime.read(
            lambda world: (run := world.peek(run_id)) and views.state(world, run)
        )
