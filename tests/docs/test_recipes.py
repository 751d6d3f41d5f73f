"""The recipes, and the other examples with a story, do what the manual says of them."""

import json
import runpy
import sqlite3
from contextlib import closing

from rig.manual import example
from ripresa import ActionContext
from ripresa.interfaces.mqtt.triggers import attach_triggers


def cook(home, heading, name="test"):
    home.plugs.append(attach_triggers)
    home.flow(name, example("docs/recipes.md", heading))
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


def test_a_profile_of_your_own(home):
    (home.flows / "profiles").mkdir()
    home.write_flow("profiles/sprinkler", example("docs/devices.md", "profiles/sprinkler.yaml"))
    home.run_flow("sequence: [write: {device: sprinkler/front, set: {zone2: on}, for: 60}]")
    assert json.loads(home.sent("sprinklers/front/2/set")[0]) == {"state": "ON", "duration": 60}


def test_the_diary_tells_whether_a_call_landed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "diary.py"
    file.write_text(example("docs/python-actions.md", "actions/diary.py", "python"))
    with closing(sqlite3.connect("diary.db")) as database:
        database.execute("CREATE TABLE meals (id, grams)")
    diary = runpy.run_path(str(file))
    meal = diary["Meal"](grams=40)

    diary["log_meal"](meal, ActionContext("first"))

    assert diary["is_in_diary"](meal, ActionContext("first"))
    assert not diary["is_in_diary"](meal, ActionContext("second"))
