import itertools
import os
import shutil
import signal
import sqlite3
from contextlib import closing

import peewee
import pytest

from rig.stored_journal import STORED, furnish, load
from ripresa.drill.devices.firmware import Tasmota
from ripresa.drill.devices.generic import Feeder, Relay
from ripresa.journal import database
from ripresa.journal.database import JournalError
from ripresa.journal.journal import Journal

VERSIONS = [STORED / f"{number:04}.sql" for number in range(1, len(database.migrations()) + 1)]
each_version = pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.stem)

PARKED = {
    **{kind: kind for kind in ("delay", "approval", "signal", "trigger", "template", "flows")},
    **{kind: kind for kind in ("device", "connection", "in_doubt", "late", "paused", "failed")},
    "model": "device",
    "owing": "signal",
    "pending_off": "completed",
    "quarantined": "definition_changed",
}
NEXT_MIGRATION = """
ALTER TABLE runs ADD COLUMN room TEXT;
UPDATE runs SET room = 'hall';
CREATE INDEX runs_room ON runs (room);
"""


def schema(path):
    """Each table's columns and indexes, however their SQL was spelt."""
    with closing(sqlite3.connect(path)) as journal:

        def ask(pragma, name):
            return journal.execute(f'PRAGMA {pragma}("{name}")').fetchall()

        tables = journal.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            table: (
                sorted(column[1:] for column in ask("table_info", table)),
                sorted(
                    (unique, partial, [column[2:] for column in ask("index_xinfo", name)])
                    for _, name, unique, _, partial in ask("index_list", table)
                ),
            )
            for (table,) in tables
        }


def contents(path):
    with closing(sqlite3.connect(path)) as journal:
        return [*journal.iterdump(), journal.execute("PRAGMA user_version").fetchone()]


def standing(state):
    if state["status"] in ("paused", "failed", "completed"):
        return state["status"]
    return state["attention"]["cause"] if state["attention"] else state["waiting_for"]["kind"]


@each_version
def test_runs_that_an_earlier_release_parked_in_every_kind_of_wait_finish(home, stored):
    load(stored, home.journal_path)
    core = furnish(home)
    (home.flows / "quarantined.yaml").unlink()
    home.wait(60)
    home.start()
    runs = {key: home.command("status", idempotency_key=key)["run"] for key in PARKED}
    assert {key: standing(state) for key, state in runs.items()} == PARKED
    assert [key for key, state in runs.items() if state["outdated"]] == ["quarantined"]

    ids = {key: state["run_id"] for key, state in runs.items()}
    feeder, pump = home.add(Feeder()), home.add(Tasmota("pump"))
    valve, heater = Relay("home/valve"), Relay("home/heater")
    for relay in (valve, heater):
        relay.is_on = True
        home.loop.call_soon(home.add, relay)
    driver = home.runtime.around.drivers["home_assistant"]
    send = driver.send
    driver.send = lambda effect, report: (core.actions.expect(effect), send(effect, report))
    home.loop.call_soon(core.link.connect)
    home.approve(ids["approval"])
    home.command("signal", flow="signal", name="late", data=2)
    home.publish("home/bell", "ring")
    home.resolve(ids["in_doubt"], "landed")
    home.resolve(ids["late"], "run")
    home.resolve(ids["quarantined"], "continue")
    home.command("resume", flow="paused")
    home.command("cancel", flow="owing")
    home.command("retry", run_id=ids["failed"])
    home.command("signal", flow="failed", name="go")
    home.wait(3700)

    ends = {key: home.state(run_id) for key, run_id in ids.items()}
    statuses = {key: state["status"] for key, state in ends.items()}
    assert statuses == dict.fromkeys(PARKED, "completed") | {"owing": "cancelled"}
    assert ends["delay"]["result"] == {"said": "hello"}
    assert ends["signal"]["result"] == {"early": 1, "late": 2}
    assert ends["flows"]["result"] == {"said": ["one", "two", "three"]}
    assert (feeder.portions, home.sent("home/gate/set")) == (11, [])
    assert (pump.count("on"), pump.is_on, valve.is_on, heater.is_on) == (1, False, False, False)
    assert (home.sent("home/undone"), home.sent("home/finally")) == ([""], [""])
    assert core.entities.all["light.hall"].state == "on"


@each_version
def test_a_migrated_schema_equals_a_fresh_one(tmp_path, stored):
    load(stored, tmp_path / "old.db")

    for name in ("old.db", "new.db"):
        Journal(tmp_path / name).close()

    assert schema(tmp_path / "old.db") == schema(tmp_path / "new.db")


def is_killed_while_opening(path, statement_number):
    """By a real SIGKILL, just before SQLite runs that statement."""
    if (child := os.fork()) == 0:
        numbers, add_hooks = itertools.count(), peewee.SqliteDatabase._add_conn_hooks

        def trace(_):
            if next(numbers) == statement_number:
                os.kill(os.getpid(), signal.SIGKILL)

        def add_hooks_and_trace(owner, connection):
            add_hooks(owner, connection)
            connection.set_trace_callback(trace)

        peewee.SqliteDatabase._add_conn_hooks = add_hooks_and_trace
        try:
            Journal(path)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


@pytest.mark.parametrize("stored", [None, *VERSIONS], ids=lambda path: path and path.stem)
def test_a_crash_at_any_statement_of_a_migration_is_harmless(tmp_path, monkeypatch, stored):
    """With one more migration than there is, so that the newest journal has one to go through."""
    migrations = shutil.copytree(database.MIGRATIONS, tmp_path / "migrations")
    (migrations / "9999_next.sql").write_text(NEXT_MIGRATION)
    monkeypatch.setattr(database, "MIGRATIONS", migrations)
    found = []

    for statement_number in itertools.count():
        path = tmp_path / f"{statement_number}.db"
        if stored:
            load(stored, path)
        was_killed = is_killed_while_opening(path, statement_number)
        Journal(path).close()
        found.append(contents(path))
        if not was_killed:
            break

    assert len(found) > NEXT_MIGRATION.count(";")
    assert found[-1][-1] == (len(VERSIONS) + 1,)
    assert all(after_a_crash == found[-1] for after_a_crash in found)


@pytest.mark.parametrize("is_in_the_log", [False, True])
def test_a_journal_from_a_newer_release_is_refused_untouched(tmp_path, is_in_the_log):
    newer = Journal(tmp_path / "journal.db")
    newer._peewee.pragma("user_version", len(VERSIONS) + 1)
    if not is_in_the_log:
        newer.close()
    # As it would lie there after a crash.
    folder = shutil.copytree(tmp_path, tmp_path / "data", ignore=shutil.ignore_patterns("*-shm"))
    newer.close()
    before = {path: path.read_bytes() for path in folder.glob("journal.db*")}

    with pytest.raises(JournalError, match="from a newer Ripresa"):
        Journal(folder / "journal.db")

    assert {path: path.read_bytes() for path in before} == before
