"""The `ripresa` command, as a whole process, at a usual size and at ten times that."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import varied_flows
from remote import both_sizes, remote_for
from rig.api import Api
from varied_flows import MANY, ROOMS, as_yaml
from workloads import QUICK, RIPRESA, Row

REFERENCE = Path(__file__).parents[1] / "flows/reference.yaml"


def _process_s(*arguments):
    command = [sys.executable, "-m", "ripresa", *map(str, arguments)]
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return time.perf_counter() - began


def operate(bench):
    with remote_for(bench) as remote:
        approval = {"approval": {"message": "Set it to {{ level }}?"}}
        remote.write_flows({"ask": varied_flows.waiting(2, approval)})
        remote.start()
        data = f"--data={remote.engine.data}"
        run_ids = remote.start_runs(["ask"], 25)
        # Loading the web server is the panel's first request.
        assert Api(remote.engine)("session").status == 200
        for run_id in run_ids[: bench.sizes.rounds]:
            for verb, *rest in [["runs"], ["show", run_id], ["start", "ask"], ["approve", run_id]]:
                yield Row(f"`ripresa {verb}`, ms"), RIPRESA, _process_s(verb, *rest, data) * 1000


def export(bench):
    writes = [
        {"write": {"topic": f"lamp_{number}/set", "payload": "{{ repeat.index }}", "effect": "set"}}
        for number in range(10)
    ]
    with remote_for(bench) as remote:
        budget = {"max_transitions": 100_000, "max_cost_units": 100_000}
        loop = {"repeat": {"count": "{{ size // 10 }}", "sequence": [{"parallel": writes}]}}
        remote.write_flows({"long": MANY | {"budget": budget, "sequence": [loop]}})
        remote.start()
        data = f"--data={remote.engine.data}"
        assert Api(remote.engine)("session").status == 200
        for count in both_sizes(bench, 1000):
            [run_id] = remote.start_runs(["long"], 1, ["completed"], size=count)
            for verb in ("export", "show"):
                row = Row(f"`ripresa {verb}` of a run with {count:,} effects, s")
                yield row, RIPRESA, _process_s(verb, run_id, data)


def _long_flow(steps):
    sequence = []
    while len(sequence) < steps:
        sequence += varied_flows.household(len(sequence))["sequence"]
    return {"fields": varied_flows.LEVEL, "sequence": sequence[:steps]}


def check(bench):
    with tempfile.TemporaryDirectory(dir=bench.folder) as scratch:
        folder = Path(scratch)
        for count in both_sizes(bench, 50):
            for number in range(count):
                (folder / f"flow_{number}.yaml").write_text(as_yaml(varied_flows.household(number)))
            yield Row(f"`ripresa check` of {count} flows, s"), RIPRESA, _process_s("check", folder)
        for steps in both_sizes(bench, 100):
            (file := folder / "long.yaml").write_text(as_yaml(_long_flow(steps)))
            row = Row(f"`ripresa check` of a flow with {steps:,} steps, s")
            yield row, RIPRESA, _process_s("check", file)


def _home_assistant_steps(random, room):
    """Steps in Home Assistant's own syntax, which a drill can play without a scenario."""
    light, number = {"entity_id": f"light.{room}"}, random.randrange(1, 100)
    off = {"action": "light.turn_off", "target": light}
    on = {"action": "light.turn_on", "target": light}
    return random.choice(
        [
            [on | {"data": {"brightness": f"{{{{ {number} * 2 }}}}"}}, off],
            [{"delay": {"seconds": number}}],
            [{"action": "notify.notify", "data": {"message": f"{room}: {{{{ {number} / 4 }}}}"}}],
            [{"if": f"{{{{ {number} is odd }}}}", "then": [off], "else": [{"delay": 1}]}],
            [{"variables": {f"share_{number}": f"{{{{ ({number} / 7) | round(1) }}}}"}}],
        ]
    )


def _script(random, steps):
    sequence = []
    while len(sequence) < steps:
        sequence += _home_assistant_steps(random, f"{random.choice(ROOMS)}_{len(sequence)}")
    return sequence[:steps]


def _automation(number):
    random = Random(number)
    room = f"{random.choice(ROOMS)}_{number}"
    triggers = [
        {"trigger": "state", "entity_id": f"binary_sensor.{room}", "to": "on", "for": "00:02:00"},
        {"trigger": "numeric_state", "entity_id": f"sensor.{room}", "above": number},
        {"trigger": "time", "at": f"{number % 24:02}:{number % 60:02}:00"},
    ]
    guest = {"condition": "state", "entity_id": "input_boolean.guest", "state": "off"}
    return {
        "id": str(1_700_000_000_000 + number),
        # Some names repeat, as they do in a real file.
        "alias": f"Look after the {random.choice([room, *ROOMS])}",
        "triggers": random.sample(triggers, random.randint(1, 2)),
        "conditions": [guest] * random.randint(0, 1),
        "actions": _script(random, random.randint(1, 8)),
    }


def importing(bench):
    for count in both_sizes(bench, 100):
        with tempfile.TemporaryDirectory(dir=bench.folder) as scratch:
            file = Path(scratch, "automations.yaml")
            file.write_text(as_yaml([_automation(number) for number in range(count)]))
            row = Row(f"`ripresa import` of {count:,} automations, s")
            yield row, RIPRESA, _process_s("import", file, f"--flows={scratch}/flows")


def drill(bench):
    yield Row("`ripresa drill` of reference.yaml, s", "10"), RIPRESA, _process_s("drill", REFERENCE)
    with tempfile.TemporaryDirectory(dir=bench.folder) as scratch:
        file = Path(scratch, "drilled.yaml")
        for size in (2,) if bench.sizes is QUICK else (2, 20):
            loop = {"repeat": {"count": size, "sequence": _script(Random(2), 2)}}
            for title, sequence in [
                (f"a flow with {size} steps", _script(Random(1), size)),
                (f"a loop with {size} rounds", [loop]),
            ]:
                file.write_text(as_yaml({"sequence": sequence}))
                yield Row(f"`ripresa drill` of {title}, s"), RIPRESA, _process_s("drill", file)


WORKLOADS = {
    "operate": operate,
    "export": export,
    "check": check,
    "import": importing,
    "drill": drill,
}
