"""A scripted planner that loops, lies, overreaches or breaks down, in virtual time."""

import json

import pytest

from rig.simulated_home import home  # noqa: F401
from rig.stand_in_phones import StandIn
from ripresa.connections.chat import Answer
from ripresa.connections.endpoint import Refused
from ripresa.effects.generate import GenerateDriver

SITTER = """
%(top)s
sequence:
  - %(before)s
  - agent:
      goal: Look after the cat.
      %(options)s
      tools:
        - name: feed
          fields: {portions: {required: true, selector: {number: {min: 1, max: 3}}}}
          write: {topic: home/feeder, payload: "{{ arguments.portions }}"}
        - name: show
          fields: {text: {required: true, selector: {text: }}}
          write: {topic: home/display, payload: "{{ arguments.text }}"}
        - {name: slam, write: {topic: home/flap, payload: "off", effect: set}}
        - {name: open, write: {topic: home/flap, payload: "ON", effect: set}}
        - {name: close, write: {topic: home/flap, payload: "OFF", effect: set}}
        - name: tap
          fields: {state: {required: true, selector: {select: {options: ["ON", "OFF"]}}}}
          write: {topic: home/tap, payload: "{{ arguments.state }}", effect: set}
        - name: drip
          write:
            topic: home/drip
            payload: "ON"
            effect: set
            confirm: {topic: home/drip/state, until: "{{ value == 'ON' }}", timeout: 1}
            for: 1h
            off: {topic: home/drip, payload: "OFF"}
        - {name: ping, write: {topic: home/ping, effect: read}}
        - flow: brush
        - flow: nap
    %(beside)s
    response_variable: done
  - %(after)s
  - {stop: "", response_variable: done}
"""
ALONE = "approve: false"
FEED = ("feed", {"portions": 2})
TAP_ON, TAP_OFF = (("tap", {"state": state}) for state in ("ON", "OFF"))
OUTAGE = Refused("model_error", "The model is gone.")


class Planner:
    """Each turn is a list of calls, the last words, or an error. The last turn is repeated."""

    def __init__(self):
        self.turns, self.questions = [], []

    async def ask(self, question):
        turn = self.turns[min(len(self.questions), len(self.turns) - 1)]
        self.questions.append(question)
        if isinstance(turn, Exception):
            raise turn
        if isinstance(turn, str):
            return Answer(turn, tokens=30)
        wanted = [(call, {}) if isinstance(call, str) else call for call in turn]
        calls = [{"name": name, "arguments": json.dumps(given)} for name, given in wanted]
        return Answer("", calls, tokens=30)


@pytest.fixture
def planner():
    return Planner()


@pytest.fixture
def start(home, planner, artifacts):  # noqa: F811
    def plug(runtime, _mqtt):
        runtime.around.drivers["generate"] = GenerateDriver(artifacts, planner, None, None)

    def start(*turns, **parts):
        planner.turns += turns
        home.plugs.append(plug)
        home.flow("brush", "sequence: [{stop: The cat ran off., error: true}]")
        home.flow("nap", "sequence: [write: {topic: home/nap, payload: zzz}, delay: 60]")
        usual = {"top": "", "options": "", "beside": "", "before": "delay: 0", "after": "delay: 0"}
        return home.run_flow(SITTER % (usual | parts))

    return start


@pytest.fixture
def story(home, start):  # noqa: F811
    class Story:
        def __init__(self, *turns, **parts):
            self.id = start(*turns, **parts)

        @property
        def state(self):
            return home.state(self.id)

        @property
        def statuses(self):
            return [(each["tool"], each["status"]) for each in self.state["result"]["changes"]]

        def approve(self, verb="approve"):
            lines = self.state["waiting_for"]["message"].splitlines()
            assert home.approve(self.id, verb)["ok"]
            return lines[1:]

        def sent(self, topic):
            return home.sent(f"home/{topic}")

        wait, command = home.wait, home.command

    return Story


def test_a_denied_plan_changes_nothing(story):
    run = story([FEED], "Planned.")
    run.approve("deny")
    assert (run.state["error"]["code"], run.sent("feeder")) == ("denied", [])


def test_retrying_after_an_expired_approval_asks_again(story, planner):
    run = story([FEED], "Planned.", options="approve: {timeout: 60}")
    run.wait(60)
    assert run.state["error"]["code"] == "approval_expired"
    run.command("retry", run_id=run.id)
    assert (run.sent("feeder"), len(planner.questions)) == ([], 2)
    assert run.approve() == ["1. feed portions=2"]


def test_report_39_what_is_not_on_the_list_is_refused(story, planner):
    forbidden = [
        "unlock_door",
        ("feed", {"portions": 50}),
        ("feed", {"portions": 1, "topic": "home/door/set"}),
        ("feed", "all of it"),
    ]
    run = story(forbidden, "Fine.", options=ALONE)
    assert (len(run.state["result"]["refused"]), run.statuses, run.sent("feeder")) == (4, [], [])
    assert planner.questions[1].messages[-3]["content"] == "Refused: 'portions' must be at most 3."


def test_report_40_the_report_comes_from_the_ledger(story):
    result = story("I have fed the cat.").state["result"]
    assert result["report"] == "No changes were made."
    assert result["model_says"] == "I have fed the cat."


def test_report_41_a_planner_that_loops_acts_once_and_is_stopped(story, planner):
    run = story([FEED, "open", "close"], options=f"{ALONE}\n      max_turns: 4")
    assert run.state["error"]["limit"] == "max_turns"
    assert "feed portions=2: sent" in run.state["error"]["message"]
    assert (run.sent("feeder"), run.sent("flap")) == (["2"], ["ON", "OFF"])
    assert len(planner.questions) == 4


def test_report_41_a_planner_that_repeats_its_plan_gets_one_approval(story, planner):
    run = story(["open", "close", FEED])
    assert run.approve() == ["1. open", "2. close", "3. feed portions=2"]
    assert (run.state["status"], len(planner.questions)) == ("completed", 2)


def test_closing_again_after_opening_is_no_repeat(story):
    run = story(["close", "open"], ["close"], [FEED], "Planned.")
    assert run.approve() == ["1. close", "2. open", "3. close", "4. feed portions=2"]
    assert run.sent("flap") == ["OFF", "ON", "OFF"]


def test_a_flood_of_calls_makes_none(story):
    run = story([("show", {"text": str(number)}) for number in range(21)], options=ALONE)
    assert (run.state["error"]["limit"], run.sent("display")) == ("max_calls", [])


def test_nobody_is_asked_to_approve_more_than_can_be_shown(story):
    run = story([("show", {"text": letter * 3000}) for letter in "ab"], "Done.")
    assert run.approve()[-1].endswith('a"')
    assert (len(run.state["result"]["refused"]), run.sent("display")) == (1, ["a" * 3000])


@pytest.mark.parametrize(("padding", "buttons"), [(10, ["Approve", "Deny"]), (1500, ["Deny"])])
def test_a_phone_approves_only_a_plan_that_it_shows_whole(story, home, padding, buttons):  # noqa: F811
    phones = StandIn(home)
    story([("show", {"text": "a" * padding}), "open"], "Planned.")
    [push] = phones.anna.questions
    assert list(push.buttons) == buttons
    assert push.message.endswith("2. open" if "Approve" in buttons else "panel.")


def test_a_write_that_only_reads_needs_no_approval(story):
    run = story(["ping"], "It is there.")
    assert (run.statuses, run.sent("ping")) == ([], [""])


def test_a_changed_plan_needs_a_new_approval(story, planner):
    show = ("show", {"text": "Not brushed"})
    run = story([FEED, "brush", show], "Planned.", [FEED, show], "Done.")
    run.approve()
    assert run.sent("display") == []
    assert "The cat ran off" in planner.questions[2].messages[-1]["content"]
    assert run.approve() == ['1. show text="Not brushed"']
    assert [status for _, status in run.statuses] == ["sent", "failed", "not_run", "sent"]
    assert run.sent("feeder") == ["2"]


def test_only_if_beside_the_agent_also_stops_a_flow_of_an_approved_plan(story, home):  # noqa: F811
    until = home.wall() + 600
    run = story(
        [FEED, "nap"], "Planned.", beside=f'only_if: "{{{{ now().timestamp() < {until} }}}}"'
    )
    run.wait(600)
    run.approve()
    assert (run.sent("feeder"), run.sent("nap")) == ([], [])
    assert run.statuses == [("feed", "skipped"), ("nap", "skipped")]


@pytest.mark.parametrize(
    ("plan", "topic", "sent"),
    [
        (["open", "brush", "close"], "flap", ["ON", "OFF"]),
        ([TAP_ON, "brush", TAP_OFF], "tap", ["ON", "OFF"]),
        (["open", "brush"], "flap", ["ON"]),
        (["drip"], "drip", ["ON", "ON", "ON", "OFF"]),
    ],
)
def test_promise_9_a_broken_plan_owes_just_the_off_that_was_approved(story, plan, topic, sent):
    run = story(plan, "All went well.")
    run.approve()
    run.wait(30)
    assert (run.state["error"]["code"], run.sent(topic)) == ("agent_failed", sent)


def test_promise_9_an_owed_off_does_not_wait_for_the_next_plan_and_is_reported(story):
    run = story(["open", "brush", FEED, "close"], "Planned.", [FEED], "Planned again.")
    run.approve()
    assert run.sent("flap") == ["ON", "OFF"]
    run.approve()
    assert run.statuses[2:] == [("feed", "not_run"), ("close", "owed"), ("feed", "sent")]


def test_promise_9_a_plan_that_is_paused_half_way_winds_down(story):
    run = story([TAP_ON, "nap", TAP_OFF], "Planned.")
    run.approve()
    run.command("pause", run_id=run.id)
    run.wait(301)
    assert (run.state["status"], run.sent("tap")) == ("failed", ["ON", "OFF"])


@pytest.mark.parametrize(("on", "topic"), [("open", "flap"), (TAP_ON, "tap")])
@pytest.mark.parametrize("then", [OUTAGE, ["ping"], ["brush"]], ids=["dies", "loops", "fails"])
def test_promise_9_an_agent_left_alone_that_breaks_down_switches_off(story, on, topic, then):
    run = story([on], then, *(["Sorry."] if then == ["brush"] else []), options=ALONE)
    assert run.state["status"] == "failed"
    assert [word.upper() for word in run.sent(topic)] == ["ON", "OFF"]


def test_an_agent_that_finishes_has_chosen_what_stays_on(story):
    turns = ["open", "brush"], [FEED], "Done."
    run = story(*turns, options=ALONE, after="{stop: Later trouble, error: true}")
    assert (run.state["error"]["message"], run.sent("flap")) == ("Later trouble", ["ON"])


@pytest.mark.parametrize(
    ("calls", "before"),
    [(["open"], "delay: 0"), (["ping"], "write: {topic: home/flap, payload: 'ON', effect: set}")],
)
def test_promise_9_a_tool_takes_no_debt_away_from_a_later_step(story, calls, before):
    after = "sequence: [delay: 600, write: {topic: home/flap, payload: 'OFF', effect: set}]"
    run = story(calls, "Done.", options=ALONE, before=before, after=after)
    run.command("cancel", run_id=run.id)
    assert run.sent("flap") == ["ON", "OFF"]


def test_promise_6_turns_and_tools_share_the_budget_and_what_is_owed_is_exempt(story):
    run = story(["open", FEED, "close"], "Planned.", top="budget: {max_cost_units: 3}")
    run.approve()
    assert (run.state["error"]["limit"], run.sent("feeder")) == ("max_cost_units", [])
    assert run.sent("flap") == ["ON", "OFF"]
