"""What a call of a Python action costs, beside a write that needs no confirmation.

    PYTHONPATH=tests python benchmarks/python_actions.py [FOLDER]

It is the real `ripresa serve`. Both steps sync the journal once, and the action does nothing.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from rig.engine import Engine
from rig.mosquitto import Mosquitto

STEPS, ROUNDS = 500, 5
ACTION = """
from pydantic import BaseModel
from ripresa import action

class Number(BaseModel):
    n: int

@action
def echo(number: Number) -> Number:
    return number
"""
KINDS = {"call": "{call: echo, data: {n: 1}}", "write": "{write: {topic: out, payload: {n: 1}}}"}


def seconds(engine, flow, count):
    began = time.perf_counter()
    run = engine.dispatch(flow, input={"count": count})
    engine.wait_for_run(run, "completed")
    return time.perf_counter() - began


def main(folder):
    (folder / "broker").mkdir()
    with Mosquitto(folder / "broker") as broker:
        engine = Engine(folder, broker)
        (engine.flows / "actions").mkdir()
        (engine.flows / "actions" / "echo.py").write_text(ACTION)
        for name, step in KINDS.items():
            engine.write_flow(
                name, f"sequence: {{repeat: {{count: '{{{{ count }}}}', sequence: {step}}}}}"
            )
        try:
            seconds(engine.start(), "write", 1)
            print(f"First call: {seconds(engine, 'call', 1):.2f} s")
            rounds = [[seconds(engine, name, STEPS) for name in KINDS] for _ in range(ROUNDS)]
            for name, times in zip(KINDS, zip(*rounds, strict=True), strict=True):
                print(f"Each {name}: {statistics.median(times) / STEPS * 1000:.2f} ms")
            tasks = Path(f"/proc/{engine.process.pid}/task").glob("*/children")
            [child] = [pid for task in tasks for pid in task.read_text().split()]
            resident = Path(f"/proc/{child}/status").read_text().partition("VmRSS:")[2]
            print(f"Its process: {int(resident.split()[0]) / 1024:.0f} MiB")
        finally:
            engine.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as temporary:
        main(Path(temporary))
