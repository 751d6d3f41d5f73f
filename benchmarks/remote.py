"""Works the real engine over MQTT for the wide workloads, and notes what it hears and when."""

import asyncio
import contextlib
import itertools
import json
import subprocess
import sys
import time
from dataclasses import dataclass

import processes
from contenders import BATCH, HERE
from ripresa.connections.mqtt import MqttBroker
from varied_flows import as_yaml
from workloads import QUICK, RIPRESA

TIMEOUT_S = 120
BEAT_S = 0.1
PROBE_GAP_S = 0.01
METRONOME = {
    "sequence": {
        "repeat": {
            "count": 10_000,
            "sequence": [
                {"delay": BEAT_S},
                {"write": {"topic": "bench/beat", "payload": "beat", "effect": "set"}},
            ],
        }
    },
    "budget": {"max_transitions": 100_000, "max_cost_units": 100_000},
}


def both_sizes(bench, usual):
    """The usual size and ten times that. A quick look takes a tenth of each."""
    return (usual // 10, usual) if bench.sizes is QUICK else (usual, usual * 10)


@contextlib.contextmanager
def remote_for(bench):
    """On a fresh broker. The engine is stopped, and has no flow and no journal."""
    with bench.set_up(peers=False) as (broker, contenders):
        remote = Remote(broker, contenders[RIPRESA])
        with contextlib.closing(remote):
            yield remote


@dataclass
class Worst:
    reply_ms: float = 0
    timer_ms: float = 0


class Remote:
    """It listens only inside `until`, and the methods that call it."""

    def __init__(self, broker, ripresa):
        self.broker, self.engine, self.disk = broker, ripresa.hand_over(), ripresa.disk
        # By topic, under the prefix: when the last live message came, and its payload.
        self.heard = {}
        # The runs that have been seen in each status, with their state then.
        self.runs = {}
        self._requests = itertools.count()
        self._runner = asyncio.Runner()
        self._loop = self._runner.get_loop()
        self._news = asyncio.Event()
        self._runner.run(self._connect())
        self.until(lambda: self.connected)
        self.wipe()

    async def _connect(self):
        async def resolve_url():
            return self.broker.url

        self._mqtt = MqttBroker(resolve_url, "remote", None, keepalive_s=3600)
        for topic in ("status", "reply/+", "approvals", "flows/+/state"):
            self._mqtt.subscribe(f"ripresa/{topic}", self._on_message)
        self._mqtt.subscribe("bench/#", self._on_message)
        self._unsubscribe_runs = self._mqtt.subscribe("ripresa/runs/+/state", self._on_state)
        self._mqtt.on_link(self._on_link)
        self._connection = asyncio.create_task(self._mqtt.run())

    def _on_link(self, _up):
        self.heard.clear()
        self.runs.clear()
        self._news.set()

    def _on_message(self, message):
        if not message.retained:
            topic = message.topic.removeprefix("ripresa/")
            self.heard[topic] = (time.perf_counter(), message.payload)
            self._news.set()

    def _on_state(self, message):
        if message.payload and not message.retained:
            state = json.loads(message.payload)
            self.runs.setdefault(state["status"], {})[state["run_id"]] = state
            self._news.set()

    def close(self):
        self._runner.run(self._mqtt.close())
        self._runner.close()

    @property
    def cpu_s(self):
        return processes.main_thread_cpu_s(self.engine.process.pid)

    @property
    def connected(self):
        return self._mqtt.connected

    def ignore_runs(self):
        """For when there are so many states that reading them would delay what we time."""
        self._loop.call_soon(self._unsubscribe_runs)

    def count(self, *statuses):
        return sum(len(self.runs.get(status, ())) for status in statuses)

    async def _until(self, reached):
        async with asyncio.timeout(TIMEOUT_S):
            while not reached():
                self._news.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(0.1):
                        await self._news.wait()
        return time.perf_counter()

    def until(self, reached):
        """Returns the time at which it held."""
        return self._runner.run(self._until(reached))

    def listen(self, seconds):
        self._runner.run(asyncio.sleep(seconds))

    def wipe(self):
        """Stops the engine, and takes its flows and its journal away."""
        self.engine.stop()
        for file in [*self.engine.flows.iterdir(), *self.engine.data.glob("journal.db*")]:
            file.unlink()
        self.listen(0.05)
        self.runs.clear()

    def write_flows(self, flows):
        for name, flow in flows.items():
            self.engine.write_flow(name, as_yaml(flow))

    def start(self):
        """The seconds from launching the engine until it answers a command."""
        self.listen(0.05)
        self.heard.clear()
        started_at = time.perf_counter()
        self.engine.launch()
        self.until(lambda: self.heard.get("status", (0, b""))[1] == b"online")
        self.reply_to(self.send("status", run_id="none"))
        return time.perf_counter() - started_at

    def publish(self, topic, payload, **options):
        self._loop.call_soon(lambda: self._mqtt.publish(topic, payload.encode(), qos=1, **options))

    def send(self, verb, **fields):
        """Returns the topic of the reply."""
        request_id = f"r{next(self._requests)}"
        self.publish(f"ripresa/cmd/{verb}", json.dumps(fields | {"request_id": request_id}))
        return f"reply/{request_id}"

    def reply_to(self, topic):
        self.until(lambda: topic in self.heard)
        return json.loads(self.heard[topic][1])

    def command(self, verb, **fields):
        reply = self.reply_to(self.send(verb, **fields))
        assert reply["ok"], reply
        return reply

    def command_ms(self, verb, **fields):
        sent_at = time.perf_counter()
        self.command(verb, **fields)
        return (time.perf_counter() - sent_at) * 1000

    def commands(self, verb, many):
        """In batches, each sent at once. Returns the replies."""
        replies = []
        for first in range(0, len(many), BATCH):
            topics = [self.send(verb, **fields) for fields in many[first : first + BATCH]]
            self.reply_to(topics[-1])
            replies += map(self.reply_to, topics)
        assert all(reply["ok"] for reply in replies), replies
        return replies

    def start_runs(self, flows, count, statuses=("waiting",), **fields):
        """Of each flow in turn. Returns once all have one of those statuses, if any are given."""
        starts = [
            {"flow": flow, "input": {"level": number % 7} | fields}
            for number, flow in zip(range(count), itertools.cycle(flows))
        ]
        wanted = self.count(*statuses) + count
        run_ids = [reply["run_id"] for reply in self.commands("dispatch", starts)]
        self.until(lambda: not statuses or self.count(*statuses) >= wanted)
        return run_ids

    def stream(self, topic, payloads, per_second, qos=0):
        """From a process of its own. Returns the replies on `ripresa/reply`, counted by code."""
        lines = self.engine.folder / "lines"
        lines.write_text("".join(f"{json.dumps(payload)}\n" for payload in payloads))
        options = map(str, [self.broker.port, topic, qos, per_second])
        command = [sys.executable, HERE / "sender.py", *options]
        with (
            lines.open() as source,
            subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE) as sender,
        ):
            self.until(lambda: sender.poll() is not None)
            return json.loads(sender.stdout.read())

    @contextlib.contextmanager
    def probing(self, commands=None, gap_s=PROBE_GAP_S):
        """Finds the slowest reply to `commands`, by default a `status`, sent one after another."""
        worst = Worst()

        async def probe():
            for verb, fields in commands or itertools.repeat(("status", {"run_id": "none"})):
                if enough.is_set():
                    return
                sent_at, topic = time.perf_counter(), self.send(verb, **fields)
                await self._until(lambda topic=topic: topic in self.heard)
                worst.reply_ms = max(worst.reply_ms, (self.heard[topic][0] - sent_at) * 1000)
                await asyncio.sleep(gap_s)

        enough = asyncio.Event()
        task = self._loop.create_task(probe())
        yield worst
        enough.set()
        self._loop.run_until_complete(task)

    @contextlib.contextmanager
    def beating(self, worst):
        """Runs the flow `METRONOME`, and finds how late the latest of its delays ends."""

        def on_beat(_message):
            beats.append(time.perf_counter())

        async def subscribe():
            return self._mqtt.subscribe("bench/beat", on_beat)

        beats = []
        self._runner.run(subscribe())
        self.command("dispatch", flow="metronome")
        self.until(lambda: beats)
        yield
        so_far = len(beats)
        self.until(lambda: len(beats) > so_far)
        worst.timer_ms = (max(b - a for a, b in itertools.pairwise(beats)) - BEAT_S) * 1000
        self.command("cancel", flow="metronome")
