"""Devices that do not do as they are told, behind a real Core that always says `success`."""

import pytest

from rig.waiting import wait_until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]


def test_missed_commands_are_sent_again_to_just_those_who_missed_them(house, ripresa, make_device):
    deaf, willing, relapsing = make_device("switch"), make_device("switch"), make_device("light")
    deaf.commands_to_miss = 1
    relapsing.report("ON")
    house.wait_for_state(relapsing.entity_id, "on")
    relapsing.on_command = lambda _: len(relapsing.commands) == 1 and relapsing.report("ON")
    run = ripresa.run(f"""
        sequence:
          - {{action: switch.turn_on, entity_id: [{deaf.entity_id}, {willing.entity_id}]}}
          - {{action: light.turn_off, entity_id: {relapsing.entity_id}}}
    """)
    ripresa.wait_for_run(run, "completed")
    house.wait_for_state(willing.entity_id, "on")
    willing.report("OFF")

    ripresa.wait_for_ledger(run, "confirmed", "confirmed")

    assert (deaf.commands, willing.commands) == (["ON", "ON"], ["ON"])
    assert (relapsing.state, relapsing.commands) == ("OFF", ["OFF", "OFF"])


def test_a_command_that_never_shows_is_listed_and_told(ripresa, make_device):
    radiator = make_device("switch")
    radiator.commands_to_miss = 99
    run = ripresa.run(f"""
        late_after: 0.5
        sequence: [{{action: switch.turn_on, entity_id: {radiator.entity_id}}}]
    """)

    ripresa.wait_for_ledger(run, "unconfirmed")

    event = ripresa.client.wait_for("ripresa/events", lambda m: "unconfirmed" in m.text)
    assert event.json["run_id"] == run
    [listed] = wait_until(lambda: ripresa.state(run)["unconfirmed"], "the listing")
    assert radiator.entity_id in listed["target"]


def test_an_old_retry_gives_way_to_a_newer_command(house, ripresa, make_device):
    heater = make_device("switch")
    heater.commands_to_miss = 1
    ripresa.write_flow(
        "off", f"sequence: [{{action: switch.turn_off, entity_id: {heater.entity_id}}}]"
    )
    on = ripresa.run(f"""
        sequence:
          - {{action: switch.turn_on, entity_id: {heater.entity_id}, confirm: {{timeout: 3}}}}
    """)
    wait_until(lambda: heater.commands, "the first command")

    ripresa.dispatch("off")

    ripresa.wait_for_ledger(on, "superseded")
    assert (heater.state, heater.commands.count("ON")) == ("OFF", 1)


def test_a_garage_door_that_reversed_is_not_closed_again(house, ripresa, make_device):
    garage = make_device("cover")
    garage.report("open")
    garage.leads_to["CLOSE"] = "closing"
    house.wait_for_state(garage.entity_id, "open")
    run = ripresa.run(f"sequence: [{{action: cover.close_cover, entity_id: {garage.entity_id}}}]")
    house.wait_for_state(garage.entity_id, "closing")
    ripresa.wait_for_run(run, "completed")
    ripresa.wait_for_ledger(run, "pending")

    garage.report("open")

    ripresa.wait_for_ledger(run, "superseded")
    assert garage.commands == ["CLOSE"]


def test_a_relay_that_pulses_is_confirmed_by_its_pulse(ripresa, make_device):
    opener = make_device("switch")
    opener.on_command = lambda _: opener.report("OFF")
    run = ripresa.run(f"sequence: [{{action: switch.turn_on, entity_id: {opener.entity_id}}}]")
    ripresa.wait_for_ledger(run, "confirmed")
    assert opener.commands == ["ON"]


def test_a_toggle_is_never_repeated_and_late_evidence_settles_it(ripresa, make_device):
    pump = make_device("switch")
    pump.commands_to_miss = 1
    run = ripresa.run(f"""
        sequence:
          - {{action: switch.toggle, entity_id: {pump.entity_id}, confirm: {{timeout: 0.2}}}}
    """)
    assert ripresa.wait_for_run(run, "needs_attention")["attention"]["cause"] == "in_doubt"

    pump.report("ON")

    ripresa.wait_for_run(run, "completed")
    assert pump.commands == ["ON"]


def test_confirm_takes_a_list_of_states_another_entity_and_a_repair(ripresa, make_device):
    gate, relay, flow, repair = map(make_device, ("cover", "switch", "binary_sensor", "button"))
    gate.leads_to["OPEN"] = "opening"
    run = ripresa.run(f"""
        sequence:
          - action: cover.open_cover
            entity_id: {gate.entity_id}
            confirm: {{state: [opening, open]}}
          - action: switch.turn_on
            entity_id: {relay.entity_id}
            confirm: {{entity_id: {flow.entity_id}, state: on, timeout: 0.3}}
            retry: {{attempts: 2}}
            continue_on_error: true
            response_variable: pump
          - if: "{{{{ pump.status == 'unconfirmed' }}}}"
            then: {{action: button.press, entity_id: {repair.entity_id}}}
    """)

    ripresa.wait_for_ledger(run, "confirmed", "unconfirmed", "sent")

    wait_until(lambda: repair.commands, "the repair")
    assert (gate.commands, relay.commands) == (["OPEN"], ["ON", "ON"])


def test_until_waits_for_what_the_action_is_for(house, ripresa, make_device):
    heater, thermometer = make_device("switch"), make_device("sensor")
    run = ripresa.run(f"""
        variables: {{goal: 20}}
        sequence:
          - action: switch.turn_on
            entity_id: {heater.entity_id}
            confirm:
              until: "{{{{ states('{thermometer.entity_id}') | float(0) >= goal }}}}"
              timeout: 600
    """)
    house.wait_for_state(heater.entity_id, "on")
    thermometer.report("19")
    house.wait_for_state(thermometer.entity_id, "19")
    ripresa.wait_for_run(run, "waiting", waiting_for="device")

    thermometer.report("20.5")

    ripresa.wait_for_ledger(run, "confirmed")


def test_an_optimistic_or_unchanged_state_is_only_assumed(house, ripresa, make_device):
    blind, already_locked = make_device("switch", state_topic=None), make_device("lock")
    house.call("switch.turn_off", blind.entity_id)
    run = ripresa.run(f"""
        sequence:
          - {{action: switch.turn_on, entity_id: {blind.entity_id}}}
          - {{action: lock.lock, entity_id: {already_locked.entity_id}}}
    """)
    ripresa.wait_for_ledger(run, "assumed", "assumed")


def test_a_cancelled_run_switches_off_just_what_it_switched_on(house, ripresa, make_device):
    zone, other_zone = make_device("switch"), make_device("switch")
    entry = zone.registry_entry
    run = ripresa.run(f"""
        sequence:
          - device_id: "{entry["device_id"]}"
            domain: switch
            entity_id: "{entry["id"]}"
            type: turn_on
          - wait_for_signal: enough
          - {{action: switch.turn_off, entity_id: [{zone.entity_id}, {other_zone.entity_id}]}}
    """)
    ripresa.wait_for_ledger(run, "confirmed")

    ripresa.command("cancel", run_id=run)

    ripresa.wait_for_ledger(run, "confirmed", "confirmed")
    assert (zone.commands, other_zone.commands) == (["ON", "OFF"], [])


def test_a_cancelled_run_switches_off_what_it_toggled(ripresa, make_device):
    pump = make_device("switch")
    run = ripresa.run(f"""
        sequence:
          - {{action: switch.toggle, entity_id: {pump.entity_id}}}
          - wait_for_signal: enough
          - {{action: switch.turn_off, entity_id: {pump.entity_id}}}
    """)
    ripresa.wait_for_run(run, "waiting", waiting_for="signal")

    ripresa.command("cancel", run_id=run)

    wait_until(lambda: pump.commands == ["ON", "OFF"], "the owed off")


def test_json_reaches_an_mqtt_device_as_text(house, ripresa):
    display = house.broker.client("display/set")
    ripresa.run("""
        sequence:
          - action: mqtt.publish
            data: {topic: display/set, payload: "{{ {'on': true} | to_json }}"}
    """)
    assert display.wait_for("display/set").json == {"on": True}
