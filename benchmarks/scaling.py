"""Time and bytes written for a long `for_each` and a long loop, against a tenth of each.

    PYTHONPATH=tests python benchmarks/scaling.py [FOLDER]

It is the real `ripresa serve` on Mosquitto, timed from the command to the run's `completed` state.
Bytes are those that the process passed to `write` calls, so they include SQLite's log and
checkpoints. Each figure is the median of three runs.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from rig.engine import Engine
from rig.long_flows import LONG_FLOWS
from rig.mosquitto import Mosquitto

ROUNDS = 3
PATIENCE_S = 600


def usage(pid):
    written = int(Path(f"/proc/{pid}/io").read_text().partition("wchar:")[2].split()[0])
    processor_s = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
    return time.perf_counter(), processor_s, written


def measure(engine, flow, size):
    before = usage(engine.process.pid)
    run = engine.dispatch(flow, input={"size": size})
    while (state := engine.state(run) or {}).get("status") != "completed":
        if state.get("error") or time.perf_counter() - before[0] > PATIENCE_S:
            raise SystemExit(f"The run did not complete: {state}")
        time.sleep(0.005)
    return [now - then for now, then in zip(usage(engine.process.pid), before, strict=True)]


def medians(engine, flow, size):
    rounds = [measure(engine, flow, size) for _ in range(ROUNDS)]
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


def main(folder):
    print("| Flow | Size | Time | Processor time | Written |\n|---|---|---|---|---|")
    for number, (name, (size, text)) in enumerate(LONG_FLOWS.items()):
        home = folder / str(number)
        (home / "broker").mkdir(parents=True)
        with Mosquitto(home / "broker") as broker:
            engine = Engine(home, broker)
            engine.write_flow("long", text)
            try:
                measure(engine.start(), "long", 1)
                small, large = medians(engine, "long", size // 10), medians(engine, "long", size)
            finally:
                engine.kill()
        figures = [f"{large[0]:.2f} s", f"{large[1]:.2f} s", f"{large[2] / 2**20:.2f} MiB"]
        cells = [
            f"{figure} ({whole / tenth:.1f} times)"
            for figure, whole, tenth in zip(figures, large, small, strict=True)
        ]
        print(f"| {name} | {size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as temporary:
        main(Path(temporary))
