"""Every profile against every fault, through the real engine. The device is the judge."""

from dataclasses import dataclass
from functools import partial

import pytest

from rig.writes import LONG_ENOUGH_S, flow, outcome
from ripresa.drill.devices.device import Fault
from ripresa.drill.devices.firmware import Esphome, Shelly, ShellyGen1, Tasmota, Wled
from ripresa.drill.devices.generic import HomeMade
from ripresa.drill.devices.homie import HomieSwitch, Valetudo
from ripresa.drill.devices.zigbee2mqtt import ZigbeeFeeder, ZigbeeSwitch
from ripresa.drill.devices.zwave import ZwaveSwitch
from ripresa.language.profiles import BUILT_IN


def retaining_wled():
    wled = Wled()
    wled.retains = True
    return wled


@dataclass(frozen=True)
class Switchable:
    make: object
    device: str
    attribute: str
    can_be_asked: bool = True
    has_timer: bool = False

    def flow(self, position, more=""):
        return flow(f"device: {self.device}, set: {{{self.attribute}: {position}}}, {more}")


SWITCHES = [
    Switchable(ZigbeeSwitch, "zigbee2mqtt/valve", "state", has_timer=True),
    Switchable(Tasmota, "tasmota/pump", "power", has_timer=True),
    Switchable(Shelly, "shelly/shellyplus1-boiler", "on", has_timer=True),
    Switchable(ShellyGen1, "shelly_gen1/shelly1-porch", "relay"),
    Switchable(Esphome, "esphome/garden", "pump", can_be_asked=False),
    Switchable(ZwaveSwitch, "zwave/5", "switch"),
    Switchable(retaining_wled, "wled/shelf", "on", can_be_asked=False, has_timer=True),
    Switchable(HomieSwitch, "homie/porch", "relay/power", can_be_asked=False),
    Switchable(HomeMade, "ripresa/shed", "valve", has_timer=True),
]


@pytest.fixture(params=SWITCHES, ids=lambda kind: kind.device.partition("/")[0])
def kind(request):
    return request.param


@pytest.fixture
def switch(home, kind):
    return home.add(kind.make())


@pytest.mark.parametrize(
    "fault",
    [None, Fault.DROP_COMMAND, Fault.DELIVER_TWICE, Fault.DELIVER_LATE, Fault.INNER_FAILURE],
)
def test_a_switch_is_confirmed_on_only_once_it_is_on(home, kind, switch, fault):
    if fault:
        switch.inject(fault)
    run = home.run_flow(kind.flow("true"))
    assert switch.is_on or home.status(run) != "completed"
    assert (outcome(home, run), switch.is_on, switch.count("on")) == ("confirmed", True, 1)


@pytest.mark.parametrize("fault", [Fault.DROP_COMMAND, Fault.INNER_FAILURE])
def test_a_switch_that_never_obeys_fails_the_step(home, kind, switch, fault):
    switch.inject(fault, times=99)
    run = home.run_flow(kind.flow("true"))
    assert outcome(home, run) in ("unconfirmed", "refused")
    assert len(switch.commands) == 3


def test_a_lost_reply_is_made_up_for_or_owned_up_to(home, kind, switch):
    switch.inject(Fault.DROP_REPLY)
    run = home.run_flow(kind.flow("true"))
    is_mute = switch.is_silent_on_no_op and not kind.can_be_asked
    assert outcome(home, run) == ("unconfirmed" if is_mute else "confirmed")
    assert switch.count("on") == 1


def test_a_write_that_changes_nothing_is_sent_and_does_not_fail(home, kind, switch):
    switch.is_silent_on_no_op = True
    run = home.run_flow(kind.flow("false"))
    assert outcome(home, run) == ("confirmed" if kind.can_be_asked else "assumed")
    assert len(switch.commands) == 1


def test_a_replayed_state_does_not_hide_a_lost_command(home, kind, switch):
    switch.inject(Fault.DROP_COMMAND)
    run = home.run_flow(kind.flow("true"))
    switch.replay_cache()
    home.wait(2)
    assert home.status(run) == "waiting"
    assert (outcome(home, run), switch.is_on) == ("confirmed", True)


def test_the_last_words_of_a_dead_device_do_not_settle_an_off(home, kind, switch):
    switch.go_offline()
    switch.switch_by_hand(True)
    run = home.run_flow(kind.flow("false"))
    assert outcome(home, run) == "unconfirmed"
    assert home.state(run)["unconfirmed"][0]["pending"]

    home.restart(3600)
    home.wait(100)
    switch.come_online()
    home.wait(3)
    assert not switch.is_on
    home.wait(LONG_ENOUGH_S)
    assert home.state(run)["unconfirmed"] == []


def test_a_switch_that_reboots_into_on_without_its_timer_is_still_switched_off(home, kind, switch):
    run = home.run_flow(kind.flow("true", "for: 60"))
    home.wait(55)
    switch.reboot(down_s=8, restores=True)
    assert outcome(home, run) == "confirmed"
    assert (switch.is_on, switch.deeds[-1].cause) == (False, "command")


def test_a_switch_turned_off_by_hand_is_left_off(home, kind, switch):
    run = home.run_flow(kind.flow("true", "for: 60"))
    home.wait(20)
    switch.switch_by_hand(False)
    home.restart(5)
    assert (outcome(home, run), switch.is_on, switch.count("on")) == ("confirmed", False, 1)
    assert home.state(run)["unconfirmed"] == []


def test_a_kill_after_sending_neither_fails_nor_lengthens_the_time(home, kind, switch):
    switch.on_deed = lambda deed: deed.what == "on" and home.kill()
    run = home.run_flow(kind.flow("true", "for: 120"))
    home.restart(20)
    is_mute = switch.is_silent_on_no_op and not kind.can_be_asked
    assert outcome(home, run) == ("assumed" if is_mute else "confirmed")
    on, off = switch.deeds
    assert off.at - on.at == pytest.approx(120, abs=1.5)


def test_the_devices_timer_ends_what_a_long_outage_would_leave_on(home, kind, switch):
    run = home.run_flow(kind.flow("true", "for: 60"))
    home.wait(5)
    home.kill()
    home.wait(3600)
    assert switch.is_on != kind.has_timer
    home.start()
    assert (outcome(home, run), switch.is_on, switch.count("on")) == ("confirmed", False, 1)


def test_an_on_that_arrives_after_its_off_does_not_leave_the_switch_on(home, kind, switch):
    switch.inject(Fault.DELIVER_LATE)
    switch.late_by_s = 8
    run = home.run_flow(kind.flow("true", "for: 600"))
    home.command("cancel", run_id=run)
    home.wait(LONG_ENOUGH_S)
    assert (switch.count("on"), switch.is_on) == (1, False)
    assert home.state(run)["status"] == "cancelled"


def test_a_hold_between_an_on_and_its_off_leaves_nothing_on(home, kind, switch):
    run = home.run_flow(f"""
    sequence:
      - write: {{device: {kind.device}, set: {{{kind.attribute}: true}}}}
      - write: {{device: zigbee2mqtt/unplugged_feeder, do: feed}}
      - write: {{device: {kind.device}, set: {{{kind.attribute}: false}}}}
    """)
    home.wait(120)
    assert (home.cause(run), switch.is_on) == ("in_doubt", True)
    switch.inject(Fault.DROP_COMMAND)
    home.restart(30)
    home.wait(400)
    assert (home.status(run), switch.is_on) == ("failed", False)


@dataclass(frozen=True)
class OneShot:
    make: object
    write: str
    deed: str
    # What becomes of it when the command is lost, when its reply is, and when it fails inside.
    lost: str = "in_doubt"
    unanswered: str = "confirmed"
    failing: str = "in_doubt"
    usually: str = "confirmed"


Blind = partial(OneShot, lost="sent", unanswered="sent", failing="sent", usually="sent")
ONE_SHOTS = [
    OneShot(ZigbeeFeeder, "device: zigbee2mqtt/feeder, do: feed", "feed", unanswered="in_doubt"),
    OneShot(ZigbeeSwitch, "device: zigbee2mqtt/valve, do: toggle", "on"),
    OneShot(Tasmota, "device: tasmota/pump, do: toggle", "on"),
    OneShot(Shelly, "device: shelly/shellyplus1-boiler, do: toggle", "on", failing="refused"),
    OneShot(Valetudo, "device: valetudo/robot, do: start", "clean", unanswered="in_doubt"),
    OneShot(Valetudo, "device: valetudo/robot, do: {rooms: [3]}", "clean", unanswered="in_doubt"),
    OneShot(
        HomeMade, "device: ripresa/shed, do: {feed: 1}", "feed", "confirmed", failing="confirmed"
    ),
    Blind(Esphome, "device: esphome/garden, do: {press: feed}", "press"),
    Blind(HomieSwitch, "device: homie/porch, do: bell/ring", "ring"),
]
one_shots = pytest.mark.parametrize("shot", ONE_SHOTS, ids=lambda shot: shot.write[8:])


@one_shots
@pytest.mark.parametrize("fault", [None, *Fault])
def test_a_one_shot_acts_at_most_once_and_says_what_is_known(home, shot, fault):
    device = home.add(shot.make())
    if fault:
        device.inject(fault)
    run = home.run_flow(flow(shot.write))
    device.replay_cache()

    unusual = {
        Fault.DROP_COMMAND: shot.lost,
        Fault.DROP_REPLY: shot.unanswered,
        Fault.INNER_FAILURE: shot.failing,
    }
    expected = unusual.get(fault, shot.usually)
    if fault is Fault.DROP_REPLY and isinstance(device, Valetudo):
        # Its replay repeats the status that was lost, which is as good as the report.
        expected = "confirmed"
    assert outcome(home, run) == expected
    is_stopped = fault in (Fault.DROP_COMMAND, Fault.INNER_FAILURE) and expected != "confirmed"
    assert [deed.what for deed in device.deeds] == ([] if is_stopped else [shot.deed])


@one_shots
def test_a_one_shot_is_not_repeated_after_a_power_cut_that_takes_the_device_too(home, shot):
    device = home.add(shot.make())
    device.inject(Fault.DELIVER_LATE)
    device.late_by_s = 1
    run = home.run_flow(flow(shot.write))
    home.kill()
    home.wait(2)
    device.reboot(down_s=40)
    home.restart(30)
    assert outcome(home, run) == shot.usually
    assert [deed.what for deed in device.deeds] == [shot.deed]


def test_every_profile_has_a_simulated_device():
    tried = {kind.device.partition("/")[0] for kind in SWITCHES}
    tried |= {shot.write.split()[1].partition("/")[0] for shot in ONE_SHOTS}
    assert tried == {path.stem for path in BUILT_IN.glob("*.yaml")}
