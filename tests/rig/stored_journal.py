"""script/store-journal: saves a journal of today's format, with runs parked in every kind of wait.

Each run's idempotency key is the name of its flow. A released journal is never made again.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from ripresa.drill.scenario import Scenario
from ripresa.drill.simulation import Simulation
from ripresa.drill.stand_ins.home_assistant import Core, Link
from ripresa.drill.stand_ins.stage import Stage
from ripresa.drill.stand_ins.work import Work
from ripresa.interfaces.mqtt.triggers import attach_triggers
from ripresa.runtime import home_assistant

STORED = Path(__file__).parents[1] / "journal" / "stored"


def furnish(home):
    """Adds the flows, a model, and a Home Assistant that is connected by `core.link.connect`."""
    shutil.copytree(STORED / "flows", home.flows, dirs_exist_ok=True)
    stage = Stage(home, Scenario(states={"light.hall": "off"}), lambda: None)
    core = Core(stage, [])

    def plug(runtime, mqtt):
        core.link = Link(core)
        home_assistant.attach(runtime, core.link)
        attach_triggers(runtime, mqtt)
        runtime.around.drivers |= Work(stage).drivers()

    home.plugs.append(plug)
    return core


def load(stored, path):
    with closing(sqlite3.connect(path)) as journal:
        journal.executescript(stored.read_text())


def _park(home):
    def start(*flows):
        for flow in flows:
            given = {"word": "hello"}
            assert home.command("dispatch", flow=flow, idempotency_key=flow, input=given)["ok"]

    home.start()
    start("late")
    home.restart(30)
    start("delay", "approval", "signal", "trigger", "template", "flows", "connection")
    start("in_doubt", "owing", "pending_off", "failed", "paused", "quarantined")
    home.command("signal", flow="signal", name="early", data=1)
    home.command("pause", flow="paused")
    (home.flows / "quarantined.yaml").unlink()
    home.wait(20)
    start("device", "model")


def main():
    with tempfile.TemporaryDirectory() as folder, closing(Simulation(Path(folder))) as home:
        furnish(home)
        _park(home)
        home.kill()
        with closing(sqlite3.connect(home.journal_path)) as journal:
            names = ("application_id", "user_version")
            marks = {name: journal.execute(f"PRAGMA {name}").fetchone()[0] for name in names}
            lines = [*journal.iterdump(), *(f"PRAGMA {name} = {marks[name]};" for name in names)]
    path = STORED / f"{marks['user_version']:04}.sql"
    path.write_text("\n".join(lines) + "\n")
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
