"""Promise 6: a budget is never overspent."""

import asyncio
from datetime import timedelta, timezone

import pytest

from rig.steps import ASK, block, flow, say
from ripresa.engine.effect import Outcome
from ripresa.engine.world import Policy

NAP = "{delay: 10, cost_units: 0}"


def start_kids(count):
    return f"{{start_flows: {{flow: kid, inputs: {[{}] * count}}}}}"


# For each limit: a step that uses some of it, and the limit that two such steps reach exactly.
SPENDERS = {
    "transitions": (lambda _: say("x"), 2),
    "cost_units": (lambda _: say("x", cost_units=0.1), 0.2),
    "state_bytes": (
        lambda name: f"{{variables: {{{name}: è}}}}",
        len('{"a":"è","b":"è"}'.encode()),
    ),
    "started_workflows": (lambda _: start_kids(2), 4),
}


@pytest.fixture(autouse=True)
def kid(home):
    home.flow("kid", flow("{variables: {}}", mode="parallel", max=100))


def assert_stopped_at(home, run, key, used):
    state = home.state(run)
    assert (state["error"]["code"], state["error"]["limit"]) == ("budget_exceeded", f"max_{key}")
    assert state["budget"][key] == used
    assert home.retained(f"runs/{run}/budget") == state["budget"]


@pytest.mark.parametrize("key", SPENDERS)
def test_reaching_a_limit_is_allowed(home, key):
    step, limit = SPENDERS[key]
    run = home.run_flow(flow(step("a"), step("b"), budget={f"max_{key}": limit}))
    assert (home.status(run), home.state(run)["budget"][key]) == ("completed", limit)


@pytest.mark.parametrize("key", SPENDERS)
def test_the_step_past_a_limit_does_not_start_whatever_it_says_about_errors(home, key):
    step, limit = SPENDERS[key]
    stubborn = f"{{sequence: [{step('c')}], continue_on_error: true, retry: {{attempts: 5}}}}"
    run = home.run_flow(flow(step("a"), step("b"), stubborn, budget={f"max_{key}": limit}))
    assert_stopped_at(home, run, key, limit)
    assert len(home.sent("log")) <= 2


@pytest.mark.parametrize("key", SPENDERS)
def test_a_budget_is_never_overspent_across_restarts(home, key):
    step, limit = SPENDERS[key]
    limit += 2 if key == "transitions" else 0
    run = home.run_flow(
        flow(step("a"), NAP, step("b"), NAP, step("c"), budget={f"max_{key}": limit})
    )
    home.restart(10)
    home.restart(10)
    assert_stopped_at(home, run, key, limit)


@pytest.mark.parametrize("key", SPENDERS)
def test_parallel_branches_cannot_overspend_together(home, key):
    step, limit = SPENDERS[key]
    run = home.run_flow(
        flow(f"{{parallel: {block(*map(step, 'abc'))}}}", budget={f"max_{key}": limit})
    )
    state = home.state(run)
    assert state["error"]["limit"] == f"max_{key}"
    assert state["budget"][key] <= limit
    assert len(home.sent("log")) <= 2


LOOPS = [
    "{{for_each: {{items: {items}, sequence: {body}}}}}",
    "{{repeat: {{for_each: {items}, sequence: {body}}}}}",
]


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("together", ["sequence", "parallel"])
def test_for_each_items_bounds_each_loop_and_records_the_largest(home, loop, together):
    def over(*items):
        return loop.format(items=list(items), body=block(say("{{ 1 }}")))

    late = f"{{sequence: {block(NAP, over(1, 2, 3, 4))}}}"
    steps = block(over(1, 2, 3), over(1), late)
    run = home.run_flow(flow(f"{{{together}: {steps}}}", budget={"max_for_each_items": 3}))
    home.restart(10)
    assert_stopped_at(home, run, "for_each_items", 3)
    assert len(home.sent("log")) == 4


def test_input_past_max_state_bytes_is_refused_and_uses_no_key(home):
    home.flow("test", flow(say("x"), budget={"max_state_bytes": 12}))
    home.start()
    refusal = home.command("dispatch", flow="test", input={"a": "12345"}, idempotency_key="k")
    assert refusal["error"]["code"] == "budget_exceeded"
    reply = home.command("dispatch", flow="test", input={"a": "1234"}, idempotency_key="k")
    assert (reply["duplicate"], home.state(reply["run_id"])["budget"]["state_bytes"]) == (False, 12)


def test_a_group_of_children_starts_whole_or_not_at_all(home):
    run = home.run_flow(flow(start_kids(4), budget={"max_started_workflows": 3}))
    assert_stopped_at(home, run, "started_workflows", 0)
    assert home.retained("flows/kid/state")["last_run"] is None


def test_a_flow_that_starts_itself_is_stopped_by_its_first_ancestor(home):
    itself = "{start_flows: {flow: test}}"
    run = home.run_flow(
        flow(say("x"), NAP, itself, mode="parallel", budget={"max_started_workflows": 5})
    )
    for _ in range(8):
        home.restart(10)
    assert (len(home.sent("log")), home.state(run)["budget"]["started_workflows"]) == (6, 5)


def test_a_signal_that_cannot_be_paid_for_is_refused_and_the_run_waits_on(home):
    wait = "{wait_for_signal: go, response_variable: data}"
    run = home.run_flow(flow(wait, budget={"max_state_bytes": 20}))
    assert (
        home.command("signal", run_id=run, name="go", data="x" * 50)["error"]["code"]
        == "budget_exceeded"
    )
    home.restart()
    assert home.status(run) == "waiting"
    assert home.command("signal", run_id=run, name="go", data="x")["ok"]
    assert home.status(run) == "completed"


def test_an_approval_that_cannot_be_paid_for_stays_pending(home):
    run = home.run_flow(flow(say("x"), ASK, budget={"max_transitions": 1}))
    assert home.approve(run)["error"]["code"] == "budget_exceeded"
    assert (home.status(run), home.retained("approvals")["count"]) == ("waiting", 1)


def test_a_delay_is_charged_when_it_ends(home):
    run = home.run_flow(flow(say("x"), NAP, budget={"max_transitions": 1}))
    assert home.status(run) == "waiting"
    home.wait(10)
    assert_stopped_at(home, run, "transitions", 1)


def test_cleanup_is_exempt(home):
    run = home.run_flow(
        flow(say("a"), say("b"), budget={"max_cost_units": 1}, finally_=[say("tidy")])
    )
    assert_stopped_at(home, run, "cost_units", 1)
    assert home.sent("log") == ["a", "tidy"]


@pytest.fixture
def thrifty(home):
    home.policy, home.zone = Policy(daily_cost_units=2), timezone(timedelta(hours=2))
    home.flow("test", flow(say("x")))
    return home


def test_daily_budget_spans_runs_and_restarts_and_ends_at_local_midnight(thrifty):
    home = thrifty
    home.dispatch("test")
    home.restart()
    home.dispatch("test")
    assert home.retained("budget") == {
        "max_cost_units": 2,
        "cost_units": 2,
        "max_tokens": None,
        "tokens": 0,
    }
    home.restart(9.9 * 3600)
    assert home.state(home.dispatch("test"))["error"]["limit"] == "daily_budget.max_cost_units"
    home.wait(0.2 * 3600)
    assert home.retained("budget")["cost_units"] == 0
    assert home.status(home.dispatch("test")) == "completed"


def test_a_clock_jump_refunds_no_budget(thrifty):
    thrifty.dispatch("test")
    thrifty.dispatch("test")
    thrifty.clock_error_s = 86400
    thrifty.wait(120)
    assert thrifty.error(thrifty.dispatch("test")) == "budget_exceeded"


class SlowModel:
    """Takes a minute over each answer, and uses ten tokens for it."""

    def send(self, effect, report):
        asyncio.get_running_loop().call_later(60, report, Outcome("done", {}, tokens=10))

    def release(self, effect):
        pass


def test_tokens_reserved_before_midnight_are_not_refunded_to_the_new_day(home):
    home.plugs.append(lambda runtime, _: runtime.around.drivers.update(generate=SlowModel()))
    home.flow("test", flow("{generate: {prompt: Hello}}", mode="parallel"))
    home.start()
    home.restart(12 * 3600 - 30)
    old = home.dispatch("test")
    home.wait(40)
    home.dispatch("test")
    reserved = home.retained("budget")["tokens"]
    home.wait(30)
    assert home.state(old)["budget"]["tokens"] == 10
    assert home.retained("budget")["tokens"] == reserved > 1000
    home.wait(40)
    assert home.retained("budget")["tokens"] == 10
