"""The workloads. Each yields `(row, contender, value)` samples, taking the contenders in turn."""

import contextlib
import json
import queue
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from paho.mqtt.client import CallbackAPIVersion, Client

import processes
from bare_writes import BareWrites
from contenders import HERE, TIMEOUT_S, Peer, Ripresa
from rig.mosquitto import Mosquitto

RIPRESA = "Ripresa"
PEERS = {"LangGraph": "with_langgraph", "DBOS": "with_dbos"}
SD_CARD_SYNC_S = 0.010


@dataclass(frozen=True)
class Sizes:
    rounds: int
    runs: int
    at_once: int
    slow_runs: int
    slow_at_once: int
    parked: int
    many_parked: int
    idle_s: int


FULL = Sizes(
    rounds=5,
    runs=100,
    at_once=500,
    slow_runs=20,
    slow_at_once=500,
    parked=2000,
    many_parked=20_000,
    idle_s=240,
)
QUICK = Sizes(
    rounds=3,
    runs=20,
    at_once=200,
    slow_runs=5,
    slow_at_once=30,
    parked=500,
    many_parked=5000,
    idle_s=10,
)


@dataclass(frozen=True)
class Row:
    title: str
    target: str = ""
    higher_is_better: bool = False


@dataclass(frozen=True)
class Bench:
    folder: Path
    # None leaves the peers out.
    peers_python: Path | None
    sizes: Sizes

    @contextlib.contextmanager
    def set_up(self, *, peers=True, sync_delay_s=0, nodelay=True):
        """A fresh broker, lamp and journals. Yields the broker and the contenders by name."""
        makers = {RIPRESA: Ripresa}
        if peers and self.peers_python:
            makers |= {name: partial(Peer, self.peers_python, PEERS[name]) for name in PEERS}
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.folder)))
            settings = [f"set_tcp_nodelay {str(nodelay).lower()}"]
            broker = stack.enter_context(Mosquitto(folder / "broker", settings=settings))
            lamp = subprocess.Popen(
                [sys.executable, HERE / "lamp.py", str(broker.port)], stdout=subprocess.PIPE
            )
            stack.enter_context(lamp)
            stack.callback(lamp.kill)
            lamp.stdout.readline()
            contenders = {}
            for name, make in makers.items():
                contenders[name] = contender = make(folder / name, broker, sync_delay_s)
                stack.callback(contender.close)
                contender.ten_steps(3)
            yield broker, contenders


def _median_ms(seconds):
    return statistics.median(seconds) * 1000


def _speeds(contenders, runs, at_once, note="", targets=("", "", "")):
    one = Row(f"One ten-step run{note}, p50 ms", targets[0])
    many = Row(f"{at_once} such runs at once{note}, steps/s", targets[1], higher_is_better=True)
    writes = Row(f"Ten confirmed writes{note}, p50 ms", targets[2])
    for contender in contenders.values():
        contender.ten_writes(1)
    for name, contender in contenders.items():
        yield one, name, _median_ms(contender.ten_steps(runs))
    for name, contender in contenders.items():
        yield many, name, at_once * 10 / contender.at_once(at_once)
    for name, contender in contenders.items():
        yield writes, name, _median_ms(contender.ten_writes(runs))


def speed(bench):
    sizes = bench.sizes
    floor = Row("Ten confirmed writes by a bare loop, p50 ms")
    with bench.set_up() as (broker, contenders), BareWrites(bench.folder, broker) as bare:
        for _ in range(sizes.rounds):
            yield from _speeds(contenders, sizes.runs, sizes.at_once, targets=("5x", "12x", "2x"))
            yield floor, RIPRESA, _median_ms(bare.ten_writes(sizes.runs))


def slow_disk(bench):
    sizes = bench.sizes
    with bench.set_up(sync_delay_s=SD_CARD_SYNC_S) as (_, contenders):
        yield from _speeds(contenders, sizes.slow_runs, sizes.slow_at_once, ", 10 ms syncs")


def restart(bench):
    count = bench.sizes.parked
    memory = Row(f"Memory with {count:,} parked, MiB", "65")
    recovery = Row(f"SIGKILL with {count:,} parked, until one completes, s", "2x")
    with bench.set_up() as (_, contenders):
        for name, contender in contenders.items():
            contender.park(count)
            yield memory, name, processes.memory_mib(contender.process.pid)
            # Frozen between its turns: a peer that polls for its parked runs would slow the others.
            contender.process.send_signal(signal.SIGSTOP)
        for number in range(bench.sizes.rounds):
            for name, contender in contenders.items():
                yield recovery, name, contender.restart_and_finish(count // 2 + number)
                contender.process.send_signal(signal.SIGSTOP)


def idle(bench):
    sizes = bench.sizes
    with bench.set_up(peers=False) as (_, contenders):
        ripresa = contenders[RIPRESA]
        pid = ripresa.process.pid
        ripresa.park(sizes.parked)
        few_mib = processes.memory_mib(pid)
        ripresa.park(sizes.many_parked - sizes.parked)
        growth = Row(f"Memory with {sizes.many_parked:,} parked, times {sizes.parked:,}'s", "1.3")
        yield growth, RIPRESA, processes.memory_mib(pid) / few_mib

        def usage():
            return processes.cpu_s(pid), ripresa.disk.syncs, processes.written_bytes(pid)

        # The last states are still going out.
        time.sleep(3)
        before = usage()
        time.sleep(sizes.idle_s)
        cpu_s, syncs, written_bytes = (b - a for a, b in zip(before, usage(), strict=True))
        yield Row("Idle, % of a core", "0.5"), RIPRESA, 100 * cpu_s / sizes.idle_s
        yield Row(f"Idle, syncs in {sizes.idle_s} s", "0"), RIPRESA, syncs
        daily_mb = written_bytes / 1e6 * 86_400 / sizes.idle_s
        yield Row("Idle, MB written a day", "5"), RIPRESA, daily_mb


def syncs(bench):
    alone = Row("Syncs for a run with one confirmed write", "3")
    shared = Row("Syncs for each ten-step run, 100 at once")
    with bench.set_up(peers=False) as (_, contenders):
        ripresa = contenders[RIPRESA]
        for row, flow, count in [(alone, "one_write", 1), (shared, "ten_steps", 100)]:
            for _ in range(bench.sizes.rounds):
                before = ripresa.disk.syncs
                ripresa.at_once(count, flow)
                yield row, RIPRESA, (ripresa.disk.syncs - before) / count


def stock_broker(bench):
    """Neither the broker nor the sender sets a socket option, as in most homes."""
    row = Row("One ten-step run, no `set_tcp_nodelay`, QoS 0 sender, p50 ms", "no 40 ms stall")
    completions = queue.SimpleQueue()

    def on_state(_client, _data, message):
        if not message.retain and json.loads(message.payload)["status"] == "completed":
            completions.put(time.perf_counter())

    def one_run_s():
        started_at = time.perf_counter()
        sender.publish("ripresa/cmd/dispatch", '{"flow": "ten_steps", "input": {"count": 0}}')
        return completions.get(timeout=TIMEOUT_S) - started_at

    with bench.set_up(peers=False, nodelay=False) as (broker, _):
        sender = Client(CallbackAPIVersion.VERSION2)
        sender.on_message = on_state
        sender.connect(broker.host, broker.port)
        sender.subscribe("ripresa/runs/+/state")
        sender.loop_start()
        for _ in range(bench.sizes.rounds):
            yield row, RIPRESA, _median_ms([one_run_s() for _ in range(bench.sizes.runs)])
        sender.disconnect()
        sender.loop_stop()


WORKLOADS = {
    workload.__name__: workload
    for workload in [speed, slow_disk, restart, idle, syncs, stock_broker]
}
