"""Promise 9: `undo`, `finally`, owed "offs", and holds that must not leave a valve open."""

import json

import pytest

from rig.steps import ASK, FAIL, block, feed, flow, say
from rig.steps import valve as switch
from ripresa.drill.devices.device import Fault
from ripresa.drill.devices.generic import Relay

WATER = [switch("ON"), "{delay: 1200}", switch("OFF")]


def undone(text):
    return say(text, undo=[json.loads(say(f"undo {text}")), {"delay": 5}])


def test_undo_runs_newest_first_then_finally_through_restarts(home):
    loop = f"{{repeat: {{for_each: [b, c], sequence: [{undone('{{ repeat.item }}')}]}}}}"
    run = home.run_flow(
        flow(undone("a"), loop, FAIL, undone("never"), finally_=[say("{{ run.ending }}")])
    )
    assert home.status(run) == "waiting"
    for _ in range(3):
        home.restart(5)
    assert home.sent("log") == ["a", "b", "c", "undo c", "undo b", "undo a", "failed"]
    assert home.command("retry", run_id=run)["error"]["code"] == "wrong_state"


def test_a_completed_run_is_not_undone_and_one_failing_cleanup_step_stops_no_other(home):
    run = home.run_flow(flow(undone("a"), finally_=[FAIL, say("{{ missing.x }}"), say("tidy")]))
    assert (home.status(run), home.sent("log")) == ("completed", ["a", "tidy"])


def test_cancelling_twice_does_not_cut_the_cleanup_short(home):
    run = home.run_flow(flow("{delay: 60}", finally_=["{delay: 5}", say("tidy")]))
    assert [home.command("cancel", run_id=run)["ok"] for _ in range(2)] == [True, True]
    home.wait(5)
    assert (home.status(run), home.sent("log")) == ("cancelled", ["tidy"])


def test_retry_resumes_only_the_failed_items(home, feeder):
    feeder.inject(Fault.INNER_FAILURE)
    body = block(say("{{ item }}"), feed(retry={"attempts": 1}))
    run = home.run_flow(
        flow(f"{{for_each: {{items: [a, b, c], max_parallel: 2, sequence: {body}}}}}")
    )
    home.wait(60)
    assert (home.error(run), feeder.feeds) == ("unconfirmed", 1)
    home.restart()
    home.command("retry", run_id=run)
    home.wait(60)
    assert (home.status(run), feeder.feeds, home.sent("log")) == ("completed", 3, ["a", "b", "c"])


def test_retry_does_not_repeat_a_feed_that_the_failure_cut_off(home, feeder):
    feeder.inject(Fault.DROP_REPLY)
    run = home.run_flow(flow(feed(), timeout=5))
    home.wait(20)
    assert (home.error(run), len(home.state(run)["unconfirmed"])) == ("timeout", 1)
    home.command("retry", run_id=run)
    assert (home.status(run), feeder.feeds, home.state(run)["unconfirmed"]) == ("completed", 1, [])


def test_a_paused_run_takes_no_step_until_it_is_resumed(home):
    run = home.run_flow(flow("{delay: 5}", say("x")))
    home.command("pause", run_id=run)
    home.restart(3600)
    assert (home.status(run), home.sent("log")) == ("paused", [])
    home.command("resume", run_id=run)
    assert home.status(run) == "completed"


def test_cancelled_run_closes_the_valve_that_it_opened(home, valve):
    run = home.run_flow(flow(*WATER))
    home.restart()
    home.command("cancel", run_id=run)
    assert (home.status(run), valve.is_on) == ("cancelled", False)


def test_only_the_zone_that_is_open_is_owed(home):
    zones = [home.add(Relay(f"zone/{name}")) for name in "abc"]
    name = "zone/{{ repeat.item }}"
    body = block(switch("ON", name), "{delay: 60}", switch("OFF", name))
    run = home.run_flow(flow(f"{{repeat: {{for_each: [a, b, c], sequence: {body}}}}}"))
    home.wait(90)
    home.command("cancel", run_id=run)
    assert [[text for _, text in zone.commands] for zone in zones] == [
        ["ON", "OFF"],
        ["ON", "OFF"],
        [],
    ]


@pytest.mark.parametrize("leaving", ["{stop: done}", "{condition: '{{ false }}'}"])
def test_a_run_that_ends_on_purpose_leaves_it_on(home, valve, leaving):
    run = home.run_flow(flow(switch("ON"), leaving, switch("OFF")))
    assert (home.status(run), valve.is_on) == ("completed", True)


def test_a_spent_budget_still_closes_the_valve(home, valve):
    run = home.run_flow(flow(switch("ON"), switch("OFF"), budget={"max_cost_units": 1}))
    assert (home.error(run), valve.is_on) == ("budget_exceeded", False)


def test_replacement_inherits_the_debt_without_a_flicker(home, valve):
    home.run_flow(flow("{delay: 5}", *WATER, mode="restart"))
    home.wait(10)
    second = home.dispatch("test")
    assert (valve.is_on, valve.count("off")) == (True, 0)
    home.command("cancel", run_id=second)
    assert not valve.is_on


def test_an_item_that_loses_a_race_closes_its_valve(home):
    zones = [home.add(Relay(f"zone/{n}")) for n in (5, 500)]
    body = block(
        switch("ON", "zone/{{ item }}"), "{delay: '{{ item }}'}", switch("OFF", "zone/{{ item }}")
    )
    run = home.run_flow(
        flow(f"{{for_each: {{items: [5, 500], until: first_success, sequence: {body}}}}}")
    )
    home.wait(10)
    assert (home.status(run), [zone.is_on for zone in zones]) == ("completed", [False, False])


def test_an_error_that_is_passed_over_does_not_skip_the_off(home, valve, feeder):
    feeder.inject(Fault.INNER_FAILURE)
    inner = block(switch("ON"), feed(retry={"attempts": 1}), switch("OFF"))
    run = home.run_flow(flow(f"{{sequence: {inner}, continue_on_error: true}}"))
    home.wait(30)
    assert (home.status(run), valve.is_on) == ("completed", False)


def hold_in_doubt(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    return home.run_flow(flow(switch("ON"), feed(reliable=False), switch("OFF")))


def hold_by_pausing(home, _):
    run = home.run_flow(flow(*WATER))
    home.command("pause", run_id=run)
    return run


def hold_by_deleting_the_flow(home, _):
    run = home.run_flow(flow(*WATER))
    (home.flows / "test.yaml").unlink()
    return run


def hold_a_child(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    home.flow("kid", flow(feed(reliable=False)))
    return home.run_flow(flow(switch("ON"), "{run_flow: {flow: kid}}", switch("OFF")))


def hold_the_cleanup(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    return home.run_flow(flow(switch("ON"), FAIL, finally_=[feed(reliable=False), switch("OFF")]))


def hold_by_restoring_a_backup(home, _):
    run = home.run_flow(flow(*WATER))
    home.restart(restored=True)
    return run


@pytest.mark.parametrize(
    "hold",
    [
        hold_in_doubt,
        hold_by_pausing,
        hold_by_deleting_the_flow,
        hold_a_child,
        hold_the_cleanup,
        hold_by_restoring_a_backup,
    ],
)
def test_a_hold_never_leaves_something_running_and_restarts_do_not_put_that_off(
    home, valve, feeder, hold
):
    run = hold(home, feeder)
    home.wait(30)
    for _ in range(4):
        assert valve.is_on
        home.restart(70)
    home.wait(30)
    assert (home.status(run), valve.is_on) == ("failed", False)
    assert home.retained("attention")["count"] == 0


def test_a_held_run_that_owes_nothing_waits_for_its_answer(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    run = home.run_flow(flow(feed(reliable=False)))
    home.wait(30)
    home.restart(30 * 86400)
    assert home.status(run) == "needs_attention"


def test_denial_closes_the_valve(home, valve):
    run = home.run_flow(flow(switch("ON"), ASK, switch("OFF")))
    home.approve(run, "deny")
    assert (home.error(run), valve.is_on) == ("denied", False)


def test_off_stays_pending_past_its_run_and_restarts_until_the_valve_is_back(home, valve):
    run = home.run_flow(flow(*WATER))
    valve.go_offline()
    home.wait(1300)
    [pending] = home.state(run)["unconfirmed"]
    assert (home.error(run), pending["pending"], valve.is_on) == ("unconfirmed", True, True)
    assert any('"unconfirmed"' in event for event in home.sent("ripresa/events"))
    home.restart(6 * 3600)
    valve.come_online()
    home.wait(320)
    assert (valve.is_on, home.retained(f"runs/{run}/state")["unconfirmed"]) == (False, [])


@pytest.mark.parametrize(("in_finally", "is_on"), [(False, True), (True, False)])
def test_pending_off_is_given_up_after_a_day_but_never_in_finally(home, valve, in_finally, is_on):
    off = switch("OFF")
    steps, keys = (WATER[:2], {"finally_": [off]}) if in_finally else (WATER, {})
    home.run_flow(flow(*steps, **keys))
    valve.go_offline()
    home.wait(1300)
    home.restart(2 * 86400)
    valve.come_online()
    home.wait(400)
    assert valve.is_on is is_on


def test_only_a_newer_write_supersedes_a_pending_off(home, valve):
    home.flow("open", flow(switch("ON")))
    home.run_flow(flow(*WATER))
    valve.inject(Fault.DROP_COMMAND, 100)
    home.wait(1265)
    valve.heal()
    home.dispatch("open")
    home.wait(3600)
    assert (valve.is_on, valve.count("off")) == (True, 0)


def test_valve_is_not_recorded_as_closed_while_a_late_on_can_still_open_it(home, valve):
    valve.inject(Fault.DELIVER_LATE)
    run = home.run_flow(flow(*WATER))
    home.command("cancel", run_id=run)
    home.wait(5)
    assert (valve.is_on, home.status(run)) == (True, "waiting")
    home.wait(30)
    assert (valve.is_on, home.status(run)) == (False, "cancelled")


def test_off_is_really_sent_after_a_crash_whatever_the_reading_says(home, valve):
    valve.inject(Fault.DROP_COMMAND)
    home.run_flow(flow(switch("OFF")))
    home.restart()
    assert len(valve.commands) == 2


def test_off_goes_out_when_the_broker_is_back_though_the_run_is_long_over(home, valve):
    run = home.run_flow(flow(*WATER, timeout=60))
    home.network.go_down()
    home.wait(600)
    assert home.error(run) == "timeout"
    home.restart()
    home.network.come_up()
    home.wait()
    assert not valve.is_on


def test_a_child_that_was_held_first_does_not_keep_a_later_valve_open(home, valve, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    home.flow("kid", flow(feed(reliable=False)))
    later = block("{delay: 60}", switch("ON"))
    both = f"{{parallel: [{{run_flow: {{flow: kid}}}}, {{sequence: {later}}}]}}"
    home.run_flow(flow(both, switch("OFF")))
    home.wait(350)
    assert valve.is_on
    home.wait(20)
    assert not valve.is_on


def test_people_hear_of_an_off_that_waits_long_for_its_connection(home, valve):
    run = home.run_flow(flow(*WATER))
    home.network.go_down()
    home.wait(1330)
    assert [entry["pending"] for entry in home.state(run)["unconfirmed"]] == [True]
    home.network.come_up()
    home.wait()
    assert (home.status(run), valve.is_on) == ("completed", False)
