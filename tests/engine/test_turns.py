"""One-shot writes go to one target one at a time."""

import sqlite3
from contextlib import closing

import pytest

from rig.steps import feed, flow
from ripresa.drill.devices.device import Fault
from ripresa.engine import targets


def queue_up(home, count, step):
    home.flow("test", flow(step, mode="parallel", max=count))
    return [home.dispatch("test") for _ in range(count)]


def test_a_queue_behind_a_dead_feeder_costs_the_same_for_each_write(home, feeder, monkeypatch):
    looks, obstacle = [], targets.obstacle
    monkeypatch.setattr(targets, "obstacle", lambda *given: looks.append(1) or obstacle(*given))
    feeder.inject(Fault.DROP_COMMAND, 1000)
    # Each is cancelled while its send may still act, which the next has to wait out.
    runs = queue_up(home, 30, feed())
    for earlier, run in enumerate(runs):
        for _ in range(12):
            if len(feeder.commands) == earlier:
                home.wait(1)
        home.command("cancel", run_id=run)
    assert len(feeder.commands) == len(runs)
    assert len(looks) <= 5 * len(runs)


@pytest.mark.parametrize("verb", ["cancel", "pause"])
def test_the_queue_moves_on_without_the_write_that_was_next(home, feeder, verb):
    feeder.inject(Fault.DROP_COMMAND)
    first, second, third = queue_up(home, 3, feed())
    home.command("cancel", run_id=first)
    home.command(verb, run_id=second)
    home.restart()
    home.wait(5)
    assert feeder.feeds == 0
    home.wait(10)
    assert (home.status(third), feeder.feeds) == ("completed", 1)


def test_writes_queued_behind_a_run_that_became_unreadable_go_on(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    broken, *queued = queue_up(home, 3, feed())
    home.kill()
    with closing(sqlite3.connect(home.journal_path)) as journal, journal:
        journal.execute("UPDATE strands SET data = '{' WHERE run_id = ?", [broken])
    home.restart(60)
    home.wait(1)
    assert ([home.status(run) for run in queued], feeder.feeds) == (["completed"] * 2, 2)


def test_a_write_that_waits_for_home_assistant_lets_the_next_go(home, feeder):
    home.plugs.append(lambda runtime, _: runtime.set_link("home_assistant", True))
    home.flow("plain", flow(feed(), mode="parallel"))
    home.flow("guarded", flow(feed(only_if="{{ is_state('cat.tom', 'home') }}")))
    feeder.inject(Fault.DROP_COMMAND)
    first = home.dispatch("plain")

    async def yes(need, known):
        return known | {need.key: True}

    home.runtime.outside.answers = yes
    home.command("cancel", run_id=first)
    guarded, plain = home.dispatch("guarded"), home.dispatch("plain")
    assert home.state(guarded)["waiting_for"]["kind"] == "device"
    home.runtime.set_link("home_assistant", False)
    home.wait(60)
    assert home.state(guarded)["waiting_for"]["kind"] == "connection"
    assert (home.status(plain), feeder.feeds) == ("completed", 1)


def test_a_restored_run_that_was_next_holds_up_no_new_one(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    home.flow("test", flow(feed(), mode="parallel"))
    first, second = home.dispatch("test"), home.dispatch("test")
    home.command("cancel", run_id=first)
    restore = home.back_up()
    home.kill()
    restore()
    home.restart(60)
    fresh = home.dispatch("test")
    home.wait(60)
    assert (home.cause(second), home.status(fresh), feeder.feeds) == ("restored", "completed", 1)
    home.resolve(second, "continue")
    home.wait(60)
    assert (home.cause(second), feeder.feeds) == ("in_doubt", 1)
