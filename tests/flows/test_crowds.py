"""Ten times the runs, flows or triggers is at most ten times the work."""

import asyncio
import json
from itertools import pairwise

import pytest

from rig.many_runs import multiply
from rig.steps import ASK, feed, flow, say
from rig.work import counting
from ripresa.engine.commands import Approve, Dispatch
from ripresa.interfaces import payloads
from ripresa.interfaces.discovery import attach as discovery
from ripresa.interfaces.mqtt import state, triggers
from ripresa.journal import checkpoints
from ripresa.journal.artifacts import Artifacts
from ripresa.language import library
from ripresa.runtime import pruning

HOUR, DAY = 3600, 86400
SIGNAL = "{wait_for_signal: {name: go}}"
MESSAGE = "{wait_for_trigger: {trigger: mqtt, topic: home/+/done}}"


@pytest.fixture(autouse=True)
def whole_engine(home):
    home.plugs += [triggers.attach_triggers, discovery.attach]


def all_at_once(home, commands):
    async def send():
        return await asyncio.gather(*map(home.runtime.execute, commands))

    replies = home.run(send())
    assert all(reply["ok"] for reply in replies)
    home.wait(1)


def crowd(home, count):
    all_at_once(home, [Dispatch(flow="crowd") for _ in range(count)])


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or original(*a, **k))
    return calls


def approve_each(home):
    pending = home.runtime.journal.pending("approval")
    all_at_once(home, [Approve(approval_id=question.id) for question in pending])


def by_flow(*verbs, **fields):
    return lambda home: [home.command(verb, flow="crowd", **fields) for verb in verbs]


def reconnect_and_cancel(home):
    home.loop.call_soon(home.network.reconnect)
    home.wait(5)
    home.command("cancel", flow="crowd")


CROWDS = {
    "signal": (SIGNAL, "parallel", by_flow("signal", name="go")),
    "cancel": (SIGNAL, "parallel", by_flow("cancel")),
    "approvals": (ASK, "parallel", approve_each),
    "reconnect": (ASK, "parallel", reconnect_and_cancel),
    "timers": ("{delay: 4}", "parallel", lambda home: home.wait(4)),
    "one message": (MESSAGE, "parallel", lambda home: home.publish("home/hall/done", "")),
    "a queue": (SIGNAL, "queued", by_flow("signal", name="go")),
    "a queue, cancelled": (SIGNAL, "queued", by_flow("cancel")),
    "a queue, paused": (SIGNAL, "queued", by_flow("pause", "resume", "cancel")),
    "one feeder": (feed(), "parallel", by_flow("cancel")),
}


@pytest.mark.parametrize("name", CROWDS)
@pytest.mark.parametrize("few", [10, pytest.param(100, marks=pytest.mark.full)])
def test_ten_times_the_runs_cost_ten_times_as_much(home, name, few, monkeypatch):
    # Or the few would all be in memory, and the many would not.
    monkeypatch.setattr("ripresa.runtime.store.CACHED_RUNS", 1)
    step, mode, end_them = CROWDS[name]
    home.flow("crowd", flow(step, say("done"), mode=mode, max=10_000))
    home.start()

    def cost(count):
        with counting(home) as counts:
            crowd(home, count)
            end_them(home)
            home.wait(2)
        assert not home.runtime.journal.active()
        return counts

    cost(1)
    small, large = cost(few), cost(10 * few)
    growth = {measure: large[measure] / small[measure] for measure in small}
    assert max(growth.values()) < 12, growth


def test_status_of_a_flow_loads_only_the_run_that_it_shows(home, monkeypatch):
    home.flow("crowd", flow(SIGNAL, mode="parallel", max=100))
    home.start()
    crowd(home, 50)
    home.runtime.store.forget_all()
    loads = calls_of(monkeypatch, checkpoints, "load")
    reply = home.command("status", flow="crowd")
    assert (len(reply["run_ids"]), len(loads)) == (50, 1)


def test_waits_on_one_topic_share_a_subscription_and_the_reading_of_its_json(home, monkeypatch):
    home.flow("crowd", flow(MESSAGE, mode="parallel", max=100))
    home.start()
    subscriptions = calls_of(monkeypatch, home.network.engine, "subscribe")
    parsed = calls_of(monkeypatch, payloads, "from_json")
    crowd(home, 50)
    home.publish("home/hall/done", {"heard by": 50})
    assert (len(subscriptions), len(parsed)) == (1, 1)
    assert not home.runtime.journal.active()


def test_a_folder_in_which_nothing_changed_is_only_listed(home, monkeypatch):
    home.flow("crowd", flow(SIGNAL))
    home.start()
    looked_at = calls_of(monkeypatch, library, "is_flow_file")
    home.wait(60)
    assert looked_at == []


def test_many_files_that_change_at_once_are_loaded_a_few_at_a_time(home):
    home.start()
    taken = []
    home.runtime.flows.listeners.append(lambda names: taken.append(len(names)))
    for number in range(42):
        home.write_flow(f"flow_{number}", flow(f"{{delay: {number}}}"))
    home.wait(4)
    assert (len(home.runtime.store.current), max(taken)) == (42, library.FILES_PER_REFRESH)


def fill_journal(home, count):
    """With copies of its finished run, which ended a millisecond apart."""
    journal = home.runtime.journal.connection
    multiply(journal, count)
    journal.execute("UPDATE runs SET finished_at = created_at - rowid / 1000.0")


def test_no_batch_of_pruning_grows_with_the_journal(home, tmp_path, monkeypatch):
    monkeypatch.setattr(pruning, "ROWS_PER_BATCH", 50)
    monkeypatch.setattr(pruning, "RUNS_PER_BATCH", 10)
    home.run_flow(flow(say("old")))

    def longest_batch(count):
        home.flow("test", flow(say(f"never run {count}")))
        fill_journal(home, count)
        home.restart(DAY)
        pruner = pruning.Pruner(home.runtime, Artifacts(tmp_path), 30, 20)
        with counting(home) as counts:
            so_far, pruned = [0], home.loop.create_task(pruner.prune())
            while not pruned.done():
                home.wait(pruning.BATCH_GAP_S)
                so_far.append(counts["sqlite"])
        pruned.result()
        assert len(home.runtime.journal.finished_between(0, home.wall())) == 20
        return max(after - before for before, after in pairwise(so_far))

    assert longest_batch(100) * 1.5 > longest_batch(1000)


def most_at_one_moment(home, wanted):
    moments = [sent.at for sent in home.network.log if wanted(sent)]
    return len(moments), max(map(moments.count, set(moments)))


def test_old_runs_are_cleared_in_slices(home):
    home.run_flow(flow(say("old")))
    fill_journal(home, 200)
    home.restart(2 * HOUR)
    home.wait(5)
    cleared = most_at_one_moment(home, lambda m: m.topic.endswith("/state") and not m.payload)
    assert cleared == (200, state.SLICE)


def test_flows_are_published_in_slices(home):
    for number in range(100):
        home.flow(f"flow_{number}", json.dumps({"sequence": [{"delay": number}]}))
    home.start()
    published = most_at_one_moment(home, lambda m: m.topic.endswith("/state"))
    assert published == (100, state.SLICE)
