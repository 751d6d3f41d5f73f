"""How long the panel's pages take in a journal of 100,000 finished runs.

    PYTHONPATH=tests python benchmarks/panel.py

It is the real `ripresa serve`. Fifty flows run once each, and their runs are then copied. A
request is timed from connecting over loopback to its last byte. A start is timed from its MQTT
command to its reply, alone and then while a client asks for all of the pages without a pause.
"""

import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from rig.api import Api
from rig.engine import Engine
from rig.many_runs import multiply
from rig.mosquitto import Mosquitto

RUNS = 100_000
FLOWS = 50
QUESTIONS = 25
ROUNDS = 20
WRITE = "{write: {topic: lamp/set, payload: 'ON', effect: set}}"


def fill(engine):
    for number in range(FLOWS):
        ending = ", {stop: Jammed, error: true}" if number % 10 == 0 else ""
        engine.write_flow(f"flow_{number}", f"sequence: [{WRITE}{ending}]")
    engine.write_flow("ask", f"mode: parallel\nmax: 1000\nsequence: [{{approval: Now?}}, {WRITE}]")
    engine.environment["RIPRESA_KEEP_RUNS"] = str(2 * RUNS)
    engine.start()
    for number in range(FLOWS):
        engine.wait_for_run(
            engine.dispatch(f"flow_{number}"), "completed" if number % 10 else "failed"
        )
    engine.stop()
    with closing(sqlite3.connect(engine.data / "journal.db", isolation_level=None)) as journal:
        multiply(journal, RUNS)
        # Runs that ended within the hour would all be published again at the start.
        journal.execute("UPDATE runs SET finished_at = finished_at - 86400")
    engine.start()
    for _ in range(QUESTIONS):
        engine.dispatch("ask")


def times_ms(work, rounds=ROUNDS):
    taken = []
    for _ in range(rounds):
        began = time.perf_counter()
        work()
        taken.append((time.perf_counter() - began) * 1000)
    return f"{statistics.median(taken):8.1f} {max(taken):8.1f}"


def measure(engine):
    api, middle = Api(engine), f"{RUNS // 2:026}"

    def ask(path, body=None):
        assert api(path, body).status == 200

    print(f"{'':28}  median  slowest (ms)")
    print(f"{'Loading the server, once':28}{times_ms(lambda: ask('session'), 1)}")
    pages = [
        ("Inbox", "inbox"),
        ("Runs", "runs"),
        ("Runs, 1,000 pages back", f"runs?before={middle}"),
        ("Runs, by status", "runs?status=completed,failed,cancelled"),
        ("Search, every flow matches", "runs?text=flow"),
        ("Search, nothing matches", "runs?text=nothing"),
        ("A run", f"runs/{middle}"),
        ("Export", f"runs/{middle}/export"),
        ("Flows", "flows"),
        ("A flow", "flows/open", {"flow": "flow_7"}),
    ]
    for name, *request in pages:
        print(f"{name:28}{times_ms(lambda request=request: ask(*request))}")

    def start():
        engine.dispatch("ask")

    def browse():
        while not enough.is_set():
            for _, *request in pages:
                ask(*request)

    print(f"{'A start, alone':28}{times_ms(start)}")
    enough = threading.Event()
    with ThreadPoolExecutor() as pool:
        browsing = pool.submit(browse)
        try:
            print(f"{'A start, beside the pages':28}{times_ms(start)}")
        finally:
            enough.set()
        browsing.result()
    command = [sys.executable, "-m", "ripresa", "runs", f"--data={engine.data}"]
    whole = times_ms(lambda: subprocess.run(command, check=True, capture_output=True), 5)
    print(f"{'`ripresa runs`, the process':28}{whole}")


def main():
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "broker").mkdir()
        with Mosquitto(Path(folder) / "broker") as broker:
            engine = Engine(folder, broker)
            try:
                fill(engine)
                measure(engine)
            finally:
                engine.kill()


if __name__ == "__main__":
    main()
