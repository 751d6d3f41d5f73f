"""Trigger to action through Ripresa, beside the same automation inside Home Assistant.

Run it as root, after script/setup/home-assistant:

    PYTHONPATH=tests .venv/bin/python benchmarks/home_assistant.py

A motion sensor reports over MQTT, and the clock stops when the lamp has its command. The contenders
take turns, so that they meet the same load.
"""

import os
import platform
import queue
import statistics
import tempfile
import textwrap
import time
from pathlib import Path

import click

from rig.engine import Engine
from rig.home_assistant import House
from rig.home_assistant_devices import Device
from rig.waiting import TIMEOUT_S, wait_until

WARM_UP = 20
PAUSE_S = 0.02
AUTOMATION = """\
mode: parallel
triggers:
  - {{trigger: state, entity_id: {sensor}, to: "on"}}
conditions: {conditions}
actions:
  - {{action: switch.turn_on, target: {{entity_id: {lamp}}}}}
"""
CASES = {
    "State trigger, one action": "[]",
    "With a state condition": '[{condition: state, entity_id: input_boolean.guest, state: "off"}]',
}


class Room:
    def __init__(self, house, conditions):
        self.sensor, self.lamp = Device(house, "binary_sensor"), Device(house, "switch")
        self.text = AUTOMATION.format(
            sensor=self.sensor.entity_id, lamp=self.lamp.entity_id, conditions=conditions
        )
        self.delays_ms = []
        self._lit = queue.SimpleQueue()
        self.lamp.on_command = lambda _: self._lit.put(time.perf_counter())

    def walk_in(self):
        began = time.perf_counter()
        self.sensor.report("ON")
        self.delays_ms.append((self._lit.get(timeout=TIMEOUT_S) - began) * 1000)
        time.sleep(PAUSE_S)
        self.sensor.report("OFF")
        self.lamp.report("OFF")
        time.sleep(PAUSE_S)

    def percentiles(self):
        cuts = statistics.quantiles(self.delays_ms[WARM_UP:], n=100)
        return cuts[49], cuts[94]


def measure(house, engine, rounds):
    rooms = {case: (Room(house, given), Room(house, given)) for case, given in CASES.items()}
    with (house.config / "automations.yaml").open("w") as automations:
        for number, (native, ours) in enumerate(rooms.values()):
            automations.write(f"-\n{textwrap.indent(native.text, '  ')}")
            engine.write_flow(f"motion_{number}", ours.text)
    house.call("automation.reload")
    engine.environment = house.environment
    engine.start()
    wait_until(lambda: "Connected to Home Assistant" in engine.log, "the connection")
    # It would record every state that the engine publishes, in the process that keeps the time.
    engine.client.close()
    time.sleep(1)
    for _ in range(WARM_UP + rounds):
        for pair in rooms.values():
            for room in pair:
                room.walk_in()
    return rooms


@click.command()
@click.option("--rounds", default=300, show_default=True)
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="A folder on the disk to measure. Not a tmpfs: syncs cost nothing there.",
)
def main(rounds, folder):
    click.echo(f"{platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    with (
        tempfile.TemporaryDirectory(dir=folder, prefix=".benchmark-") as scratch,
        House(Path(scratch, "house")) as house,
        house.network.inside(),
    ):
        engine = Engine(Path(scratch, "ripresa"), house.broker)
        try:
            rooms = measure(house, engine, rounds)
        finally:
            engine.kill()
    click.echo("| Milliseconds, median (95th percentile) | Home Assistant | Ripresa | Added |")
    click.echo("|---|---|---|---|")
    for case, pair in rooms.items():
        native, ours = (room.percentiles() for room in pair)
        figures = " | ".join(f"{median:.1f} ({tail:.1f})" for median, tail in (native, ours))
        click.echo(f"| {case} | {figures} | {ours[0] - native[0]:.1f} |")


if __name__ == "__main__":
    main()
