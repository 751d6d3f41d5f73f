"""What is peculiar to one family of devices, and what has gone wrong in real homes."""

import pytest

from rig.writes import LONG_ENOUGH_S, flow, outcome
from ripresa.drill.devices.device import Fault
from ripresa.drill.devices.firmware import Esphome, Tasmota, Wled
from ripresa.drill.devices.generic import Feeder, HomeMade, Relay
from ripresa.drill.devices.homie import HomieSwitch, Valetudo
from ripresa.drill.devices.zigbee2mqtt import (
    ZigbeeDoor,
    ZigbeeFeeder,
    ZigbeeSwitch,
    ZigbeeThermostat,
)

FEED = flow("device: zigbee2mqtt/feeder, do: feed")
VALVE = "topic: home/valve/set, effect: set, payload: ON"


def replay_for_a_while(home, device):
    """As the bridge does at its start, and 30 seconds after Home Assistant's."""
    for _ in range(12):
        device.replay_cache()
        home.wait(5)


def test_zigbee2mqtt_replaying_the_wanted_state_from_its_cache_confirms_nothing(home):
    valve = home.add(ZigbeeSwitch())
    # A power cut rolled the cache back to OFF, and the valve's radio is out of reach.
    valve.is_on, valve.answers_reads = True, False
    valve.inject(Fault.DROP_COMMAND, times=99)
    run = home.run_flow(flow("device: zigbee2mqtt/valve, set: {state: off}"))
    home.restart(20)
    replay_for_a_while(home, valve)
    assert outcome(home, run) == "unconfirmed"
    assert home.state(run)["unconfirmed"][0]["pending"]


def test_zigbee2mqtt_replaying_an_old_count_causes_no_second_feed(home):
    feeder = home.add(ZigbeeFeeder())
    feeder.inject(Fault.DROP_REPLY)
    feeder.on_deed = lambda _: home.kill()
    run = home.run_flow(FEED)
    home.restart(60)
    replay_for_a_while(home, feeder)
    assert (outcome(home, run), feeder.count("feed"), len(feeder.commands)) == ("in_doubt", 1, 1)


def test_a_feed_at_the_feeders_own_button_is_not_taken_for_ours(home):
    feeder = home.add(ZigbeeFeeder())
    feeder.inject(Fault.DROP_COMMAND)
    run = home.run_flow(FEED)
    feeder.feed_by_hand()
    assert outcome(home, run) == "in_doubt"


def test_no_id_goes_into_a_zigbee_write_where_it_could_block_a_tuya_device(home):
    valve = home.add(ZigbeeSwitch())
    valve.answers_reads = False
    valve.inject(Fault.DROP_COMMAND)
    run = home.run_flow(flow("device: zigbee2mqtt/valve, set: {state: on}, options: {reads: no}"))
    assert (outcome(home, run), valve.is_on) == ("assumed", True)
    assert home.sent("zigbee2mqtt/valve/set") == ['{"state":"ON"}'] * 2


@pytest.mark.parametrize(
    ("device", "write", "status", "deeds"),
    [
        (
            lambda: ZigbeeSwitch("garden/strip", endpoint="l2"),
            "zigbee2mqtt/garden/strip, set: {state_l2: on}, for: 5",
            "confirmed",
            ["on", "off"],
        ),
        (
            ZigbeeSwitch,
            "zigbee2mqtt/valve, set: {state: on, brightness: 9, transition: 1}, for: 5",
            "assumed",
            ["on", "off"],
        ),
        (ZigbeeDoor, "zigbee2mqtt/door, set: {lock: unlock}", "confirmed", ["unlock"]),
        (ZigbeeDoor, "zigbee2mqtt/door, set: {cover: closed}", "assumed", ["close"]),
        (lambda: Tasmota(relay=2), "tasmota/pump, set: {power2: on}", "confirmed", ["on"]),
        (Tasmota, "tasmota/pump, set: {power: on}, confirm: false", "sent", ["on"]),
        (
            lambda: Esphome(entity="valve/lawn"),
            "esphome/garden, set: {valve/lawn: open}, for: 5",
            "confirmed",
            ["on", "off"],
        ),
        (
            lambda: Esphome(entity="lock/gate"),
            "esphome/garden, set: {lock/gate: unlock}",
            "confirmed",
            ["on"],
        ),
        (Wled, "wled/shelf, set: {brightness: 40}", "confirmed", ["on"]),
        (
            lambda: HomieSwitch(prefix="homie/5"),
            "homie/porch, set: {relay/power: true}, options: {prefix: homie/5}",
            "confirmed",
            ["on"],
        ),
        (HomeMade, "ripresa/shed, set: {valve: open}", "confirmed", ["on"]),
        (HomeMade, "ripresa/shed, do: dance", "refused", []),
        (Valetudo, "valetudo/robot, do: home", "assumed", []),
    ],
)
def test_the_other_forms_of_write(home, device, write, status, deeds):
    device = home.add(device())
    assert outcome(home, home.run_flow(flow(f"device: {write}"))) == status
    assert [deed.what for deed in device.deeds] == deeds


@pytest.mark.parametrize("set_options", [{4}, {26}, {90}, {4, 26, 90}])
def test_tasmota_is_understood_however_it_is_set_up(home, set_options):
    pump = home.add(Tasmota())
    pump.set_options, pump.state_text = set_options, ("AUS", "AN")
    words = "options: {on_text: AN, off_text: AUS}"
    run = home.run_flow(flow(f"device: tasmota/pump, set: {{power: on}}, for: 5, {words}"))
    assert (outcome(home, run), len(pump.commands), pump.is_on) == ("confirmed", 2, False)


def test_old_tasmota_without_timed_power_says_so(home):
    home.add(Tasmota()).knows_timed_power = False
    run = home.run_flow(flow("device: tasmota/pump, set: {power: on}, for: 60"))
    assert outcome(home, run) == "refused"
    assert "Unknown" in home.state(run)["error"]["message"]


def test_wled_that_retains_nothing_is_known_by_what_it_said_last(home):
    home.add(Wled())
    home.flow("on", flow("device: wled/shelf, set: {on: true}"))
    statuses = [outcome(home, home.dispatch("on")) for _ in range(2)]
    assert statuses == ["confirmed", "assumed"]


def test_a_robot_that_was_cleaning_already_does_not_confirm_a_lost_start(home):
    robot = home.add(Valetudo())
    robot.become("cleaning")
    robot.inject(Fault.DROP_COMMAND)
    run = home.run_flow(flow("device: valetudo/robot, do: {rooms: [1]}"))
    replay_for_a_while(home, robot)
    assert outcome(home, run) == "in_doubt"


def test_a_restart_of_the_broker_or_the_door_moves_no_garage_door(home):
    door = home.add(Relay("home/garage"))
    home.run_flow(flow("topic: home/garage/set, payload: TOGGLE"))
    home.publish("ripresa/cmd/dispatch", {"flow": "test"}, retain=True)
    assert "home/garage/set" not in home.network.retained
    door.reboot()
    home.restart(30)
    home.wait(LONG_ENOUGH_S)
    assert len(door.commands) == 1


@pytest.mark.parametrize(
    ("attribute", "status"),
    [("occupied_heating_setpoint", "confirmed"), ("current_heating_setpoint", "assumed")],
)
@pytest.mark.parametrize("misses", [2, 3])
def test_a_radiator_valve_that_misses_commands_is_retried_and_then_reported(
    home, attribute, status, misses
):
    radiator = home.add(ZigbeeThermostat())
    radiator.inject(Fault.DROP_COMMAND, times=misses)
    run = home.run_flow(flow(f"device: zigbee2mqtt/radiator, set: {{{attribute}: 21.5}}"))
    expected = (status, 21.5) if misses < 3 else ("unconfirmed", 17)
    assert (outcome(home, run), radiator.setpoint) == expected


@pytest.mark.parametrize("query", ["", "query: {topic: home/valve/get}"])
def test_a_light_that_reports_off_but_does_not_stay_off_is_switched_again(home, query):
    light = home.add(Relay())
    light.switch_by_hand(True)
    confirm = "topic: home/valve/state, until: \"{{ value == 'OFF' }}\", settle: 3"
    run = home.run_flow(flow(f"{VALVE.replace('ON', 'OFF')}, confirm: {{{confirm}, {query}}}"))
    home.wait(1)
    light.switch_by_hand(True)
    assert (outcome(home, run), light.is_on, len(light.commands)) == ("confirmed", False, 2)


def test_an_old_retry_does_not_undo_a_newer_command_of_another_shape(home):
    lamp = home.add(ZigbeeSwitch())
    lamp.inject(Fault.DROP_COMMAND)
    home.flow("off", flow("device: zigbee2mqtt/valve, set: {state: off}"))
    old = home.run_flow(flow("device: zigbee2mqtt/valve, set: {state: on, brightness: 200}"))
    new = home.dispatch("off")
    assert (outcome(home, old), outcome(home, new)) == ("superseded", "confirmed")
    assert lamp.deeds == []


def test_asking_a_pump_for_its_state_does_not_call_off_its_pending_off(home):
    pump = home.add(Tasmota())
    pump.switch_by_hand(True)
    pump.go_offline()
    home.flow("ask", flow("topic: cmnd/pump/POWER1, effect: read"))
    home.run_flow(flow("device: tasmota/pump, set: {power: off}"))
    home.dispatch("ask")
    home.wait(LONG_ENOUGH_S)
    pump.come_online()
    home.wait(3)
    assert not pump.is_on


def test_a_valve_is_not_opened_hours_late_without_asking(home):
    valve = home.add(Relay())
    run = home.run_flow(f"sequence: [delay: 60, write: {{{VALVE}}}]")
    home.restart(6 * 3600)
    assert (outcome(home, run), valve.is_on) == ("late", False)


def test_a_toggle_is_not_retried_even_when_the_step_asks_for_retries(home):
    pump = home.add(Tasmota())
    pump.inject(Fault.DROP_COMMAND)
    run = home.run_flow("""
    sequence:
      - write: {device: tasmota/pump, do: toggle}
        retry: {attempts: 5}
    """)
    assert (outcome(home, run), len(pump.commands)) == ("in_doubt", 1)


def test_opening_counts_as_success_and_closing_does_not(home):
    home.publish("garage/status", "online", retain=True)
    home.flow("close", flow("device: esphome/garage, set: {cover/door: closed}"))
    opening = home.run_flow(flow("device: esphome/garage, set: {cover/door: open}"))
    home.publish("garage/cover/door/state", "opening", retain=True)
    assert outcome(home, opening) == "confirmed"

    closing = home.dispatch("close")
    home.publish("garage/cover/door/state", "closing", retain=True)
    assert outcome(home, closing) == "unconfirmed"


@pytest.mark.parametrize(("litres", "repairs"), [(4, 0), (0, 1)])
def test_a_flow_meter_is_the_witness_and_a_repair_step_runs_if_it_sees_nothing(
    home, litres, repairs
):
    home.add(Tasmota())
    home.run_flow("""
    sequence:
      - write:
          device: tasmota/pump
          set: {power: on}
          confirm: {topic: meter/flow, until: "{{ value | float > 0 }}"}
        continue_on_error: true
        response_variable: pumping
      - if: "{{ pumping.status != 'confirmed' }}"
        then:
          - write: {topic: pump/prime}
    """)
    home.publish("meter/flow", litres)
    home.wait(LONG_ENOUGH_S)
    assert len(home.sent("pump/prime")) == repairs


def test_a_valve_whose_timer_runs_ten_times_too_long_is_closed_on_time(home):
    valve = home.add(ZigbeeSwitch())
    valve.timer_scale = 10
    run = home.run_flow(flow("device: zigbee2mqtt/valve, set: {state: on}, for: 11"))
    assert outcome(home, run) == "confirmed"
    opened, closed = valve.deeds
    assert (closed.at - opened.at, closed.cause) == (pytest.approx(11, abs=0.1), "command")


def test_the_first_feed_of_a_new_feeder_is_sent_again_when_it_is_lost(home):
    feeder = home.add(Feeder())
    feeder.inject(Fault.DROP_COMMAND)
    run = home.run_flow(
        flow("""topic: home/feeder/set, payload: {feed: 1, id: "{{ correlation_id }}"},
          confirm: {topic: home/feeder/state, query: {topic: home/feeder/get},
                    witness: "{{ value_json.last_id }}", witness_reliable: true,
                    until: "{{ witness == correlation_id }}"}""")
    )
    assert (outcome(home, run), feeder.feeds) == ("confirmed", 1)
