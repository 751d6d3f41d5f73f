"""Branches, loops, fan-out and scoping."""

import pytest

from rig.steps import FAIL, block, feed, flow, say
from ripresa.drill.devices.device import Fault

RETURN_X = "{stop: done, response_variable: x}"


def result_of(home, *steps, **keys):
    run = home.run_flow(flow(*steps, RETURN_X, **keys))
    home.wait(100)
    state = home.state(run)
    assert state["status"] == "completed", state
    return state["result"]


def test_variables_see_earlier_ones_and_input_overrides_the_flows_own(home):
    text = flow(
        "{variables: {y: '{{ a + b }}', x: '{{ y * 2 }}'}}", RETURN_X, variables={"a": 1, "b": 2}
    )
    assert home.state(home.run_flow(text, a=10))["result"] == 24


def test_input_is_never_a_template(home):
    home.run_flow(flow(say("{{ name }}")), name="{{ 6 * 7 }}")
    assert home.sent("log") == ["{{ 6 * 7 }}"]


@pytest.mark.parametrize(("n", "said"), [(1, "one"), (2, "two"), (3, "many")])
def test_choose_takes_the_first_option_that_holds(home, n, said):
    options = block(
        f"{{conditions: '{{{{ n == 1 }}}}', sequence: {block(say('one'))}}}",
        f"{{conditions: '{{{{ n <= 2 }}}}', sequence: {block(say('two'))}}}",
    )
    home.run_flow(flow(f"{{choose: {options}, default: {block(say('many'))}}}"), n=n)
    assert home.sent("log") == [said]


def test_false_condition_ends_only_its_own_sequence(home):
    inner = block(say("a"), "{condition: '{{ false }}'}", say("never"))
    home.run_flow(flow(f"{{sequence: {inner}}}", say("b")))
    assert home.sent("log") == ["a", "b"]


@pytest.mark.parametrize(
    ("loop", "said"),
    [
        ("count: 3", ["1", "2", "3"]),
        ("count: 0", []),
        ("for_each: [a, b]", ["1", "2"]),
        ("while: '{{ repeat.index < 3 }}'", ["1", "2"]),
        ("until: '{{ repeat.index >= 3 }}'", ["1", "2", "3"]),
    ],
)
def test_every_repeat_survives_a_restart_in_each_round(home, loop, said):
    body = block(say("{{ repeat.index }}"), "{delay: 10}")
    run = home.run_flow(flow(f"{{repeat: {{{loop}, sequence: {body}}}}}"))
    for _ in range(4):
        home.restart(10)
    assert (home.status(run), home.sent("log")) == ("completed", said)


def test_endless_loops_end_even_where_no_step_is_charged(home):
    run = home.run_flow(flow("{repeat: {count: 1000000000, sequence: [{sequence: []}]}}"))
    assert home.error(run) == "endless_loop"


def test_a_long_stretch_of_pure_steps_lets_other_runs_have_their_turn(home):
    home.flow("long", flow("{repeat: {count: 5000, sequence: [{variables: {x: 1}}]}}", say("long")))
    home.flow("short", flow(say("short")))
    home.start()
    for name in ("long", "short"):
        home.network.publish(f"ripresa/flows/{name}/dispatch", b"", qos=1)
    home.wait()
    assert home.sent("log") == ["short", "long"]


def test_disabled_steps_are_left_out_and_cost_nothing(home):
    run = home.run_flow(flow(say("a", enabled=False), say("b", enabled="{{ 1 > 2 }}"), say("c")))
    assert (home.sent("log"), home.state(run)["budget"]["transitions"]) == (["c"], 1)


def test_parallel_branches_overlap_and_each_has_its_own_wait(home):
    slow = block("{wait_for_signal: {name: never, timeout: 20}}", say("slow {{ wait.completed }}"))
    quick = block("{wait_for_signal: go}", "{delay: 30}", say("quick {{ wait.completed }}"))
    run = home.run_flow(
        flow(f"{{parallel: [{{sequence: {slow}}}, {{sequence: {quick}}}]}}", say("end"))
    )
    assert [wait["name"] for wait in home.state(run)["waits"]] == ["never", "go"]
    home.command("signal", run_id=run, name="go")
    home.restart(31)
    assert home.sent("log") == ["slow False", "quick True", "end"]


def test_a_failed_branch_lets_the_others_finish_first(home):
    other = block("{delay: 5}", say("other"))
    run = home.run_flow(flow(f"{{parallel: [{FAIL}, {{sequence: {other}}}]}}", say("never")))
    home.wait(6)
    assert (home.error(run), home.sent("log")) == ("stopped", ["other"])


def test_for_each_collects_in_item_order_and_keeps_items_apart(home):
    body = block("{variables: {own: '{{ item * 2 }}'}}", "{delay: '{{ item }}'}")
    loop = f"{{items: [9, 1, 5], sequence: {body}, collect: '{{{{ own }}}}'}}"
    assert result_of(home, f"{{for_each: {loop}, response_variable: x}}") == [18, 2, 10]


def test_for_each_runs_no_more_than_max_parallel_and_never_repeats_an_item(home):
    body = block(say("{{ item }}"), "{delay: 10}")
    run = home.run_flow(
        flow(f"{{for_each: {{items: [1, 2, 3, 4, 5], max_parallel: 2, sequence: {body}}}}}")
    )
    assert home.sent("log") == ["1", "2"]
    for _ in range(3):
        home.restart(10)
    assert (home.status(run), home.sent("log")) == ("completed", ["1", "2", "3", "4", "5"])


@pytest.mark.parametrize(("until", "won"), [("first_success", [2]), (2, [3, 2])])
def test_quorum_ends_the_other_items(home, until, won):
    body = block(
        "{delay: '{{ item }}'}", f"{{if: '{{{{ item == 1 }}}}', then: [{FAIL}]}}", say("{{ item }}")
    )
    loop = f"{{items: [1, 3, 2, 50], until: {until}, sequence: {body}, collect: '{{{{ item }}}}'}}"
    assert result_of(home, f"{{for_each: {loop}, response_variable: x}}") == won
    assert "50" not in home.sent("log")


def test_quorum_that_cannot_be_reached_fails(home):
    run = home.run_flow(
        flow("{for_each: {items: [1, 2], until: 2, sequence: [{condition: '{{ item > 1 }}'}]}}")
    )
    assert home.error(run) == "no_quorum"


def test_goto_leaves_loops_and_may_be_a_template(home):
    jump = block(say("in"), "{goto: \"{{ 'again' if n < 2 else 'out' }}\"}")
    home.run_flow(
        flow(
            "{id: again, variables: {n: '{{ n + 1 }}'}}",
            f"{{repeat: {{count: 5, sequence: {jump}}}}}",
            say("never"),
            say("out", id="out"),
        ),
        n=0,
    )
    assert home.sent("log") == ["in", "in", "out"]


def test_goto_to_a_step_that_a_planner_made_up_fails(home):
    run = home.run_flow(flow(say("a", id="water"), "{goto: '{{ next }}'}"), next="watr")
    assert "Did you mean 'water'?" in home.state(run)["error"]["message"]


def test_continue_on_error_gives_the_failed_writes_result(home, feeder):
    feeder.inject(Fault.DROP_COMMAND, 3)
    result = result_of(home, feed(continue_on_error=True, response_variable="x"))
    assert result["status"] == "unconfirmed"


def test_continue_on_error_does_not_hide_a_broken_template(home):
    run = home.run_flow(flow(say("{{ missing.key }}", continue_on_error=True)))
    assert home.error(run) == "template_error"


def test_retry_on_a_container_backs_off_and_repeats_no_finished_step(home, feeder):
    feeder.inject(Fault.INNER_FAILURE, 2)
    inner = block(say("once"), feed(retry={"attempts": 1}))
    run = home.run_flow(flow(f"{{sequence: {inner}, retry: {{attempts: 3, backoff: 100}}}}"))
    home.wait(300)
    assert (home.state(run)["waiting_for"]["kind"], len(feeder.commands)) == ("delay", 2)
    home.restart(30)
    assert (home.status(run), feeder.feeds, home.sent("log")) == ("completed", 1, ["once"])


def test_only_if_is_checked_before_every_send(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    changes_its_mind = block("{delay: 5}", "{variables: {hungry: false}}")
    write = feed(only_if="{{ hungry }}", response_variable="x")
    both = f"{{parallel: [{write}, {{sequence: {changes_its_mind}}}]}}"
    assert result_of(home, both, variables={"hungry": True})["status"] == "skipped"
    assert len(feeder.commands) == 1


def test_early_signals_are_kept_and_each_is_used_once(home):
    wait = "{wait_for_signal: {name: tick, timeout: 60}, response_variable: got}"
    run = home.run_flow(
        flow("{delay: 5}", f"{{repeat: {{count: 3, sequence: {block(wait, say('{{ got }}'))}}}}}")
    )
    for data in ("a", "b"):
        assert home.command("signal", run_id=run, name="tick", data=data)["ok"]
    home.restart(5)
    home.wait(60)
    assert (home.status(run), home.sent("log")[:2]) == ("completed", ["a", "b"])
    assert home.sent("log")[2] not in ("a", "b")


def test_waiting_for_all_signals_gives_their_data_by_name(home):
    run = home.run_flow(
        flow("{wait_for_signal: {name: [a, b], match: all}, response_variable: x}", RETURN_X)
    )
    home.command("signal", run_id=run, name="b", data=2)
    assert home.status(run) == "waiting"
    home.command("signal", flow="test", name="a", data=1)
    assert home.state(run)["result"] == {"a": 1, "b": 2}


def test_wait_that_may_not_time_out_fails_the_run(home):
    run = home.run_flow(
        flow("{wait_for_signal: {name: a, timeout: 5}, continue_on_timeout: false}")
    )
    home.wait(6)
    assert home.error(run) == "timeout"


def test_wait_template_on_the_time_needs_no_home_assistant(home):
    run = home.run_flow(flow("{wait_template: '{{ now().hour == 13 }}'}"))
    home.restart(1800)
    assert home.status(run) == "waiting"
    home.wait(1801)
    assert home.status(run) == "completed"


def test_template_that_needs_a_home_assistant_that_is_not_set_up_says_so(home):
    run = home.run_flow(flow(say("{{ states('sun.sun') }}")))
    assert home.error(run) == "not_configured"
