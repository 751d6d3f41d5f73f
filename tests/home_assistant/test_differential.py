"""The same text runs as a script in a real Core and as a flow, and must make the same calls."""

import json
import re
import textwrap
from pathlib import Path

import pytest

from rig.engine import Engine
from rig.home_assistant_client import Refused
from rig.home_assistant_devices import Device
from rig.waiting import wait_until

SCRIPTS = {
    name: textwrap.dedent(body)
    for file in sorted(Path(__file__).with_name("scripts").glob("*.yaml"))
    for name, body in re.findall(r"^(\w+):\n((?: .*\n)+)", file.read_text(), re.MULTILINE)
}
INPUT = {"guest": "Anna", "tricky": "{{ 6 * 7 }}"}
RESET = [
    {"action": "input_boolean.turn_off", "entity_id": "all"},
    {"action": "input_number.set_value", "entity_id": "all", "data": {"value": 0}},
    {"action": "input_text.set_value", "entity_id": "all", "data": {"value": "blank"}},
    {"action": "input_select.select_first", "entity_id": "all"},
    {"action": "counter.reset", "entity_id": "all"},
]
# Core's word for how a script ended. `aborted` covers both a false condition and some errors.
ENDINGS = {"finished": {"completed"}, "error": {"failed"}, "aborted": {"completed", "failed"}}


class Bench:
    def __init__(self, house, folder):
        self.house, self.engine = house, Engine(folder, house.broker)
        self.switch = Device(house, "switch")
        entry, command = self.switch.registry_entry, house.admin.command
        command("config/area_registry/create", name="Study")
        command("config/label_registry/create", name="Visitors")
        command("config/entity_registry/update", entity_id="input_boolean.fan", area_id="study")
        command(
            "config/entity_registry/update", entity_id="input_boolean.guest", labels=["visitors"]
        )
        with (house.config / "scripts.yaml").open("w") as scripts:
            for name, text in SCRIPTS.items():
                text = text.replace("THE_DEVICE", f'"{entry["device_id"]}"')
                text = text.replace("THE_REGISTRY_ID", f'"{entry["id"]}"')
                text = text.replace("THE_SWITCH", self.switch.entity_id)
                scripts.write(f"{name}:\n{textwrap.indent(text, '  ')}")
                self.engine.write_flow(name, text)
        house.call("script.reload")
        self.events = house.admin.subscribe("subscribe_events")
        self.engine.environment = house.environment
        self.engine.start()

    def record(self, run):
        self.house.admin.command("execute_script", sequence=RESET)
        # A report comes after whatever the switch still had to say about the last script.
        for state in ("ON", "OFF"):
            self.switch.report(state)
            self.house.wait_for_state(self.switch.entity_id, state.lower())
        self.house.admin.command("get_config")
        self.events.clear()
        ending = run()
        self.house.admin.command("get_config")
        return [gist for event in self.events if (gist := _gist(event))], *ending

    def in_core(self, name):
        call = {"domain": "script", "service": name, "service_data": INPUT, "return_response": True}
        try:
            result = self.house.admin.command("call_service", **call)["response"]
        except Refused:
            result = None
        [trace] = self.house.admin.command("trace/list", domain="script", item_id=name)[-1:]
        return trace["script_execution"], result or None

    def in_ripresa(self, name):
        run_id = self.engine.dispatch(name, input=INPUT)

        def ended():
            state = self.engine.state(run_id)
            return state if state and state["status"] in ("completed", "failed") else None

        state = wait_until(ended, "the run to end")
        return state["status"], state["result"]


def _gist(event):
    data = event["data"]
    if event["event_type"] == "rig_event":
        return "event", json.dumps(data, sort_keys=True)
    if event["event_type"] != "call_service":
        return None
    given = dict(data["service_data"])
    for key in given.keys() & {"entity_id", "device_id", "area_id", "label_id"}:
        given[key] = given[key] if isinstance(given[key], list) else [given[key]]
    # As text, because in Python 1 equals both 1.0 and true.
    return f"{data['domain']}.{data['service']}", json.dumps(given, sort_keys=True)


@pytest.fixture(scope="module")
def bench(shared_house, tmp_path_factory):
    with shared_house.network.inside():
        if not shared_house.running:
            shared_house.start()
        bench = Bench(shared_house, tmp_path_factory.mktemp("differential"))
    yield bench
    bench.engine.kill()
    bench.switch.remove()
    shared_house.admin.hang_up()


@pytest.mark.full
@pytest.mark.xdist_group("home_assistant")
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_does_the_same_in_ripresa(bench, name):
    with bench.house.network.inside():
        (_, *their_calls), their_ending, their_result = bench.record(lambda: bench.in_core(name))
        our_calls, our_ending, our_result = bench.record(lambda: bench.in_ripresa(name))

    assert their_calls or their_result
    assert our_calls == their_calls
    assert our_result == their_result
    assert our_ending in ENDINGS[their_ending]
