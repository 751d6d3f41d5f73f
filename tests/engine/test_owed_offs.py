"""Promise 9 where features meet: timed writes, replacements, branches, retries and holds."""

import json

import pytest

from rig.steps import ASK, FAIL, block, flow, say
from rig.steps import valve as switch
from ripresa.drill.devices.device import Fault
from ripresa.drill.devices.firmware import Shelly, Tasmota
from ripresa.drill.devices.generic import Relay
from ripresa.drill.devices.zigbee2mqtt import ZigbeeSwitch

LEAVE = "{condition: '{{ zone == \"a\" }}'}"


def timed(name="home/valve", payload="ON", **keys):
    on, off = (json.loads(switch(position, name))["write"] for position in ("ON", "OFF"))
    return json.dumps({"write": on | {"payload": payload, "for": 600, "off": off}, **keys})


def water(name="home/valve"):
    return [switch("ON", name), "{delay: 600}", switch("OFF", name)]


@pytest.mark.parametrize(
    "steps", [water("{{ zone }}"), [timed("{{ zone }}")], [LEAVE, timed("{{ zone }}")]]
)
def test_a_replacement_that_waters_another_zone_closes_the_first(home, steps):
    zones = [home.add(Relay(name)) for name in "ab"]
    home.run_flow(flow(*steps, mode="restart"), zone="a")
    second = home.dispatch("test", input={"zone": "b"})
    home.wait(700)
    assert (home.status(second), [zone.is_on for zone in zones]) == ("completed", [False, False])


def test_a_replacement_may_leave_it_on_on_purpose(home, valve):
    rest = f"{{if: '{{{{ not keep }}}}', then: {block('{delay: 600}', switch('OFF'))}}}"
    home.run_flow(flow(switch("ON"), rest, mode="restart"), keep=False)
    second = home.dispatch("test", input={"keep": True})
    assert (home.status(second), valve.is_on) == ("completed", True)


def test_a_run_migrated_to_another_valve_closes_the_one_that_it_opened(home, valve):
    home.add(Relay("other"))
    run = home.run_flow(flow(*water()))
    home.flow("test", flow(*water("other")))
    assert home.resolve(run, "migrate")["ok"]
    home.wait(700)
    assert (home.status(run), valve.is_on) == ("completed", False)


def test_a_timed_write_owes_its_off_however_differently_that_is_spelt(home, valve):
    run = home.run_flow(flow(timed(payload={"state": "ON"})))
    assert valve.is_on
    home.command("cancel", run_id=run)
    home.wait(30)
    assert not valve.is_on


@pytest.mark.parametrize("where", ["finally", "undo"])
def test_a_timed_write_in_cleanup_that_never_shows_is_switched_off(home, valve, where):
    valve.inject(Fault.DROP_REPLY)
    step = json.loads(timed(retry={"attempts": 1}))
    del step["write"]["confirm"]["query"]
    if where == "finally":
        run = home.run_flow(flow(FAIL, finally_=[json.dumps(step)]))
    else:
        run = home.run_flow(flow(say("x", undo=[step]), FAIL))
    home.wait(700)
    assert (home.status(run), valve.count("on"), valve.is_on) == ("failed", 1, False)


def test_a_disabled_off_does_not_stand_in_for_the_real_one(home, valve):
    run = home.run_flow(
        flow(switch("ON"), "{delay: 60}", switch("OFF", enabled=False), switch("OFF"))
    )
    home.command("cancel", run_id=run)
    assert not valve.is_on


@pytest.mark.parametrize("opening", [switch("ON"), f"{{parallel: [{switch('ON')}, {FAIL}]}}"])
def test_a_failed_branch_closes_its_valve_without_waiting_for_the_others(home, valve, opening):
    branch = f"{{sequence: {block(opening, FAIL, switch('OFF'))}}}"
    run = home.run_flow(flow(f"{{parallel: [{branch}, {ASK}]}}"))
    assert (home.status(run), valve.count("on"), valve.is_on) == ("waiting", 1, False)


def test_one_items_stop_does_not_leave_anothers_valve_open(home, valve):
    body = f"{{if: '{{{{ item }}}}', then: [{timed()}], else: [{{delay: 5}}, {{stop: enough}}]}}"
    run = home.run_flow(flow(f"{{for_each: {{items: [true, false], sequence: [{body}]}}}}"))
    home.wait(10)
    assert (home.status(run), valve.count("on"), valve.is_on) == ("completed", 1, False)


@pytest.mark.parametrize("stopping", ["pause", "restore"])
def test_an_off_that_was_lost_is_still_owed_by_a_run_that_stands_still(home, valve, stopping):
    run = home.run_flow(flow(*water()))
    valve.inject(Fault.DROP_COMMAND)
    home.wait(601)
    if stopping == "pause":
        home.command("pause", run_id=run)
    else:
        home.restart(restored=True)
    home.wait(330)
    assert not valve.is_on


@pytest.mark.parametrize("steps", [water(), [timed()]])
def test_a_retried_on_is_really_sent_and_owes_its_off_again(home, valve, steps):
    valve.inject(Fault.DROP_COMMAND, 3)
    run = home.run_flow(flow(*steps))
    home.wait(120)
    assert home.error(run) == "unconfirmed"
    home.command("retry", run_id=run)
    home.wait(500)
    assert valve.is_on
    home.command("cancel", run_id=run)
    assert not valve.is_on


@pytest.mark.parametrize(
    "keys", [{"retry": {"backoff": "{{ missing.x }}"}}, {"give_up_after": "{{ missing.x }}"}]
)
def test_a_broken_duration_does_not_keep_an_off_from_being_tried_again(home, valve, keys):
    home.run_flow(flow(switch("ON"), "{delay: 5}", switch("OFF", **keys)))
    valve.inject(Fault.DROP_COMMAND, 4)
    home.wait(600)
    assert not valve.is_on


def test_people_hear_of_an_owed_off_that_cannot_be_sent(home, valve):
    off = json.loads(switch("OFF", enabled="{{ 1 / n > 0 }}"))
    run = home.run_flow(flow(switch("ON"), "{delay: 60}", json.dumps(off)), n=0)
    home.command("cancel", run_id=run)
    assert "alert" in [json.loads(text)["event_type"] for text in home.sent("ripresa/events")]


@pytest.mark.parametrize(("limit", "status"), [(1, "failed"), (2, "completed")])
def test_a_timed_write_is_one_transition(home, valve, limit, status):
    run = home.run_flow(flow(timed(), say("done"), budget={"max_transitions": limit}))
    home.wait(700)
    assert (home.status(run), home.state(run)["budget"]["transitions"]) == (status, limit)


@pytest.mark.parametrize("on_doubt", ["ask", "skip"])
def test_an_on_that_may_have_gone_out_since_the_backup_is_switched_off(home, valve, on_doubt):
    off = {"topic": "home/valve/set", "payload": "OFF"}
    step = {"write": off | {"payload": "ON", "for": 6000, "off": off}, "on_doubt": on_doubt}
    run = home.run_flow(flow("{delay: 60}", json.dumps(step)))
    home.restart(restored=True)
    valve.switch_by_hand(True)
    home.resolve(run, "continue")
    home.wait(400)
    assert not valve.is_on


@pytest.mark.parametrize(
    ("device", "toggle", "off"),
    [
        (Tasmota, "device: tasmota/pump, do: toggle", "device: tasmota/pump, set: {power: off}"),
        (Shelly, "device: shelly/pump, do: toggle", "device: shelly/pump, set: {power: off}"),
        (
            ZigbeeSwitch,
            "device: zigbee2mqtt/pump, do: toggle",
            "device: zigbee2mqtt/pump, set: {state: off}",
        ),
        (
            Tasmota,
            "topic: cmnd/pump/POWER1, payload: TOGGLE",
            "topic: cmnd/pump/POWER1, payload: 'OFF', effect: set",
        ),
    ],
)
def test_a_toggle_owes_the_off_that_follows_it(home, device, toggle, off):
    pump = home.add(device("pump"))
    run = home.run_flow(flow(f"write: {{{toggle}}}", "{delay: 600}", f"write: {{{off}}}"))
    home.wait(30)
    assert pump.is_on
    home.command("cancel", run_id=run)
    assert not pump.is_on


@pytest.mark.parametrize("where", ["later", "finally"])
def test_an_off_that_waits_for_home_assistant_does_not_keep_a_valve_open(home, valve, where):
    home.plugs.append(lambda runtime, _: runtime.set_link("home_assistant", False))
    steps = [switch("ON"), "{action: switch.turn_off, entity_id: switch.heater}"]
    off = switch("OFF")
    run = home.run_flow(flow(*steps, off) if where == "later" else flow(*steps, finally_=[off]))
    home.wait(110)
    assert valve.is_on
    home.wait(20)
    assert (valve.is_on, home.error(run)) == (False, "unconfirmed")
    assert [entry["pending"] for entry in home.state(run)["unconfirmed"]] == [True]
