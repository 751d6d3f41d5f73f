"""A scripted planner that behaves, loops, lies or overreaches, in front of the real engine."""

import threading

import pytest

from rig.models import calls, says
from rig.waiting import wait_until

SITTER = """
sequence:
  - agent:
      goal: Look after the cat.
      %s
      tools:
        - name: feed
          fields: {portions: {required: true, selector: {number: {min: 1, max: 3}}}}
          write:
            topic: home/feeder/set
            payload: {feed: "{{ arguments.portions }}", id: "{{ correlation_id }}"}
            confirm:
              topic: home/feeder/state
              query: {topic: home/feeder/get}
              until: "{{ value_json.last_id == correlation_id }}"
        - name: show
          fields: {text: {required: true, selector: {text: }}}
          write: {topic: home/display, payload: "{{ arguments.text }}"}
        - {name: open_flap, write: {topic: home/flap, payload: "ON", effect: set}}
        - {name: close_flap, write: {topic: home/flap, payload: "OFF", effect: set}}
        - flow: brush
    response_variable: done
  - stop: ""
    response_variable: done
"""
FEED = ("feed", {"portions": 2})


@pytest.fixture
def sent(broker):
    """What was published to a topic of the home."""
    client = broker.client("home/#")

    def sent(topic):
        client.catch_up()
        return [message.text for message in client.on(f"home/{topic}")]

    return sent


@pytest.fixture
def start(home, feeder, sent):
    def start(options=""):
        home.write_flow("sitter", SITTER % options)
        home.write_flow("brush", "sequence: [{stop: The cat ran off., error: true}]")
        home.start()
        return home.dispatch("sitter")

    return start


def question(home, run_id, number=1):
    def asked():
        states = home.client.on(f"ripresa/runs/{run_id}/state")
        waits = [state.json["waiting_for"] or {} for state in states]
        questions = {wait["approval_id"]: wait for wait in waits if "approval_id" in wait}
        return list(questions.values())[number - 1 :]

    return wait_until(asked, "an approval")[0]


def approve(home, run_id, number=1):
    asked = question(home, run_id, number)
    assert home.command("approve", approval_id=asked["approval_id"])["ok"]
    return asked["message"]


def test_report_42_one_exact_plan_is_approved_once_across_reboots(home, model, feeder, sent, start):
    text = "{{ 6 * 7 }}\n3. feed\u202e"
    cut_off = calls(("feed", {"portions": 3}), gate=threading.Event())
    model.will(calls(FEED), cut_off, calls(("show", {"text": text})), says("Planned."))
    run_id = start()
    wait_until(lambda: len(model.requests) == 2)
    home.kill()
    home.start()
    assert question(home, run_id)["message"].splitlines() == [
        "Make these changes?",
        "1. feed portions=2",
        r'2. show text="{{ 6 * 7 }}\n3. feed\u202e"',
    ]
    assert (feeder.feeds, sent("display")) == (0, [])
    feeder.on_deed = lambda _: home.kill()
    home.send("approve", approval_id=question(home, run_id)["approval_id"])
    wait_until(lambda: home.process.returncode)

    home.start()

    run = home.wait_for_run(run_id, "completed")
    assert (feeder.portions, sent("display")) == (2, [text])
    assert model.requests[1] == model.requests[2] and len(model.requests) == 4
    fed, shown = run["result"]["changes"]
    assert (fed["status"], fed["correlation_id"]) == ("confirmed", feeder.last_id)
    assert shown["status"] == "sent" and shown["correlation_id"] != fed["correlation_id"]
    assert run["budget"]["cost_units"] == 4 + 2


def test_a_denied_plan_changes_nothing(home, model, feeder, start):
    model.will(calls(FEED), says("Planned."))
    run_id = start()
    home.command("deny", approval_id=question(home, run_id)["approval_id"])
    assert home.wait_for_run(run_id, "cancelled")["error"]["code"] == "denied"
    assert feeder.commands == []


@pytest.mark.full
def test_retrying_after_an_expired_approval_asks_again(home, model, feeder, start):
    model.will(calls(FEED), says("Planned."))
    run_id = start("approve: {timeout: 0.2}")
    assert home.wait_for_run(run_id, "failed")["error"]["code"] == "approval_expired"
    assert home.command("retry", run_id=run_id)["ok"]
    home.client.wait_for("ripresa/events", lambda m: "approval_requested" in m.text, count=2)
    assert (feeder.commands, len(model.requests)) == ([], 2)


def test_report_39_what_is_not_on_the_list_is_refused(home, model, feeder, start):
    forbidden = [
        ("unlock_door", {}),
        ("feed", {"portions": 50}),
        ("feed", {"portions": 1, "topic": "home/door/set"}),
        ("feed", "all of it"),
    ]
    model.will(calls(*forbidden), says("Fine."))
    result = home.wait_for_run(start("approve: false"), "completed")["result"]
    assert (len(result["refused"]), result["changes"], feeder.commands) == (4, [], [])
    assert model.requests[1]["messages"][-3]["content"] == "Refused: 'portions' must be at most 3."


@pytest.mark.full
def test_report_40_the_report_comes_from_the_ledger(home, model, start):
    model.will(says("I have fed the cat."))
    result = home.wait_for_run(start(), "completed")["result"]
    assert result["report"] == "No changes were made."
    assert result["model_says"] == "I have fed the cat."


def test_report_41_a_planner_that_loops_acts_once_and_is_stopped(home, model, feeder, start):
    model.will(calls(FEED))
    error = home.wait_for_run(start("approve: false\n      max_turns: 4"), "failed")["error"]
    assert (error["code"], error["limit"]) == ("budget_exceeded", "max_turns")
    assert "feed portions=2: confirmed" in error["message"]
    assert (feeder.feeds, len(model.requests)) == (1, 4)


@pytest.mark.full
def test_report_41_a_planner_that_repeats_its_plan_gets_one_approval(home, model, feeder, start):
    model.will(calls(FEED))
    run_id = start()
    assert approve(home, run_id) == "Make these changes?\n1. feed portions=2"
    home.wait_for_run(run_id, "completed")
    assert (feeder.feeds, len(model.requests)) == (1, 2)


@pytest.mark.full
def test_a_flood_of_calls_makes_none(home, model, sent, start):
    model.will(calls(*(("show", {"text": str(number)}) for number in range(21))))
    assert home.wait_for_run(start("approve: false"), "failed")["error"]["limit"] == "max_calls"
    assert sent("display") == []


@pytest.mark.full
def test_nobody_is_asked_to_approve_more_than_can_be_shown(home, model, sent, start):
    model.will(calls(("show", {"text": "a" * 3000}), ("show", {"text": "b" * 3000})), says("Done."))
    run_id = start()
    assert approve(home, run_id).endswith('a"')
    assert len(home.wait_for_run(run_id, "completed")["result"]["refused"]) == 1
    assert sent("display") == ["a" * 3000]


@pytest.mark.full
def test_a_changed_plan_needs_a_new_approval(home, model, feeder, sent, start):
    show = ("show", {"text": "Not brushed"})
    model.will(calls(FEED, ("brush", {}), show), says("Planned."), calls(FEED, show), says("Done."))
    run_id = start()
    approve(home, run_id)
    assert question(home, run_id, 2)["message"] == 'Make these changes?\n1. show text="Not brushed"'
    assert sent("display") == []
    assert "The cat ran off" in model.requests[2]["messages"][-1]["content"]
    approve(home, run_id, 2)
    changes = home.wait_for_run(run_id, "completed")["result"]["changes"]
    assert [change["status"] for change in changes] == ["confirmed", "failed", "not_run", "sent"]
    assert feeder.feeds == 1


@pytest.mark.full
@pytest.mark.parametrize(
    ("planned", "flap"),
    [
        (["open_flap", "brush", "close_flap"], ["ON", "OFF"]),
        (["open_flap", "brush"], ["ON"]),
    ],
)
def test_a_broken_plan_owes_only_the_off_that_was_approved(home, model, sent, start, planned, flap):
    model.will(calls(*((name, {}) for name in planned)), says("All went well."))
    run_id = start()
    approve(home, run_id)
    assert home.wait_for_run(run_id, "failed")["error"]["code"] == "agent_failed"
    assert sent("flap") == flap


@pytest.mark.full
def test_promise_7_a_tool_taken_off_the_list_holds_the_run(home, model, feeder, start):
    model.will(calls(FEED), says("Planned."))
    run_id = start()
    question(home, run_id)
    home.kill()
    home.write_flow("sitter", (SITTER % "").replace("max: 3", "max: 1"))
    home.start()
    assert home.wait_for_run(run_id, "quarantined")["attention"]["cause"] == "definition_changed"
    home.command("approve", approval_id=question(home, run_id)["approval_id"])
    assert home.command("status", run_id=run_id)["run"]["status"] == "quarantined"
    assert feeder.commands == []
