"""The finer statements of docs/flows.md."""

import pytest

ITEMS = """
    sequence:
      - for_each:
          items: [1, 2, 3, 4]
          max_parallel: %d
          until: %s
          collect: "{{ item }}"
          sequence:
            - delay: "{{ item }}"
            - %s
            - write: {topic: out, payload: "{{ item }}"}
        response_variable: got
      - {stop: done, response_variable: got}
"""


@pytest.mark.parametrize(
    ("until", "result", "code"),
    [("all", [None, 2, None, 4], None), ("first_success", [2], None), ("3", None, "no_quorum")],
)
def test_an_item_that_a_condition_ends_is_no_failure_and_no_success(home, until, result, code):
    run = home.run_flow(ITEMS % (4, until, "condition: '{{ item is even }}'"))
    home.wait(5)
    state = home.state(run)
    assert (state["result"], state["error"] and state["error"]["code"]) == (result, code)


def test_after_an_item_fails_those_under_way_finish_and_no_more_begin(home):
    run = home.run_flow(
        ITEMS % (2, "all", "{if: '{{ item == 1 }}', then: {stop: no, error: true}}")
    )
    home.wait(9)
    assert (home.error(run), home.sent("out")) == ("stopped", ["2"])


def test_a_variable_from_outside_is_shared_by_the_items_and_a_new_one_is_not(home):
    run = home.run_flow("""
        variables: {total: 0}
        sequence:
          - for_each: {items: [1, 2], sequence: {variables: {total: "{{ total + item }}", own: 1}}}
          - variables: {got: "{{ [total, own is defined] }}"}
          - {stop: done, response_variable: got}
    """)
    assert home.state(run)["result"] == [3, False]


def test_conditions_guard_a_start_by_another_run_too(home):
    home.flow("guarded", "conditions: '{{ false }}'\nsequence: [{delay: 0}]")
    assert home.error(home.run_flow("sequence: [{run_flow: guarded}]")) == "not_allowed"


def test_a_run_that_was_undone_cannot_be_retried(home):
    run = home.run_flow("sequence: [{delay: 0, undo: {delay: 0}}, {stop: no, error: true}]")
    assert "was undone" in home.command("retry", run_id=run)["error"]["message"]


@pytest.mark.parametrize(
    ("step", "code"),
    [
        ("approval: {message: Sure?, timeout: 1}", "approval_expired"),
        ("wait_for_signal: {name: go, timeout: 1}, continue_on_timeout: false", "timeout"),
        ("stop: no, error: true", "stopped"),
    ],
)
def test_some_failures_are_neither_retried_nor_passed_over(home, step, code):
    run = home.run_flow(
        f"sequence: [{{sequence: [{{{step}}}], retry: {{attempts: 3}}, continue_on_error: true}}]"
    )
    home.wait(1.5)
    assert home.error(run) == code


def test_a_childs_cost_is_its_own_and_its_start_is_its_parents(home):
    home.flow("child", "sequence: [{write: {topic: out}}]")
    run = home.run_flow("budget: {max_cost_units: 0}\nsequence: [{run_flow: child}]")
    state = home.state(run)
    assert (state["status"], state["budget"]["started_workflows"]) == ("completed", 1)


def test_a_step_that_fails_and_is_passed_over_counts_as_a_transition(home):
    run = home.run_flow("sequence: [{run_flow: missing, continue_on_error: true}, {delay: 0}]")
    assert home.state(run)["budget"]["transitions"] == 2


def test_a_wait_for_some_runs_gives_only_the_results_of_those_that_succeeded(home):
    home.flow(
        "child", "mode: parallel\nsequence: [{delay: '{{ s }}'}, {stop: x, response_variable: s}]"
    )
    run = home.run_flow("""
        sequence:
          - {start_flows: {flow: child, inputs: [{s: 60}, {s: 1}]}, response_variable: runs}
          - {wait_for_flows: {runs: "{{ runs }}", until: first_success}, response_variable: got}
          - {stop: done, response_variable: got}
    """)
    home.wait(2)
    assert (home.state(run)["result"], len(home.runtime.journal.active())) == ([1], 1)
