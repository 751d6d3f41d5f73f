"""Each recipe in the manual does what its heading says, across a restart."""

import re
from pathlib import Path

from ripresa.interfaces.mqtt.triggers import attach_triggers

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^## ([^\n]+)\n(?:(?!^## ).)*?```yaml\n(.*?)```", PAGE, re.M | re.S))


def cook(home, heading, name="test"):
    home.plugs.append(attach_triggers)
    home.flow(name, RECIPES[heading])
    home.start()


def test_once_a_day(home):
    cook(home, "Once a day, however it is started")
    home.dispatch("test")
    home.restart(21 * 3600)
    home.dispatch("test")
    assert home.sent("dispenser/set") == ["DISPENSE"] * 2


def test_keep_it_on(home):
    cook(home, "Keep it on while something keeps happening")
    for _ in range(3):
        home.publish("hall/motion", "ON")
        home.restart(200)
    assert "OFF" not in home.sent("hall/light/set")
    home.wait(101)
    assert home.sent("hall/light/set") == ["ON", "ON", "ON", "OFF"]


def test_go_ahead_unless_someone_objects(home):
    cook(home, "Go ahead unless someone objects")
    home.approve(home.dispatch("test"), "deny")
    for outage_s in (6 * 3600, 901):
        assert home.sent("mower/set") == []
        home.dispatch("test")
        home.restart(outage_s)
    assert home.sent("mower/set") == ["START"]


def test_remind_until_it_is_done(home):
    cook(home, "Remind until it is done", "laundry")
    run = home.dispatch("laundry")
    home.restart(1801)
    home.command("signal", flow="laundry", name="emptied")
    assert (home.status(run), len(home.sent("kitchen/speaker/say"))) == ("completed", 2)
