"""Accepted means stored: the engine restarts on only what it had synced."""

import sys

import pytest

from rig.waiting import wait_until

# The control: the same engine, but SQLite no longer syncs each commit.
WITH_SYNCHRONOUS_NORMAL = """
from ripresa.cli.main import main
from ripresa.journal import database

database.PRAGMAS = (*database.PRAGMAS, ("synchronous", "normal"))
main()
"""


def runs_lost_in_a_power_cut(engine, broker, disk):
    engine.start()
    requests = [engine.send("dispatch", flow="feed") for _ in range(20)]
    accepted = [engine.reply_to(request_id)["run_id"] for request_id in requests]

    engine.kill()
    broker.kill()
    disk.lose_power()

    broker.start()
    engine.client.wait_for_connection(2)
    engine.start()
    return [run_id for run_id in accepted if not engine.command("status", run_id=run_id)["ok"]]


def test_power_cut_loses_nothing_that_was_accepted(engine, broker, disk):
    assert runs_lost_in_a_power_cut(engine, broker, disk) == []


def test_the_same_power_cut_loses_runs_without_a_sync_for_each_commit(engine, broker, disk):
    engine.program = [sys.executable, "-c", WITH_SYNCHRONOUS_NORMAL]

    assert runs_lost_in_a_power_cut(engine, broker, disk) != []


def test_intent_is_on_the_disk_before_the_feeder_acts(engine, disk, feeder, ask):
    engine.start()
    run_id, approval_id = ask()
    feeder.on_deed = lambda _: engine.kill()
    engine.send("approve", approval_id=approval_id)
    wait_until(lambda: engine.process.returncode)
    feeder.on_deed = lambda _: None
    disk.lose_power()

    engine.start()

    engine.wait_for_run(run_id, "completed")
    assert (len(feeder.commands), feeder.feeds) == (1, 1)


@pytest.mark.full
@pytest.mark.parametrize("cut", ["kill", "power"])
def test_first_start_that_is_cut_short_does_not_block_the_next(engine, disk, cut):
    disk.kill_before_next_sync()
    engine.launch().wait_for_exit()
    if cut == "power":
        disk.lose_power()

    engine.start()

    assert engine.command("dispatch", flow="feed")["ok"]
