"""How runs make room for one another, and how they start and await one another."""

import json

import pytest

from rig.steps import FAIL, block, feed, flow, say
from ripresa.drill.devices.device import Fault

WORK = [say("start {{ n }}"), "{delay: 10}", say("end {{ n }}")]


def dispatch(home, n):
    return home.command("dispatch", flow="test", input={"n": n})


def test_single_drops_a_second_start_and_says_so(home):
    home.run_flow(flow(*WORK), n=1)
    assert dispatch(home, 2)["error"]["code"] == "already_running"
    assert json.loads(home.sent("ripresa/events")[-1])["event_type"] == "dropped"


def test_queued_runs_go_in_order_across_restarts_up_to_max(home):
    home.run_flow(flow(*WORK, mode="queued", max=3), n=1)
    second, _, fourth = (dispatch(home, n) for n in (2, 3, 4))
    assert (home.status(second["run_id"]), fourth["ok"]) == ("queued", False)
    assert home.state(second["run_id"])["waiting_for"]["kind"] == "flows"
    for _ in range(3):
        home.restart(10)
    assert home.sent("log") == [f"{what} {n}" for n in (1, 2, 3) for what in ("start", "end")]


def test_parallel_allows_max_runs(home):
    home.run_flow(flow(*WORK, mode="parallel", max=2), n=1)
    assert [dispatch(home, n)["ok"] for n in (2, 3)] == [True, False]


def test_restart_runs_the_old_finally_before_the_replacement_starts(home):
    tidy = ["{delay: 2}", say("{{ run.ending }} {{ n }}")]
    first = home.run_flow(flow(*WORK, mode="restart", finally_=tidy), n=1)
    dispatch(home, 2)
    dispatch(home, 3)
    home.restart(2)
    home.wait(13)
    assert home.sent("log") == ["start 1", "replaced 1", "start 3", "end 3", "completed 3"]
    assert (home.status(first), home.error(first)) == ("cancelled", "replaced")


def test_a_held_run_does_not_block_its_flow(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    held = home.run_flow(flow(feed(reliable=False), mode="queued"))
    queued = home.dispatch("test")
    home.wait(30)
    assert (home.status(held), home.status(queued)) == ("needs_attention", "completed")


def test_flows_own_key_makes_one_run_for_each_meal_and_date(home):
    home.flow("test", flow(say("fed"), idempotency_key="{{ meal }} {{ now().date() }}"))
    runs = [home.dispatch("test", input={"meal": meal}) for meal in ("lunch", "lunch", "dinner")]
    home.restart(86400)
    runs.append(home.dispatch("test", input={"meal": "lunch"}))
    assert (runs[0] == runs[1], len(set(runs)), len(home.sent("log"))) == (True, 3, 3)


def test_conditions_guard_a_start_without_replacing_the_run_under_way(home):
    first = home.run_flow(flow(*WORK, mode="restart", conditions="{{ n < 2 }}"), n=1)
    assert (dispatch(home, 2)["error"]["code"], home.status(first)) == ("not_allowed", "waiting")


def test_flow_timeout_counts_waits_and_outages(home):
    run = home.run_flow(flow("{wait_for_signal: never}", timeout=60, finally_=[say("tidy")]))
    home.restart(61)
    assert (home.error(run), home.sent("log")) == ("timeout", ["tidy"])


@pytest.fixture
def kid(home):
    steps = [
        "{delay: '{{ n }}'}",
        f"{{if: '{{{{ n == 2 }}}}', then: [{FAIL}]}}",
        "{stop: ok, response_variable: n}",
    ]
    home.flow("kid", flow(*steps, mode="parallel", max=3, finally_=[say("kid {{ run.ending }}")]))


def await_kids(numbers, **wait):
    inputs = json.dumps([{"n": n} for n in numbers])
    return flow(
        f"{{start_flows: {{flow: kid, inputs: {inputs}}}, response_variable: kids}}",
        json.dumps({"wait_for_flows": {"runs": "{{ kids }}", **wait}, "response_variable": "x"}),
        "{stop: ok, response_variable: x}",
    )


@pytest.mark.parametrize(
    ("numbers", "wait", "result"),
    [
        ([5, 0, 3], {}, [5, 0, 3]),
        ([50, 2, 3], {"until": "first_success"}, [3]),
        ([50, 1], {"timeout": 4}, [None, 1]),
    ],
)
def test_waiting_for_runs_gives_their_results(home, kid, numbers, wait, result):
    run = home.run_flow(await_kids(numbers, **wait))
    home.restart(1)
    home.wait(10)
    assert home.state(run)["result"] == result


def test_a_failed_run_fails_the_wait_for_all(home, kid):
    run = home.run_flow(await_kids([2, 50]))
    home.wait(3)
    assert home.error(run) == "child_failed"


def test_no_child_starts_if_their_flow_has_no_room_for_all(home, kid):
    run = home.run_flow(await_kids([1, 1, 1, 1]))
    assert (home.error(run), home.retained("flows/kid/state")["active"]) == ("already_running", 0)


def test_run_flow_returns_the_result_and_is_cancelled_with_its_parent(home, kid):
    steps = ["{run_flow: {flow: kid, input: {n: 5}}, response_variable: x}", say("got {{ x }}")]
    run = home.run_flow(flow(*steps, "{run_flow: {flow: kid, input: {n: 500}}}"))
    home.restart(5)
    home.command("cancel", run_id=run)
    assert home.sent("log") == ["kid completed", "got 5", "kid cancelled"]


def test_retrying_a_parent_resumes_its_child_at_the_failed_step(home, feeder):
    feeder.inject(Fault.INNER_FAILURE)
    home.flow("kid", flow(say("once"), feed(retry={"attempts": 1})))
    run = home.run_flow(flow("{run_flow: {flow: kid}}"))
    home.wait(30)
    assert home.error(run) == "child_failed"
    home.command("retry", run_id=run)
    home.wait(30)
    assert (home.status(run), home.sent("log"), feeder.feeds) == ("completed", ["once"], 1)


def test_flows_with_the_same_text_are_still_two_flows(home):
    for name in ("a", "b"):
        home.flow(name, flow(f"{{sequence: {block('{delay: 5}')}}}"))
    assert [home.state(home.dispatch(name))["flow"] for name in "ab"] == ["a", "b"]


def test_max_exceeded_quiets_the_log_but_not_the_event(home, caplog):
    home.run_flow(flow(*WORK, max_exceeded="silent"), n=1)
    dispatch(home, 2)
    assert json.loads(home.sent("ripresa/events")[-1])["event_type"] == "dropped"
    assert [record for record in caplog.records if record.levelname == "WARNING"] == []


def test_what_happens_while_the_broker_is_away_is_told_when_it_is_back(home):
    home.run_flow(flow("{delay: 5}"))
    home.network.go_down()
    home.wait(10)
    home.network.come_up()
    assert [json.loads(event)["event_type"] for event in home.sent("ripresa/events")] == [
        "completed"
    ]
