"""Branches, children, restores, damage and a full disk, each combined with something else."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from rig.steps import FAIL, block, feed, flow, say
from rig.steps import valve as switch
from ripresa.drill.devices.device import Fault
from ripresa.engine.commands import Signal
from ripresa.engine.control import MAX_EARLY_SIGNALS
from ripresa.engine.world import Policy


def restore(home, backup):
    home.kill()
    with closing(backup):
        home.disk.restore(backup)
    home.start(restored=True)


def test_a_branch_that_has_failed_is_not_woken_by_a_run_that_it_waited_for(home):
    home.flow("kid", flow("{delay: '{{ n }}'}", FAIL, mode="parallel"))
    start = "{start_flows: {flow: kid, inputs: [{n: 1}, {n: 2}]}, response_variable: kids}"
    slow = f"{{sequence: {block('{delay: 60}', say('slow'))}}}"
    wait = "{wait_for_flows: {runs: '{{ kids }}'}}"
    run = home.run_flow(flow(start, f"{{parallel: [{wait}, {slow}]}}"))
    home.wait(70)
    assert (home.error(run), home.sent("log")) == ("child_failed", ["slow"])


def test_a_branch_that_fails_between_two_sends_frees_the_feeder(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    breaking = "{sequence: [{delay: 5}, {variables: {n: 0}}, {delay: 3600}]}"
    home.flow("other", flow(feed()))
    home.run_flow(flow(f"{{parallel: [{feed(only_if='{{ 1 / n > 0 }}')}, {breaking}]}}"), n=1)
    home.wait(60)
    other = home.dispatch("other")
    home.wait(60)
    assert (home.status(other), feeder.feeds) == ("completed", 1)


def test_a_step_that_was_never_sent_is_not_undone(home):
    undo = [{"write": {"topic": "log", "payload": "undo"}}]
    home.run_flow(flow(say("do", only_if="{{ false }}", undo=undo), FAIL))
    assert home.sent("log") == []


def test_a_restored_runs_children_doubt_their_one_shots_too(home, feeder):
    home.flow("kid", flow(feed()))
    run = home.run_flow(flow("{delay: 60}", "{run_flow: {flow: kid}}"))
    backup = home.disk.back_up()
    home.wait(70)
    restore(home, backup)
    home.resolve(run, "continue")
    home.wait(60)
    assert (home.retained("attention")["held"][0]["cause"], feeder.feeds) == ("in_doubt", 1)


def test_a_resend_that_was_due_at_the_backup_is_in_doubt_after_a_restore(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    run = home.run_flow(flow(feed(retry={"attempts": 3, "backoff": 60}), feed(2)))
    home.wait(30)
    backup = home.disk.back_up()
    home.wait(60)
    restore(home, backup)
    home.resolve(run, "continue")
    home.wait(90)
    assert (home.cause(run), feeder.portions) == ("in_doubt", 3)


def test_a_restore_does_not_ask_about_one_late_step_twice(home):
    run = home.run_flow(flow("{delay: 5}", say("x", late="ask")))
    home.restart(3600)
    restore(home, home.disk.back_up())
    home.resolve(run, "continue")
    home.resolve(run, "run")
    assert (home.status(run), home.retained("attention")["count"]) == ("completed", 0)


def test_an_unreadable_run_does_not_keep_the_feeder_for_ever(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    broken = home.run_flow(flow(feed(), mode="parallel"))
    home.kill()
    with closing(sqlite3.connect(home.journal_path)) as journal, journal:
        journal.execute("UPDATE strands SET data = '{' WHERE run_id = ?", [broken])
    home.restart(60)
    sound = home.dispatch("test")
    assert (home.status(sound), feeder.feeds) == ("completed", 1)


def test_a_flow_may_replace_itself_from_inside_a_branch(home):
    again = "{start_flows: {flow: test, inputs: [{n: '{{ n - 1 }}'}]}, response_variable: ids}"
    text = flow(
        "{condition: '{{ n > 0 }}'}", say("{{ n }}"), f"{{parallel: [{again}]}}", mode="restart"
    )
    run = home.run_flow(text, n=2)
    assert (home.error(run), home.sent("log")) == ("replaced", ["2", "1"])


def test_a_finished_runs_topics_are_cleared_though_its_off_was_pending_for_hours(home, valve):
    run = home.run_flow(flow("{delay: 5}", finally_=[switch("OFF")]))
    valve.go_offline()
    home.wait(2 * 3600)
    valve.come_online()
    home.wait(3700)
    assert not home.retained(f"runs/{run}/state")


def test_pausing_runs_that_wait_for_each_other_hangs_nothing(home):
    hear = "{wait_for_signal: {name: peer}, response_variable: peer}"
    wait = "{wait_for_flows: {runs: '{{ peer }}'}}"
    first = home.run_flow(flow(hear, wait, mode="parallel"))
    second = home.dispatch("test")
    home.command("signal", run_id=first, name="peer", data=second)
    home.command("signal", run_id=second, name="peer", data=first)
    assert home.command("pause", flow="test")["ok"]


def test_a_restart_that_waited_in_the_broker_is_as_late_as_any_command(home, feeder):
    run = home.run_flow(flow("{delay: 1}", feed()))
    home.restart(restored=True)
    hold_id = home.state(run)["attention"]["hold_id"]
    home.wait(5)
    home.kill()
    home.command("resolve", hold_id=hold_id, choice="restart")
    home.restart(3600)
    home.wait(30)
    assert feeder.feeds == 0
    assert [held["cause"] for held in home.retained("attention")["held"]] == ["late"]


def test_a_clock_that_goes_back_does_not_block_the_feeder(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    home.run_flow(flow(feed()))
    home.wait(60)
    home.clock_error_s = -3600
    assert (home.status(home.dispatch("test")), feeder.feeds) == ("completed", 2)


@pytest.mark.parametrize(("full_s", "cause", "feeds"), [(60, None, 1), (700, "late", 0)])
def test_the_time_that_a_full_disk_kept_news_waiting_counts_as_lateness(
    home, valve, feeder, full_s, cause, feeds
):
    valve.inject(Fault.DELIVER_LATE)
    run = home.run_flow(flow(switch("ON", retry={"attempts": 9}), feed()))
    home.disk.is_full = True
    home.wait(full_s)
    home.disk.is_full = False
    home.wait(30)
    assert (home.cause(run), feeder.feeds) == (cause, feeds)


def test_a_trigger_that_a_full_disk_kept_waiting_is_late(home, feeder):
    jobs = []

    def watch(job):
        jobs.append(job)
        return lambda: None

    home.plugs.append(lambda runtime, _: runtime.around.watchers.update(mqtt=watch))
    run = home.run_flow(flow("{wait_for_trigger: {trigger: mqtt, topic: bell}}", feed()))
    home.disk.is_full = True
    jobs[0].fire({}, None)
    home.wait(700)
    home.disk.is_full = False
    home.wait(30)
    assert (home.cause(run), feeder.feeds) == ("late", 0)


def test_a_step_that_an_outage_put_off_past_midnight_is_charged_to_the_new_day(home):
    home.policy = Policy(daily_cost_units=1)
    run = home.run_flow(flow(say("today"), "{delay: 60}", say("tomorrow")))
    home.restart(86400)
    assert (home.status(run), home.retained("budget")["cost_units"]) == ("completed", 1)


def test_an_off_that_is_refused_at_once_backs_off_even_with_a_backoff_of_zero(home, valve):
    step = json.loads(switch("OFF", retry={"attempts": 2, "backoff": 0}))
    step["write"]["confirm"]["refused"] = "{{ value == 'ON' }}"
    valve.switch_by_hand(True)
    valve.inject(Fault.INNER_FAILURE, 1000)
    home.run_flow(flow(json.dumps(step)))
    home.wait(600)
    assert 2 < len(valve.commands) < 20


def test_a_refused_command_spoils_nothing_that_its_batch_publishes(home):
    run = home.run_flow(flow("{wait_for_signal: {name: go}}"))
    seen = []
    home.runtime.on_commit.append(lambda changed: seen.extend(len(r.signals) for r, _ in changed))

    async def flood():
        signals = [Signal(run_id=run, name="other") for _ in range(MAX_EARLY_SIGNALS + 1)]
        return await asyncio.gather(*map(home.runtime.execute, signals))

    assert home.run(flood())[-1]["error"]["code"] == "overloaded"
    assert max(seen) == MAX_EARLY_SIGNALS


def test_an_outage_counts_after_the_clock_went_back_beside_an_unreadable_run(home, feeder):
    run = home.run_flow(flow("{delay: 60}", feed(), mode="parallel"))
    broken = home.dispatch("test")
    with closing(sqlite3.connect(home.journal_path)) as journal, journal:
        journal.execute("UPDATE strands SET data = '{' WHERE run_id = ?", [broken])
    home.clock_error_s = -7200
    home.command("status", run_id=run)
    home.restart(3600)
    assert (home.cause(run), feeder.feeds) == ("late", 0)


def test_waiting_for_a_run_again_and_again_does_not_make_it_grow(home):
    home.flow("kid", flow("{delay: 3600}"))
    kid = home.dispatch("kid")
    wait = "{wait_for_flows: {runs: '{{ kid }}', timeout: 1}}"
    home.run_flow(flow(f"{{repeat: {{count: 10, sequence: [{wait}]}}}}"), kid=kid)
    home.wait(20)
    assert home.runtime.read(lambda world: len(world.peek(kid).awaited_by)) == 1
