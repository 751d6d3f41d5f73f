"""An agent in the real engine, killed in the middle of its plan."""

import threading

import pytest

from rig.models import calls, says
from rig.waiting import wait_until

SITTER = """
sequence:
  - agent:
      goal: Look after the cat.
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
    def start():
        home.write_flow("sitter", SITTER)
        home.start()
        return home.dispatch("sitter")

    return start


def question(home, run_id):
    def asked():
        states = home.client.on(f"ripresa/runs/{run_id}/state")
        waits = [state.json["waiting_for"] or {} for state in states]
        return [wait for wait in waits if "approval_id" in wait]

    return wait_until(asked, "an approval")[0]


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


@pytest.mark.full
def test_promise_7_a_tool_taken_off_the_list_holds_the_run(home, model, feeder, start):
    model.will(calls(FEED), says("Planned."))
    run_id = start()
    question(home, run_id)
    home.kill()
    home.write_flow("sitter", SITTER.replace("max: 3", "max: 1"))
    home.start()
    assert home.wait_for_run(run_id, "quarantined")["attention"]["cause"] == "definition_changed"
    home.command("approve", approval_id=question(home, run_id)["approval_id"])
    assert home.command("status", run_id=run_id)["run"]["status"] == "quarantined"
    assert feeder.commands == []
