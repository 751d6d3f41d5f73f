"""Ripresa and its peers behind the same workloads. Each gets a fresh folder and its own process."""

import asyncio
import json
import shutil
import subprocess
import time
from pathlib import Path

from rig.disk import Disk
from rig.engine import Engine
from ripresa.connections.mqtt import MqttBroker

HERE = Path(__file__).parent
TIMEOUT_S = 600
# The broker drops what passes its queue's limit, so a long series is sent in batches.
BATCH = 500


class Peer:
    def __init__(self, python, module, folder, broker, sync_delay_s):
        self.disk = Disk(folder / "disk", sync_delay_s=sync_delay_s)
        self._command = [python, HERE / "peers/worker.py", module, folder, str(broker.port)]
        self._launch()

    def _launch(self):
        # Nothing else is inherited, so no setting of the user's turns tracing or telemetry on.
        self.process = subprocess.Popen(
            self._command,
            env=self.disk.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def _ask(self, workload, count):
        print(json.dumps([workload, count]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def ten_steps(self, count):
        return self._ask("ten_steps", count)

    def ten_writes(self, count):
        return self._ask("ten_writes", count)

    def at_once(self, count):
        return self._ask("at_once", count)

    def park(self, count):
        self._ask("park", count)

    def restart_and_finish(self, number):
        started_at = time.perf_counter()
        self.close()
        self._launch()
        self._ask("finish_parked", number)
        return time.perf_counter() - started_at

    def close(self):
        self.process.kill()
        self.process.communicate()


class Ripresa:
    """The real `ripresa serve` with default settings, timed from another process through MQTT."""

    def __init__(self, folder, broker, sync_delay_s):
        self.disk = Disk(folder / "disk", sync_delay_s=sync_delay_s)
        self._engine = Engine(folder, broker)
        self._engine.environment = self.disk.environment
        shutil.copytree(HERE / "flows", self._engine.flows, dirs_exist_ok=True)
        self._runner = asyncio.Runner()
        self._parked = []
        self._wanted = None
        self._runner.run(self._start(broker.url))

    @property
    def process(self):
        return self._engine.process

    async def _start(self, url):
        async def resolve_url():
            return url

        online = asyncio.Event()
        # The broker's keepalive must outlast the peers' turns, during which this loop stands still.
        self._mqtt = MqttBroker(resolve_url, "ripresa", None, keepalive_s=3600)
        self._mqtt.subscribe("ripresa/status", lambda m: m.payload == b"online" and online.set())
        self._mqtt.subscribe("ripresa/runs/+/state", self._on_state)
        self._mqtt.subscribe("ripresa/reply", self._on_reply)
        self._connection = asyncio.create_task(self._mqtt.run())
        self._engine.launch()
        await asyncio.wait_for(online.wait(), TIMEOUT_S)

    def _on_reply(self, message):
        if not json.loads(message.payload)["ok"]:
            self._done.set_exception(RuntimeError(message.payload))

    def _on_state(self, message):
        if not message.payload or not self._wanted:
            return
        state = json.loads(message.payload)
        status, count, only_run = self._wanted
        if state["status"] in {"failed", "needs_attention"}:
            self._done.set_exception(RuntimeError(state))
        elif state["status"] == status and only_run in (None, state["run_id"]):
            self._reached.add(state["run_id"])
            if len(self._reached) == count and not self._done.done():
                self._done.set_result(time.perf_counter())

    async def _command(self, verb, fields, *, count=1, until="completed"):
        """The seconds from sending `count` commands until as many runs have that status."""
        self._reached = set()
        self._done = asyncio.get_running_loop().create_future()
        self._wanted = (until, count, fields.get("run_id"))
        started_at = time.perf_counter()
        payload = json.dumps(fields).encode()
        for _ in range(count):
            self._mqtt.publish(f"ripresa/cmd/{verb}", payload, qos=1)
        async with asyncio.timeout(TIMEOUT_S):
            return await self._done - started_at

    def _dispatch(self, flow, *, rounds=1, **options):
        async def series():
            fields = {"flow": flow, "input": {"count": 0}}
            return [await self._command("dispatch", fields, **options) for _ in range(rounds)]

        return self._runner.run(series())

    def ten_steps(self, count):
        return self._dispatch("ten_steps", rounds=count)

    def ten_writes(self, count):
        return self._dispatch("ten_writes", rounds=count)

    def at_once(self, count, flow="ten_steps"):
        return self._dispatch(flow, count=count)[0]

    def park(self, count):
        for sent in range(0, count, BATCH):
            self._dispatch("parked", count=min(BATCH, count - sent), until="waiting")
            self._parked += sorted(self._reached)

    def restart_and_finish(self, number):
        started_at = time.perf_counter()
        self._engine.kill()
        self._engine.launch()
        self._runner.run(self._command("signal", {"run_id": self._parked[number], "name": "go"}))
        return time.perf_counter() - started_at

    def hand_over(self):
        """Stops listening, for a workload that works the engine by itself."""
        self._runner.run(self._mqtt.close())
        return self._engine

    def close(self):
        self._engine.kill()
        self._runner.run(self._mqtt.close())
        self._runner.close()
