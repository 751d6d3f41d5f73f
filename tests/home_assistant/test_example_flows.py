"""The examples that need Home Assistant, with only their entities and their long waits changed."""

import pytest

from rig.manual import ROOT, example
from rig.ports import free_port
from rig.waiting import wait_until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]

LAWN = example("README.md", "Ripresa")


def adapted(text, changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


def approve(ripresa, run):
    question = ripresa.wait_for_run(run, "waiting", waiting_for="approval")["waiting_for"]
    assert ripresa.command("approve", approval_id=question["approval_id"])["ok"]


def test_the_garage_asks_and_closes_unless_somebody_closes_it_first(ripresa, make_device):
    door = make_device("cover")
    changes = {
        "cover.garage_door": door.entity_id,
        "initial_state: false": "",
        "minutes: 15": "seconds: 0.1",
    }
    ripresa.write_flow(
        "garage", adapted((ROOT / "flows/garage_left_open.yaml").read_text(), changes)
    )
    ripresa.start()
    wait_until(lambda: "seen" in str(ripresa.journaled("SELECT * FROM notes")), "the first look")

    def leave_open(time):
        door.report("open")
        asked = ripresa.client.wait_for(
            "ripresa/events", lambda m: "requested" in m.text, count=time
        )
        return asked.json["run_id"]

    first = leave_open(1)
    door.report("closed")
    assert ripresa.wait_for_run(first, "cancelled")["error"]["code"] == "withdrawn"
    second = leave_open(2)
    approve(ripresa, second)

    ripresa.wait_for_run(second, "completed")
    ripresa.wait_for_ledger(second, "confirmed")
    assert door.commands == ["CLOSE"]


def test_the_bedtime_check_lists_just_what_did_not_obey(house, ripresa, make_device):
    front, back, kitchen, lounge = map(make_device, ("lock", "lock", "light", "light"))
    for device, state in ((front, "UNLOCKED"), (back, "UNLOCKED"), (kitchen, "ON")):
        device.report(state)
        house.wait_for_state(device.entity_id, state.lower())
    back.leads_to["LOCK"] = "UNLOCKED"
    changes = {
        "lock.front_door": front.entity_id,
        "lock.back_door": back.entity_id,
        "light.kitchen": kitchen.entity_id,
        "light.living_room": lounge.entity_id,
        "timeout: 15": "timeout: 3",
    }

    run = ripresa.run(adapted((ROOT / "flows/bedtime_check.yaml").read_text(), changes))

    ripresa.wait_for_run(run, "completed")
    notifications = house.admin.command("persistent_notification/get")
    assert [each["message"] for each in notifications if each["title"] == "Bedtime check"] == [
        f"Go and look at: {back.entity_id}"
    ]
    assert (front.state, kitchen.state, back.commands) == ("LOCKED", "OFF", ["LOCK", "LOCK"])


def test_the_readmes_valve_closes_when_the_run_is_cancelled(ripresa, make_device):
    valve = make_device("valve")
    run = ripresa.run(adapted(LAWN, {"valve.lawn": valve.entity_id}))
    approve(ripresa, run)
    ripresa.wait_for_ledger(run, "confirmed")

    ripresa.command("cancel", run_id=run)

    ripresa.wait_for_ledger(run, "confirmed", "confirmed")
    assert valve.commands == ["OPEN", "CLOSE"]


def test_the_readmes_valve_asks_before_it_opens_late(house, ripresa, make_device):
    valve = make_device("valve")
    nobody = f"http://127.0.0.1:{free_port()}"
    ripresa.environment = house.environment | {"RIPRESA_HOME_ASSISTANT": nobody}
    run = ripresa.run(adapted(LAWN, {"valve.lawn": valve.entity_id}) + "late_after: 0.01\n")
    approve(ripresa, run)
    ripresa.wait_for_run(run, "waiting", waiting_for="connection")
    ripresa.kill()
    # An outage of under a second does not count.
    house.call("rig.slow", seconds=2)

    ripresa.environment = house.environment
    ripresa.start()

    assert ripresa.wait_for_run(run, "needs_attention")["attention"]["cause"] == "late"
    assert valve.commands == []
