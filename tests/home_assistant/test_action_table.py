import json
import subprocess

import pytest

from ripresa.engine.advice import owes
from ripresa.engine.home_assistant_actions import (
    DEVICE_ACTIONS,
    RULES,
    may_switch,
    rule_for,
    rules_by_entity,
)
from ripresa.engine.plan import Plan
from ripresa.language.definition import load_text
from ripresa.language.errors import FlowError
from ripresa.runtime.home_watchers.watchers import SENSOR_ON_TYPES

# The action and its data; then its class, what it switches, whether it is safe, and if it is risky.
CASES = [
    ("light.turn_on", {"brightness": 40}, ("set", "on", False, None)),
    ("light.turn_on", {"brightness_step": 10}, ("once", "on", False, None)),
    ("light.turn_on", {"brightness": 0}, ("set", "off", False, None)),
    ("light.toggle", {}, ("once", "on", False, None)),
    ("fan.increase_speed", {}, ("once", "on", False, None)),
    ("switch.turn_off", {}, ("set", "off", True, None)),
    ("fan.set_percentage", {"percentage": "0"}, ("set", "off", True, None)),
    ("climate.set_hvac_mode", {"hvac_mode": "heat"}, ("set", "on", False, None)),
    ("climate.set_hvac_mode", {"hvac_mode": "off"}, ("set", "off", True, None)),
    ("climate.set_temperature", {"temperature": 21}, ("set", None, False, None)),
    ("climate.set_temperature", {"hvac_mode": "heat"}, ("set", "on", False, None)),
    ("water_heater.set_temperature", {"operation_mode": "off"}, ("set", "off", True, None)),
    ("cover.set_cover_position", {"position": 100}, ("set", "on", False, True)),
    ("valve.set_valve_position", {"position": 30}, ("set", "on", False, True)),
    ("valve.set_valve_position", {"position": 0}, ("set", "off", True, None)),
    ("cover.open_cover", {}, ("set", "on", False, True)),
    ("cover.close_cover", {}, ("set", "off", False, None)),
    ("lock.unlock", {}, ("set", "on", False, True)),
    ("lock.lock", {}, ("set", "off", False, None)),
    ("alarm_control_panel.alarm_disarm", {}, ("set", None, False, True)),
    ("notify.mobile_app_anna", {}, ("once", None, False, False)),
    ("script.turn_on", {}, ("once", None, False, None)),
    ("petkit.feed", {}, ("once", None, False, None)),
    ("weather.get_forecasts", {}, ("read", None, False, None)),
]


@pytest.mark.parametrize(("action", "data", "expected"), CASES)
def test_an_action_is_classed_by_its_name_and_its_data(action, data, expected):
    rule = rule_for(action, data)
    assert (rule.effect, rule.switches, rule.safe, rule.risky) == expected
    assert rule.switches is None or may_switch(action, rule.switches)


def test_the_generic_turn_on_is_as_repeatable_as_each_of_its_entities():
    entity_ids = ["switch.pump", "script.feed", "cover.garage", "sensor.power"]
    rules = rules_by_entity("homeassistant.turn_on", {}, entity_ids)
    assert {name: rule.effect for name, rule in rules.items()} == {
        "switch.pump": "set",
        "script.feed": "once",
    }


@pytest.mark.parametrize(
    ("level", "owed"),
    [("10", []), ("0", ["off for light.hall"]), ("'{{ x }}'", ["off for light.hall"])],
)
def test_check_does_not_take_dimming_for_an_off(level, owed):
    step = "{action: light.turn_on, entity_id: light.hall, data: {brightness: %s}}"
    definition = load_text("hall", f"sequence: [{step % 255}, {step % level}]")
    assert owes(Plan(definition)) == owed


def test_old_and_new_spellings_are_one_definition():
    old = "sequence: [{service: Light.Turn_On, entity_id: light.hall, data_template: {a: 1}}]"
    new = "sequence: [{action: light.turn_on, target: {entity_id: light.hall}, data: {a: 1}}]"
    assert load_text("hall", old).hash == load_text("hall", new).hash


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("{action: turn_on}", "light.turn_on"),
        ("{action: light.turn_on, target: {entity: light.hall}}", "Did you mean 'entity_id'"),
        ("{action: light.turn_on, target: light.hall}", "a mapping"),
        ("{action: lock.lock, confirm: {state: locked, until: '{{ true }}'}}", "either"),
        ("{scene: evening}", "scene.evening"),
    ],
)
def test_a_mistake_in_a_step_is_named(step, message):
    with pytest.raises(FlowError, match=message):
        load_text("hall", f"sequence: [{step}]")


@pytest.mark.full
def test_the_tables_agree_with_core():
    from rig.home_assistant import INSTALL

    program = """
import json, pathlib, sys, yaml
from homeassistant import components
from homeassistant.components.binary_sensor.device_trigger import TURNED_ON
files = {d: pathlib.Path(components.__path__[0], d, "services.yaml") for d in sys.argv[1:]}
actions = [f"{d}.{n}" for d, f in files.items() for n in yaml.safe_load(f.read_text())]
print(json.dumps([actions, list(TURNED_ON)]))
"""
    ours = {*RULES, *DEVICE_ACTIONS.values()} - {"notify.mobile_app"}
    domains = {name.partition(".")[0] for name in ours}
    output = subprocess.check_output([INSTALL / "venv/bin/python", "-c", program, *domains])
    actions, turned_on = json.loads(output)
    assert ours - set(actions) == set()
    assert set(turned_on) == SENSOR_ON_TYPES
