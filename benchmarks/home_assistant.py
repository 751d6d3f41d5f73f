"""Ripresa beside a real Home Assistant Core. Needs root and script/setup/home-assistant."""

import contextlib
import json
import os
import queue
import statistics
import sys
import tempfile
import time
from pathlib import Path

import processes
from contenders import BATCH, HERE
from remote import both_sizes
from rig.engine import Engine
from rig.home_assistant import INSTALL, House
from rig.home_assistant_devices import Device
from rig.waiting import TIMEOUT_S, wait_until
from varied_flows import as_yaml
from workloads import RIPRESA, Row

WARM_UP = 20
PAUSE_S = 0.02
NO_GUEST = {"condition": "state", "entity_id": "input_boolean.guest", "state": "off"}
CASES = {
    "A state trigger to an action": [],
    "With a state condition": [NO_GUEST],
    "With a template condition": ["{{ is_state('input_boolean.guest', 'off') }}"],
}
FLOWS = 50
SENSORS_PER_METER = 10
REPORTS = 500


@contextlib.contextmanager
def _house_and_engine(bench):
    with (
        tempfile.TemporaryDirectory(dir=bench.folder) as folder,
        House(Path(folder, "house")) as house,
        house.network.inside(),
    ):
        engine = Engine(Path(folder, "ripresa"), house.broker)
        engine.environment = house.environment
        try:
            yield house, engine
        finally:
            engine.kill()


def _can_run():
    if os.geteuid() == 0 and (INSTALL / "installed").exists():
        return True
    print("Left out: Home Assistant needs root and script/setup/home-assistant.", file=sys.stderr)
    return False


class Room:
    """A motion sensor and a lamp, both over MQTT."""

    def __init__(self, house, conditions=()):
        self.sensor, self.lamp = Device(house, "binary_sensor"), Device(house, "switch")
        self.automation = {
            "mode": "parallel",
            "triggers": [{"trigger": "state", "entity_id": self.sensor.entity_id, "to": "on"}],
            "conditions": list(conditions),
            "actions": [{"action": "switch.turn_on", "target": {"entity_id": self.lamp.entity_id}}],
        }
        self._lit = queue.SimpleQueue()
        self.lamp.on_command = lambda _: self._lit.put(time.perf_counter())

    def walk_in_ms(self):
        """From the sensor's report until the lamp has its command."""
        began = time.perf_counter()
        self.sensor.report("ON")
        lit_at = self._lit.get(timeout=TIMEOUT_S)
        time.sleep(PAUSE_S)
        self.sensor.report("OFF")
        self.lamp.report("OFF")
        time.sleep(PAUSE_S)
        return (lit_at - began) * 1000

    def pace_until_lit(self):
        """Returns when that was."""
        while not self._lit.empty():
            self._lit.get()
        deadline = time.perf_counter() + TIMEOUT_S
        while self._lit.empty() and time.perf_counter() < deadline:
            self.sensor.report("OFF")
            self.sensor.report("ON")
            time.sleep(PAUSE_S)
        return self._lit.get_nowait()


def trigger_to_action(bench):
    """The same automation in Core and in Ripresa. They take turns, to meet the same load."""
    if not _can_run():
        return
    with _house_and_engine(bench) as (house, engine):
        pairs = {case: (Room(house, given), Room(house, given)) for case, given in CASES.items()}
        natives = [native.automation for native, _ in pairs.values()]
        (house.config / "automations.yaml").write_text(as_yaml(natives))
        house.call("automation.reload")
        for number, (_, ours) in enumerate(pairs.values()):
            engine.write_flow(f"motion_{number}", as_yaml(ours.automation))
        engine.launch()
        wait_until(lambda: "Connected to Home Assistant" in engine.log, "the connection")
        time.sleep(1)
        rounds = [
            {case: [room.walk_in_ms() for room in pair] for case, pair in pairs.items()}
            for _ in range(WARM_UP + bench.sizes.runs)
        ]
    for case in CASES:
        native, ours = (
            statistics.median(one[case][side] for one in rounds[WARM_UP:]) for side in (0, 1)
        )
        yield Row(f"{case}, in Home Assistant alone, p50 ms"), RIPRESA, native
        yield Row(f"{case}, through Ripresa, p50 ms"), RIPRESA, ours
        yield Row(f"{case}, ms more", "3"), RIPRESA, ours - native


class Meters:
    """MQTT devices with ten sensors each, which are in Core's registries as real ones are."""

    def __init__(self, house):
        self._house, self._mqtt = house, house.broker.client()
        self._count = self._reports = 0

    @staticmethod
    def entity_id(meter, sensor=0):
        return f"sensor.meter_{meter}_channel_{sensor}"

    def grow_to(self, entities):
        for meter in range(self._count, entities // SENSORS_PER_METER):
            sensors = {
                f"channel_{sensor}": {
                    "platform": "sensor",
                    "name": f"Channel {sensor}",
                    "unique_id": f"meter_{meter}_{sensor}",
                    "device_class": "power",
                    "state_class": "measurement",
                    "unit_of_measurement": "W",
                }
                for sensor in range(SENSORS_PER_METER)
            }
            config = {
                "device": {"identifiers": [f"meter_{meter}"], "name": f"Meter {meter}"},
                "origin": {"name": "benchmark"},
                "state_topic": f"meters/{meter}",
                "components": sensors,
            }
            self._mqtt.publish(f"meters/{meter}", "0", retain=True)
            self._mqtt.publish(f"homeassistant/device/meter_{meter}/config", config)
            self._count += 1
        self._wait_for(self._count - 1, "0")

    def _wait_for(self, meter, state):
        last = self.entity_id(meter, SENSORS_PER_METER - 1)
        wait_until(lambda: time.sleep(0.1) or self._house.state(last) == state, last, 600)

    def report(self, count, first_meter):
        """Returns how many states that changed."""
        for number in range(count):
            self._reports += 1
            meter = first_meter + number % (self._count - first_meter)
            self._mqtt.publish(f"meters/{meter}", str(self._reports))
        self._wait_for(meter, str(self._reports))
        return count * SENSORS_PER_METER

    def close(self):
        self._mqtt.close()


def _as_in_the_editor(house, entity_id, **trigger):
    """A device trigger, which names its entity by the ID that it has in the registry."""
    entry = house.admin.command("config/entity_registry/get", entity_id=entity_id)
    names = {"device_id": entry["device_id"], "entity_id": entry["id"]}
    return {"trigger": "device", "domain": entity_id.partition(".")[0], **names, **trigger}


def _watching(house, number, entity_id):
    """A flow that watches a sensor for what it never says."""
    triggers = [
        {"trigger": "state", "entity_id": entity_id, "to": "overload"},
        {"trigger": "numeric_state", "entity_id": entity_id, "below": -1, "for": {"minutes": 5}},
        {"trigger": "template", "value_template": f"{{{{ states('{entity_id}') | int(0) < 0 }}}}"},
        _as_in_the_editor(house, entity_id, type="power", below=-1),
    ]
    tell = {"action": "persistent_notification.create", "data": {"message": f"Look at {number}"}}
    return {"triggers": [triggers[number % 4]], "conditions": [NO_GUEST], "actions": [tell]}


def _start_runs(engine, flow, count):
    for sent in range(0, count, BATCH):
        for _ in range(min(BATCH, count - sent) - 1):
            engine.client.publish("ripresa/cmd/dispatch", json.dumps({"flow": flow}))
        engine.dispatch(flow)


def _park(engine, count):
    (engine.flows / "parked.yaml").write_text((HERE / "flows/parked.yaml").read_text())
    _start_runs(engine.start(), "parked", count)
    engine.stop()
    engine.client.close()


def big_home(bench):
    if not _can_run():
        return
    parked, watched_meters = bench.sizes.parked, FLOWS // SENSORS_PER_METER
    sizes = [max(size, 2 * FLOWS) for size in both_sizes(bench, 500)]
    with _house_and_engine(bench) as (house, engine), contextlib.closing(Meters(house)) as meters:
        meters.grow_to(sizes[0])
        for number in range(FLOWS - 1):
            entity_id = meters.entity_id(*divmod(number, SENSORS_PER_METER))
            engine.write_flow(f"flow_{number}", as_yaml(_watching(house, number, entity_id)))
        room = Room(house, [NO_GUEST])
        motion = _as_in_the_editor(house, room.sensor.entity_id, type="turned_on")
        engine.write_flow("motion", as_yaml(room.automation | {"triggers": [motion]}))
        _park(engine, parked)
        for size in sizes:
            meters.grow_to(size)
            home = f"A home of {size:,} entities"
            for _ in range(3):
                engine.kill()
                launched_at = time.perf_counter()
                engine.launch()
                ready_s = room.pace_until_lit() - launched_at
                yield Row(f"{home}, from launch until a trigger acts, s"), RIPRESA, ready_s
            # The parked runs' states are still going out.
            time.sleep(3)
            pid = engine.process.pid
            memory = Row(f"{home}, memory with {parked:,} parked, MiB", "65")
            yield memory, RIPRESA, processes.memory_mib(pid)
            before_s = processes.main_thread_cpu_s(pid)
            changes = meters.report(REPORTS, watched_meters)
            cpu_us = (processes.main_thread_cpu_s(pid) - before_s) * 1e6 / changes
            yield Row(f"{home}, CPU µs for a change that no flow watches"), RIPRESA, cpu_us
        assert " ERROR " not in engine.log and "cannot fire" not in engine.log, engine.log


def trigger_waits(bench):
    """Unlike other parked runs, each of these keeps a watcher in memory."""
    if not _can_run():
        return
    with _house_and_engine(bench) as (house, engine):
        wait = {"wait_for_trigger": Room(house).automation["triggers"]}
        engine.write_flow("waits", as_yaml({"mode": "parallel", "max": 10**5, "sequence": [wait]}))
        engine.start()
        memory_mib = []
        # The first lot also fills the cache of runs.
        for _ in range(2):
            _start_runs(engine, "waits", bench.sizes.parked)
            time.sleep(3)
            memory_mib.append(processes.memory_mib(engine.process.pid))
        each_kib = (memory_mib[1] - memory_mib[0]) * 1024 / bench.sizes.parked
        yield Row("Memory for each run that waits for a state trigger, KiB"), RIPRESA, each_kib


WORKLOADS = {
    workload.__name__: workload for workload in [trigger_to_action, big_home, trigger_waits]
}
