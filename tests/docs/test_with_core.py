"""The manual's walk-throughs, followed beside the real Core. Only names and waits are changed."""

import json
from contextlib import closing

import pytest
import yaml

from rig.manual import example
from rig.phone import Phone
from rig.waiting import wait_until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]


def press(house, button):
    wait_until(lambda: house.state(button) not in (None, "unavailable"), button)
    house.call("button.press", button)


def test_the_first_flow_survives_a_restart(house, ripresa, make_device):
    lamp = make_device("light")
    flow = example("DOCS.md", "lamp.yaml").replace("light.kitchen", lamp.entity_id)
    ripresa.write_flow("lamp", flow.replace("minutes: 2", "seconds: 3"))
    ripresa.environment = house.environment
    ripresa.start()

    press(house, "button.ripresa_lamp_start")
    house.wait_for_state(lamp.entity_id, "on")
    ripresa.kill()
    assert lamp.commands == ["ON"]
    ripresa.start()

    house.wait_for_state("sensor.ripresa_lamp_status", "completed")
    house.wait_for_state(lamp.entity_id, "off")


def test_the_first_approval_is_answered_on_a_phone(house, ripresa, make_device):
    valve = make_device("switch")
    flow = example("DOCS.md", "garden.yaml").replace("switch.garden_valve", valve.entity_id)
    ripresa.write_flow("garden", flow)
    options = yaml.safe_load(example("DOCS.md", "options"))
    with closing(Phone(house, house.add_user(*options["default_approvers"]))) as phone:
        options["notify"] = phone.action
        (ripresa.data / "options.json").write_text(json.dumps(options))
        ripresa.environment = house.environment
        ripresa.start()

        press(house, "button.ripresa_garden_start")
        phone.wait_for("Water the garden?")
        ripresa.kill()
        ripresa.start()
        phone.tap(phone.wait_for("Water the garden?", count=2).buttons["Approve"])

        house.wait_for_state(valve.entity_id, "on")
    press(house, "button.ripresa_garden_cancel")
    house.wait_for_state(valve.entity_id, "off")


def test_a_script_starts_a_flow(house, ripresa, instantiate):
    ripresa.write_flow("feed_the_cat", "sequence: [{stop: Fed, response_variable: portions}]")
    ripresa.start()
    script = instantiate("script", "start_flow.yaml", flow="feed_the_cat", wait_for_result=True)
    text = example("docs/dashboard.md", "In Home Assistant").replace("script.feed_the_cat", script)
    sequence = [*yaml.safe_load(text), {"stop": "Done", "response_variable": "fed"}]

    fed = house.admin.command("execute_script", sequence=sequence)["response"]

    assert (fed["ok"], fed["result"]) == (True, 2)
