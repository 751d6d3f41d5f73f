"""Runs one peer in a process of its own: `worker.py MODULE FOLDER BROKER_PORT`.

Reads `[workload, count]` lines and answers each with a line of JSON. The peer is called through
its own API and timed in here, so it pays for no messaging except the device's.
"""

import importlib
import json
import socket
import sys
import threading
import time
import uuid
from pathlib import Path


class Lamp:
    """Publishes a write and waits for the report that names it, as a Ripresa `write` does."""

    def __init__(self, port, name):
        self._port = port
        self._topic = f"home/{name}"
        self._client = None
        self._waiting = {}

    def connect(self):
        # Imported here, so that a peer's start-up and memory do not include it.
        from paho.mqtt.client import CallbackAPIVersion, Client

        if self._client:
            return
        subscribed = threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = self._on_report
        client.connect("127.0.0.1", self._port)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe(f"{self._topic}/state")
        client.loop_start()
        subscribed.wait()

    def _on_report(self, _client, _data, message):
        if confirmed := self._waiting.pop(json.loads(message.payload)["last_id"], None):
            confirmed.set()

    def write(self):
        write_id = uuid.uuid4().hex
        confirmed = self._waiting[write_id] = threading.Event()
        self._client.publish(f"{self._topic}/set", json.dumps({"id": write_id}))
        if not confirmed.wait(10):
            raise TimeoutError("The lamp did not confirm")


def timed(run, *arguments):
    started_at = time.perf_counter()
    result = run(*arguments)
    return time.perf_counter() - started_at, result


def seconds_for_each(run, count):
    timings = [timed(run) for _ in range(count)]
    assert all(result == 10 for _, result in timings)
    return [seconds for seconds, _ in timings]


def main(module, folder, port):
    lamp = Lamp(int(port), module)
    peer = importlib.import_module(module).Peer(Path(folder), lamp)

    def ten_writes(count):
        lamp.connect()
        return seconds_for_each(peer.ten_writes, count)

    def at_once(count):
        seconds, results = timed(peer.at_once, count)
        assert results == [10] * count
        return seconds

    def finish_parked(number):
        assert peer.finish_parked(number) == "go"

    workloads = {
        "ten_steps": lambda count: seconds_for_each(peer.ten_steps, count),
        "ten_writes": ten_writes,
        "at_once": at_once,
        "park": peer.park,
        "finish_parked": finish_parked,
    }
    for line in sys.stdin:
        workload, count = json.loads(line)
        print(json.dumps(workloads[workload](count)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
