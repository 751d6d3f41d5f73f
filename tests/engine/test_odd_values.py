"""Promise 12: values that are valid JSON, and that SQLite, UTF-8 or a float cannot hold."""

import json

import pytest

from rig.steps import feed, flow, say

NAP = "{delay: 5}"


@pytest.mark.parametrize("value", [10**400, -(2**63) - 1, "a\0b", 1e308, "\U0001f408"], ids=type)
def test_an_odd_value_is_the_same_after_a_restart(home, value):
    steps = [NAP, "{variables: {out: {same: '{{ a == b }}'}}}", "{stop: x, response_variable: out}"]
    home.flow("test", flow("{wait_for_signal: {name: b}, response_variable: b}", *steps))
    run = home.dispatch("test", input={"a": value}, idempotency_key="k\0ey")
    home.restart()
    home.command("signal", idempotency_key="k\0ey", name="b", data=value)
    home.wait(5)
    assert home.state(run)["result"] == {"same": True}


@pytest.mark.parametrize("text", ['"\\ud800"', "NaN", "1e999"], ids=len)
@pytest.mark.parametrize(
    "step",
    [
        "{variables: {x: '{{ [raw | from_json] }}'}}",
        say("{{ raw | from_json }}"),
        "{approval: {message: '{{ raw | from_json }}', timeout: 1}}",
        "{for_each: {items: '{{ [raw | from_json] }}', sequence: [{delay: 1}]}}",
    ],
    ids=len,
)
def test_what_a_template_makes_of_odd_text_never_leaves_a_run_stuck(home, step, text):
    run = home.run_flow(flow(NAP, step, NAP), raw=text)
    home.wait(5)
    home.restart()
    home.wait(30)
    assert home.status(run) in ("completed", "failed")


def test_a_number_too_large_to_store_is_refused(home):
    home.flow("test", flow(say("{{ n }}")))
    home.start()
    home.publish("ripresa/cmd/dispatch", '{"flow": "test", "input": {"n": [1e999]}}')
    assert json.loads(home.sent("ripresa/reply")[0])["error"]["code"] == "invalid_command"


def test_retry_does_not_feed_again_for_a_result_that_did_not_fit(home, feeder):
    run = home.run_flow(flow(feed(response_variable="fed"), budget={"max_state_bytes": 10}))
    assert home.error(run) == "budget_exceeded"
    home.command("retry", run_id=run)
    assert feeder.feeds == 1


NEST = (
    "{% set ns = namespace(x=0) %}{% for _ in range(depth) %}{% set ns.x = [ns.x] %}{% endfor %}"
    "{{ ns.x }}"
)
DEEP_STEPS = {
    "printed": json.dumps({"variables": {"x": NEST}}),
    "parsed": json.dumps({"variables": {"x": "{{ ('[' * depth ~ ']' * depth) | from_json }}"}}),
    "grown": "{repeat: {count: '{{ depth }}', sequence: [{variables: {x: ['{{ x }}']}}]}}",
    "sent": say("{{ ('[' * depth ~ ']' * depth) | from_json }}"),
}


@pytest.mark.parametrize("depth", [90, 199, 230, 300, 2000])
@pytest.mark.parametrize("how", DEEP_STEPS)
def test_a_deep_value_survives_a_restart_or_fails_its_step_clearly(home, how, depth, monkeypatch):
    # On a slow machine, building the deepest would pass the usual deadline first.
    monkeypatch.setattr("ripresa.language.templates.limits.DEADLINE_S", 60)
    run = home.run_flow(flow(DEEP_STEPS[how], NAP, variables={"x": 0}), depth=depth)
    home.restart(10)
    state = home.state(run)
    if depth <= 100 or state["status"] != "failed":
        assert state["status"] == "completed"
    else:
        assert state["error"]["code"] == "template_error"
        assert "deep" in state["error"]["message"]
