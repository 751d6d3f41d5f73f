from pathlib import Path

import pytest

from ripresa.drill.devices.firmware import Shelly
from ripresa.drill.devices.generic import Feeder
from ripresa.drill.devices.zigbee2mqtt import ZigbeeSwitch

FLOWS = Path(__file__).parents[2] / "flows"


def start(home, name, **given):
    home.flow(name, (FLOWS / f"{name}.yaml").read_text())
    return home.dispatch(name, input=given)


def seconds_on(device):
    times = [deed.at for deed in device.deeds]
    return [round(off - on) for on, off in zip(times[::2], times[1::2], strict=True)]


@pytest.fixture
def zones(home):
    return [home.add(ZigbeeSwitch(f"{zone}_valve")) for zone in ("lawn", "beds", "hedge")]


def test_the_cat_is_fed_once_although_the_power_fails_as_it_eats(home):
    feeder = home.add(Feeder())
    feeder.on_deed = lambda _: home.kill()
    run = start(home, "feed_the_cat", portions="2")
    assert home.state(run)["waiting_for"]["message"] == "Give the cat 2 portions?"
    home.approve(run)
    home.restart(120)
    assert (home.status(run), feeder.feeds, feeder.portions) == ("completed", 1, 2)


def test_each_zone_gets_its_time_although_the_engine_restarts(home, zones):
    run = start(home, "water_the_garden")
    home.wait(700)
    home.restart(120)
    home.wait(1200)
    assert home.status(run) == "completed"
    assert [seconds_on(zone) for zone in zones] == [[600]] * 3
    assert zones[0].deeds[1].at <= zones[1].deeds[0].at


def test_after_hours_without_the_engine_no_zone_is_open_and_none_opens(home, zones):
    run = start(home, "water_the_garden")
    home.wait(700)
    home.restart(6 * 3600)
    home.wait(60)
    assert home.status(run) == "completed"
    assert [seconds_on(zone) for zone in zones] == [[600], [600], []]


def test_a_second_boost_begins_the_time_anew_without_a_click_of_the_relay(home):
    heater = home.add(Shelly("water-heater"))
    start(home, "boost_the_heater")
    home.wait(600)
    second = home.dispatch("boost_the_heater", input={"minutes": 45})
    home.wait(3600)
    assert (home.status(second), seconds_on(heater)) == ("completed", [600 + 45 * 60])


def test_cancelling_a_boost_switches_the_heater_off(home):
    heater = home.add(Shelly("water-heater"))
    run = start(home, "boost_the_heater")
    home.wait(300)
    home.command("cancel", run_id=run)
    home.wait(30)
    assert (home.status(run), seconds_on(heater)) == ("cancelled", [300])


@pytest.mark.parametrize("name", ["feed_the_cat", "water_the_garden", "boost_the_heater"])
def test_an_example_does_nothing_until_it_is_asked(home, name):
    home.flow(name, (FLOWS / f"{name}.yaml").read_text())
    home.start()
    assert home.runtime.library.flows[name].flow.triggers == ()


def test_cancelling_the_watering_closes_the_zone_that_is_open_and_no_other(home, zones):
    run = start(home, "water_the_garden")
    home.wait(700)
    home.command("cancel", run_id=run)
    home.wait(30)
    assert [seconds_on(zone) for zone in zones] == [[600], [100], []]
    assert [len(zone.commands) for zone in zones] == [2, 2, 0]
