"""Groups, `all` and scenes reach entities that a step does not name."""

import pytest

from rig.waiting import wait_until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]


@pytest.mark.parametrize("domain", ["switch", "homeassistant"])
def test_a_cancelled_run_switches_off_a_groups_members(house, ripresa, make_device, domain):
    heater = make_device("switch")
    house.call("group.set", object_id="heaters", entities=[heater.entity_id])
    run = ripresa.run(f"""
        sequence:
          - {{action: {domain}.turn_on, entity_id: group.heaters}}
          - wait_for_signal: enough
          - {{action: {domain}.turn_off, entity_id: group.heaters}}
    """)
    ripresa.wait_for_ledger(run, "confirmed")

    ripresa.command("cancel", run_id=run)

    ripresa.wait_for_ledger(run, "confirmed", "confirmed")
    assert heater.commands == ["ON", "OFF"]


def test_closing_all_valves_is_owed_to_the_one_that_was_opened(ripresa, make_device):
    lawn, beds = make_device("valve"), make_device("valve")
    run = ripresa.run(f"""
        sequence:
          - {{action: valve.open_valve, entity_id: {lawn.entity_id}}}
          - wait_for_signal: enough
          - {{action: valve.close_valve, entity_id: all}}
    """)
    ripresa.wait_for_ledger(run, "confirmed")

    ripresa.command("cancel", run_id=run)

    ripresa.wait_for_ledger(run, "confirmed", "confirmed")
    assert (lawn.commands, beds.commands) == (["OPEN", "CLOSE"], [])


def test_a_script_beside_a_pump_does_not_hide_that_it_is_switched_on(ripresa, make_device):
    pump = make_device("switch")
    run = ripresa.run(f"""
        sequence:
          - {{action: homeassistant.turn_on, entity_id: [{pump.entity_id}, script.chime]}}
          - wait_for_signal: enough
          - {{action: switch.turn_off, entity_id: {pump.entity_id}}}
    """)
    ripresa.wait_for_ledger(run, "sent")

    ripresa.command("cancel", run_id=run)

    ripresa.wait_for_ledger(run, "sent", "confirmed")
    assert pump.commands == ["ON", "OFF"]


def test_a_late_scene_asks_only_if_it_has_a_lock(house, ripresa, make_device):
    door, lamp = make_device("lock"), make_device("light")
    house.call("scene.create", scene_id="welcome", entities={door.entity_id: "unlocked"})
    house.call("scene.create", scene_id="cosy", entities={lamp.entity_id: "on"})
    steps = {
        "welcome": "{scene: scene.welcome}",
        "apply": f"{{action: scene.apply, data: {{entities: {{{door.entity_id}: unlocked}}}}}}",
        "cosy": "{action: scene.turn_on, entity_id: scene.cosy}",
    }
    for name, step in steps.items():
        ripresa.write_flow(name, f"{{late_after: 0.01, sequence: [{{delay: 3}}, {step}]}}")
    ripresa.start()
    *unlocking, _ = map(ripresa.dispatch, steps)
    ripresa.kill()
    house.call("rig.slow", seconds=5)

    ripresa.start()

    wait_until(lambda: lamp.state == "ON", "the lamp")
    for run in unlocking:
        held = ripresa.wait_for_run(run, "needs_attention")
        assert held["attention"]["cause"] == "late"
    assert door.commands == []
