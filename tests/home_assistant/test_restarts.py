"""`ripresa serve` and a real Core, each killed in the middle of something."""

import pytest

from rig.waiting import wait_until
from ripresa.engine.events import CATCH_UP_S

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]


@pytest.mark.parametrize("victims", ["ripresa", "core", "ripresa and core"])
def test_lamp_on_delay_lamp_off_ends_with_the_lamp_off(house, ripresa, make_device, victims):
    lamp = make_device("switch")
    run = ripresa.run(f"""
        sequence:
          - {{action: switch.turn_on, target: {{entity_id: {lamp.entity_id}}}}}
          - delay: 4
          - {{action: switch.turn_off, target: {{entity_id: {lamp.entity_id}}}}}
    """)
    ripresa.wait_for_ledger(run, "confirmed")

    if "ripresa" in victims:
        ripresa.kill()
    if "core" in victims:
        house.kill()
    assert lamp.commands == ["ON"]
    if "ripresa" in victims:
        ripresa.start()
    if "core" in victims:
        house.start()

    ripresa.wait_for_run(run, "completed")
    ripresa.wait_for_ledger(run, "confirmed", "confirmed")
    assert (lamp.state, lamp.commands) == ("OFF", ["ON", "OFF"])


def test_a_hold_outlives_a_restart_of_both_and_the_restart_feeds_no_cat(
    house, ripresa, make_device
):
    door, feeder, meal_time = map(make_device, ("lock", "button", "binary_sensor"))
    meal_time.report("ON")
    house.wait_for_state(meal_time.entity_id, "on")
    ripresa.write_flow(
        "feed",
        f"""
        triggers: [{{trigger: state, entity_id: {meal_time.entity_id}, to: "on"}}]
        actions: [{{action: button.press, entity_id: {feeder.entity_id}}}]
        """,
    )
    ripresa.write_flow(
        "door",
        f"""
        triggers: [{{trigger: state, entity_id: {door.entity_id}, to: unlocked, for: 4}}]
        actions:
          - write: {{topic: door/since, payload: "{{{{ trigger.to_state.context.id }}}}"}}
        """,
    )
    told = house.broker.client("door/since")

    def is_noted(word):
        return wait_until(lambda: word in str(ripresa.journaled("SELECT * FROM notes")), word)

    ripresa.start()
    is_noted("seen")
    door.report("UNLOCKED")
    is_noted("until")
    unlocking = house.entity(door.entity_id)["context"]["id"]

    ripresa.kill()
    house.kill()
    ripresa.start()
    house.start()

    assert told.wait_for("door/since").text == unlocking
    house.wait_for_state(meal_time.entity_id, "on")
    meal_time.report("OFF")
    house.wait_for_state(meal_time.entity_id, "off")
    assert ripresa.journaled("SELECT flow FROM runs") == [("door",)]
    meal_time.report("ON")
    wait_until(lambda: feeder.commands, "the meal")


def test_overdue_work_waits_for_core_and_then_for_its_device(house, ripresa, make_device):
    feeder, door = make_device("button"), make_device("binary_sensor")
    ripresa.write_flow("without_core", "sequence: [write: {topic: pump/set, payload: 'OFF'}]")
    ripresa.write_flow(
        "check",
        f"""
        sequence:
          - wait_for_signal: go
          - {{condition: state, entity_id: {door.entity_id}, state: "off"}}
          - stop: The door is shut
            error: true
        """,
    )
    run = ripresa.run(f"""
        sequence:
          - wait_for_signal: go
          - {{action: button.press, entity_id: {feeder.entity_id}}}
    """)
    check = ripresa.dispatch("check")
    house.kill()
    wait_until(lambda: "Waiting for Home Assistant" in ripresa.log, "the loss to show")
    for device, run_id in ((feeder, run), (door, check)):
        device.go_offline()
        ripresa.command("signal", run_id=run_id, name="go")
        ripresa.wait_for_run(run_id, "waiting", waiting_for="connection")
    ripresa.wait_for_run(ripresa.dispatch("without_core"), "completed")

    house.start()
    state = ripresa.wait_for_run(run, "waiting", waiting_for="device")
    assert feeder.entity_id in state["waiting_for"]["message"]
    feeder.come_online()
    door.come_online()

    ripresa.wait_for_run(run, "completed")
    wait_until(lambda: feeder.commands, "the meal")
    assert feeder.commands == ["PRESS"]
    assert ripresa.wait_for_run(check, "failed")["error"]["message"] == "The door is shut"


def test_an_off_stays_pending_until_the_valve_is_back(house, ripresa, make_device):
    valve = make_device("valve")
    run = ripresa.run(f"""
        sequence:
          - {{action: valve.open_valve, entity_id: {valve.entity_id}, confirm: true}}
          - wait_for_signal: enough
          - {{action: valve.close_valve, entity_id: {valve.entity_id}}}
    """)
    ripresa.wait_for_run(run, "waiting", waiting_for="signal")
    valve.go_offline()
    house.wait_for_state(valve.entity_id, "unavailable")
    ripresa.command("signal", run_id=run, name="enough")
    ripresa.wait_for_run(run, "completed")
    ripresa.kill()
    ripresa.start()
    wait_until(lambda: ripresa.log.count("Connected to Home Assistant") == 2, "the connection")
    ripresa.wait_for_ledger(run, "confirmed", "pending")
    assert valve.state == "open"

    valve.come_online()

    ripresa.wait_for_ledger(run, "confirmed", "confirmed")
    assert (valve.state, valve.commands) == ("closed", ["OPEN", "CLOSE"])


def test_after_a_long_outage_a_door_locks_late_and_an_unlock_asks(house, ripresa, make_device):
    front, back = make_device("lock"), make_device("lock")
    front.report("UNLOCKED")
    for name, lock in (("lock", front), ("unlock", back)):
        ripresa.write_flow(
            name,
            f"""
            late_after: 0.01
            sequence:
              - delay: 3
              - {{action: lock.{name}, entity_id: {lock.entity_id}}}
            """,
        )
    ripresa.start()
    locking, unlocking = ripresa.dispatch("lock"), ripresa.dispatch("unlock")
    ripresa.kill()
    house.call("rig.slow", seconds=5)

    ripresa.start()

    wait_until(lambda: front.state == "LOCKED", "the front door to lock")
    ripresa.wait_for_run(locking, "completed")
    assert ripresa.wait_for_run(unlocking, "needs_attention")["attention"]["cause"] == "late"
    assert (front.commands, back.commands) == (["LOCK"], [])


def test_a_lock_that_dropped_out_while_we_were_down_is_still_locked(house, ripresa, make_device):
    door = make_device("lock")
    door.report("UNLOCKED")
    house.wait_for_state(door.entity_id, "unlocked")
    door.commands_to_miss = 1
    run = ripresa.run(f"sequence: [{{action: lock.lock, entity_id: {door.entity_id}}}]")
    ripresa.wait_for_run(run, "completed")
    ripresa.kill()
    door.go_offline()
    door.come_online()

    ripresa.start()

    ripresa.wait_for_ledger(run, "confirmed")
    assert door.commands == ["LOCK", "LOCK"]


def test_a_door_that_was_locked_again_while_we_were_down_stays_locked(house, ripresa, make_device):
    door = make_device("lock")
    door.commands_to_miss = 1
    run = ripresa.run(f"sequence: [{{action: lock.unlock, entity_id: {door.entity_id}}}]")
    ripresa.wait_for_run(run, "completed")
    ripresa.kill()
    for state in ("unlocked", "locked"):
        door.report(state.upper())
        house.wait_for_state(door.entity_id, state)

    ripresa.start()

    ripresa.wait_for_ledger(run, "superseded")
    assert door.commands == ["UNLOCK"]


def test_a_retry_does_not_undo_what_people_did_around_a_restart_of_core(
    house, ripresa, make_device
):
    """Three commands are lost. Two entities are then set by people, and the third is not."""
    dial, untouched = (make_device("number") for _ in range(2))
    lamp = make_device("switch")
    for device in (dial, untouched, lamp):
        device.commands_to_miss = 1
    untouched.leads_to["21"] = "21"
    run = ripresa.run(f"""
        sequence:
          - {{action: number.set_value, entity_id: {dial.entity_id}, data: {{value: 21}}}}
          - {{action: switch.turn_on, entity_id: {lamp.entity_id}}}
          - {{action: number.set_value, entity_id: {untouched.entity_id}, data: {{value: 21}}}}
    """)
    ripresa.wait_for_run(run, "completed")
    ripresa.kill()
    house.kill()
    dial.report("25")
    house.start()
    house.wait_for_state(lamp.entity_id, "off")
    anna, target = house.add_user("Anna"), {"entity_id": lamp.entity_id}
    for position in ("on", "off"):
        anna.client.command(
            "call_service", domain="switch", service=f"turn_{position}", target=target
        )
        house.wait_for_state(lamp.entity_id, position)

    ripresa.start()

    wait_until(lambda: untouched.state == "21", "the retry")
    assert (dial.commands, lamp.commands) == (["21"], ["ON", "ON", "OFF"])
    ripresa.wait_for_ledger(run, "superseded", "superseded", "confirmed")


def test_a_retry_that_fell_due_while_we_were_down_looks_first(house, ripresa, make_device):
    dial = make_device("number")
    run = ripresa.run(f"""
        sequence:
          - action: number.set_value
            entity_id: {dial.entity_id}
            data: {{value: 21}}
            confirm: {{timeout: 0.2}}
            retry: {{backoff: 3}}
    """)
    wait_until(lambda: "resting" in str(ripresa.ledger(run)), "the backoff")
    ripresa.kill()
    dial.report("25")

    ripresa.start()

    wait_until(lambda: dial.commands[1:] or "status" in ripresa.ledger(run)[0], "the outcome")
    assert (dial.commands, ripresa.ledger(run)[0].get("status")) == (["21"], "superseded")


def test_dropping_out_while_we_were_down_does_not_confirm_a_toggle(house, ripresa, make_device):
    relay = make_device("switch")
    relay.commands_to_miss = 1
    step = f"{{action: switch.toggle, entity_id: {relay.entity_id}, confirm: {{timeout: 3}}}}"
    run = ripresa.run(f"sequence: [{step}]")
    wait_until(lambda: relay.commands, "the toggle")
    ripresa.kill()
    relay.go_offline()
    house.wait_for_state(relay.entity_id, "unavailable")
    relay.come_online()
    house.wait_for_state(relay.entity_id, "off")

    ripresa.start()

    assert ripresa.wait_for_run(run, "needs_attention")["attention"]["cause"] == "in_doubt"
    assert relay.commands == ["ON"]


def test_a_call_that_was_cut_off_is_not_repeated(house, ripresa):
    calls = house.listen("call_service")
    run = ripresa.run("sequence: [{action: rig.slow, data: {seconds: 600}}]")
    wait_until(lambda: calls, "the call")

    ripresa.kill()
    ripresa.start()

    assert ripresa.wait_for_run(run, "needs_attention")["attention"]["cause"] == "in_doubt"
    assert len(calls) == 1


def test_a_witness_settles_a_meal_that_was_served_while_we_were_down(house, ripresa, make_device):
    feeder, meals = make_device("button"), make_device("sensor")
    run = ripresa.run(f"""
        sequence:
          - action: button.press
            entity_id: {feeder.entity_id}
            confirm: {{witness: "{{{{ states('{meals.entity_id}') }}}}", timeout: 600}}
    """)
    wait_until(lambda: feeder.commands, "the press")
    ripresa.kill()
    meals.report("1")

    ripresa.start()

    ripresa.wait_for_run(run, "completed")
    ripresa.wait_for_ledger(run, "confirmed")
    assert feeder.commands == ["PRESS"]


def test_a_counter_that_core_restored_does_not_prove_a_meal_unserved(house, ripresa, make_device):
    feeder, meals = make_device("button"), make_device("sensor")
    run = ripresa.run(f"""
        sequence:
          - action: button.press
            entity_id: {feeder.entity_id}
            confirm:
              witness: "{{{{ states('{meals.entity_id}') }}}}"
              witness_reliable: true
              timeout: 3
    """)
    wait_until(lambda: feeder.commands, "the press")

    house.kill()
    house.start()

    assert ripresa.wait_for_run(run, "needs_attention")["attention"]["cause"] == "in_doubt"
    assert feeder.commands == ["PRESS"]


def test_a_wait_sees_what_happened_in_an_outage_before_it_times_out(house, ripresa, make_device):
    door = make_device("binary_sensor")
    run = ripresa.run(f"""
        sequence:
          - wait_for_trigger: {{trigger: state, entity_id: {door.entity_id}, to: "on"}}
            timeout: 8
            continue_on_timeout: false
    """)
    wait_until(lambda: "seen" in str(ripresa.journaled("SELECT * FROM strands")), "the first look")
    house.kill()
    door.go_offline()
    house.start()
    # The timeout passes, and so does the grace that waits get after an outage.
    house.call("rig.slow", seconds=CATCH_UP_S * 2)

    door.state = "ON"
    door.come_online()

    ripresa.wait_for_run(run, "completed")


def test_a_run_whose_action_is_gone_is_quarantined_until_it_is_back(house, ripresa):
    script = "/api/config/script/config/water_the_ferns"
    body = {"sequence": [{"action": "rig.record"}]}
    house.admin.rest("POST", script, body)
    house.wait_for_state("script.water_the_ferns", "off")
    # Its first step cannot end before Ripresa has the list of actions.
    run = ripresa.run("""
        sequence:
          - {action: rig.echo, response_variable: echo}
          - wait_for_signal: go
          - action: script.water_the_ferns
    """)
    ripresa.wait_for_run(run, "waiting", waiting_for="signal")

    house.admin.rest("DELETE", script)

    attention = ripresa.wait_for_run(run, "quarantined")["attention"]
    assert attention["cause"] == "action_changed"
    assert "'script.water_the_ferns'" in attention["message"]
    house.admin.rest("POST", script, body)
    ripresa.wait_for_run(run, "waiting")
    ripresa.command("signal", run_id=run, name="go")
    ripresa.wait_for_run(run, "completed")
