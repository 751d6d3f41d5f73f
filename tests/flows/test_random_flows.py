"""Random flows end the same, and do the same to the home, wherever the engine is killed.

The flows are free of races, since an outage may rightly change who wins one: branches share no
variable that they set, and a fan-out that can end early takes its items one at a time.
"""

import itertools
import json
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from rig.simulated_home import Home
from ripresa.drill.boundaries import Boundary
from ripresa.engine.effect import Outcome
from ripresa.engine.steps.call import PYTHON, Terms
from ripresa.interfaces.mqtt.triggers import attach_triggers

ENOUGH = {"attempts": 9, "backoff": 0}
CONFIRM = {
    "topic": "box/state",
    "query": {"topic": "box/get"},
    "witness": "{{ value }}",
    "witness_reliable": True,
    "until": "{{ value == correlation_id }}",
    "timeout": 1,
}
CHILD = """
mode: parallel
max: 1000
sequence:
  - write: {topic: box/deduplicated, payload: "{{ tag }} child", effect: deduplicated}
    retry: {attempts: 9, backoff: 0}
  - delay: 1
  - {if: "{{ fails }}", then: [{stop: The child failed, error: true}]}
  - {stop: done, response_variable: tag}
"""


class Box:
    """Does whatever it is told, and keeps a list. It also stands in for a Python action."""

    def __init__(self, home):
        self.deeds, self._seen, self._last = [], set(), "none"
        self._home = home
        home.network.listeners.append(self._hear)
        home.plugs.append(self._plug)

    def _hear(self, sent):
        kind = sent.topic.removeprefix("box/")
        if kind in ("once", "deduplicated", "set"):
            self._do(kind, sent.payload.decode(), sent.correlation_data.decode())
        if kind in ("once", "get"):
            publish = self._home.network.publish
            self._home.loop.call_later(0.01, publish, "box/state", self._last.encode())

    def _do(self, kind, what, correlation_id):
        if kind == "once" or correlation_id not in self._seen:
            self.deeds.append(what)
        self._seen.add(correlation_id)
        if kind == "once":
            self._last = correlation_id

    def _plug(self, runtime, _):
        runtime.around.drivers[PYTHON] = self
        runtime.around.fingerprints[PYTHON] = lambda _: Terms("deduplicated", 2, False).fingerprint(
            "1"
        )

    def send(self, effect, report):
        data = effect.order.request["data"]
        self._do("deduplicated", data["tag"], effect.correlation_id)
        self._home.loop.call_later(0.01, report, Outcome("failed" if data["fails"] else "done", 7))

    def release(self, effect):
        pass


@dataclass(frozen=True)
class Place:
    depth: int = 0
    # Other strands run beside this one.
    forked: bool = False
    cleanup: bool = False
    # Siblings are started one by one, and a failure here would race with that.
    must_succeed: bool = False


class Author:
    def __init__(self, random):
        self._random = random
        self._numbers = itertools.count()
        self.kinds = set()
        self.is_concurrent = False

    def flow(self):
        flow = {"variables": {"n": 0, "got": None}, "sequence": self.block(Place(), 5)}
        flow["sequence"] += [
            {"variables": {"result": "{{ [n, got] }}"}},
            {"stop": "end", "response_variable": "result"},
        ]
        if self._chance(0.4):
            flow["finally"] = self.block(Place(1, cleanup=True))
        if not self.is_concurrent and self._chance(0.3):
            limit = self._random.choice(["transitions", "cost_units", "started_workflows"])
            flow["budget"] = {f"max_{limit}": self._random.randint(1, 8)}
        return flow

    def _chance(self, odds):
        return self._random.random() < odds

    def block(self, place, longest=2):
        return [self.step(place) for _ in range(self._random.randint(1, longest))]

    def step(self, place):
        kinds = [*LEAVES, *(CONTAINERS if place.depth < 3 else ())]
        kind = self._random.choice(kinds)
        self.kinds.add(kind)
        number = next(self._numbers)
        tag = f"s{number} n={{{{ n }}}} {{{{ item }}}} {{{{ (repeat | default({{}})).index }}}}"
        fails = not place.must_succeed and self._chance(0.2)
        step = getattr(self, f"_{kind}")(replace(place, depth=place.depth + 1), number, tag, fails)
        if kind not in ("stop", "condition"):
            if self._chance(0.3):
                step["continue_on_error"] = True
            if self._chance(0.15):
                step.setdefault("retry", {"attempts": 2, "backoff": 1})
            if not place.cleanup and self._chance(0.2):
                step["undo"] = [self._once(place, number, f"undo {tag}", False)]
        if self._chance(0.1):
            step["enabled"] = self._test()
        return step

    def _test(self):
        return f"{{{{ n % 3 != {self._random.randrange(3)} }}}}"

    def _keeping(self, place, step):
        return step if place.forked else step | {"response_variable": "got"}

    def _once(self, place, number, tag, fails):
        write = {"topic": "box/once", "payload": tag, "confirm": CONFIRM}
        return {"write": write, "retry": ENOUGH}

    def _repeatable(self, place, number, tag, fails):
        effect = "deduplicated" if place.forked else self._random.choice(["set", "deduplicated"])
        step = {"write": {"topic": f"box/{effect}", "payload": tag, "effect": effect}}
        return step | {"retry": ENOUGH, "only_if": self._test()}

    def _call(self, place, number, tag, fails):
        step = {"call": "work", "data": {"tag": tag, "fails": fails}}
        return step if fails else self._keeping(place, step)

    def _variables(self, place, number, tag, fails):
        return {"variables": {f"own{number}": 1} if place.forked else {"n": "{{ n + 1 }}"}}

    def _delay(self, place, number, tag, fails):
        return {"delay": self._random.choice([0.5, 3])}

    def _wait_template(self, place, number, tag, fails):
        return {"wait_template": self._test(), "timeout": 2, "continue_on_timeout": not fails}

    def _wait_for_trigger(self, place, number, tag, fails):
        triggers = [{"trigger": "mqtt", "topic": "tick"}, {"trigger": "cron", "cron": "* * * * *"}]
        return {"wait_for_trigger": self._random.choice(triggers)}

    def _wait_for_signal(self, place, number, tag, fails):
        names = [f"a{number}", f"b{number}"][: self._random.randint(1, 2)]
        return self._keeping(place, {"wait_for_signal": {"name": names, "match": "all"}})

    def _approval(self, place, number, tag, fails):
        return {"approval": {"message": "deny" if fails and not place.forked else "approve"}}

    def _condition(self, place, number, tag, fails):
        return {"condition": self._test()}

    def _stop(self, place, number, tag, fails):
        if place.must_succeed or not self._chance(0.4):
            return {"variables": {f"own{number}": 1}}
        return {"stop": f"s{number}", "error": place.forked or self._chance(0.7)}

    def _run_flow(self, place, number, tag, fails):
        return self._keeping(
            place, {"run_flow": {"flow": "child", "input": {"tag": tag, "fails": fails}}}
        )

    def _start_flows(self, place, number, tag, fails):
        self.is_concurrent = True
        inputs = [{"tag": f"{tag} {i}", "fails": fails and i == 1} for i in range(2)]
        start = {
            "start_flows": {"flow": "child", "inputs": inputs},
            "response_variable": f"r{number}",
        }
        wait = self._keeping(place, {"wait_for_flows": {"runs": f"{{{{ r{number} }}}}"}})
        return {"sequence": [start, wait]}

    def _sequence(self, place, number, tag, fails):
        return {"sequence": self.block(place, 3)}

    def _if(self, place, number, tag, fails):
        return {"if": self._test(), "then": self.block(place), "else": self.block(place)}

    def _choose(self, place, number, tag, fails):
        options = [{"conditions": self._test(), "sequence": self.block(place)} for _ in range(2)]
        return {"choose": options, "default": self.block(place)}

    def _repeat(self, place, number, tag, fails):
        rounds = [{"count": 2}, {"for_each": ["x", "y"]}]
        rounds += [{"while": "{{ repeat.index <= 2 }}"}, {"until": "{{ repeat.index == 2 }}"}]
        return {"repeat": self._random.choice(rounds) | {"sequence": self.block(place)}}

    def _goto(self, place, number, tag, fails):
        if place.forked:
            steps = [{"goto": f"l{number}"}, *self.block(place), {"id": f"l{number}", "delay": 0}]
            return {"sequence": steps}
        count = {"id": f"l{number}", "variables": {f"g{number}": f"{{{{ g{number} + 1 }}}}"}}
        back = {"if": f"{{{{ g{number} < 2 }}}}", "then": [{"goto": f"l{number}"}]}
        return {"sequence": [{"variables": {f"g{number}": 0}}, count, *self.block(place), back]}

    def _parallel(self, place, number, tag, fails):
        self.is_concurrent = True
        return {"parallel": [{"sequence": self.block(replace(place, forked=True))} for _ in "ab"]}

    def _for_each(self, place, number, tag, fails):
        width = self._random.randint(1, 3)
        self.is_concurrent |= width > 1
        inside = replace(place, forked=True, must_succeed=place.must_succeed or width == 2)
        early = width == 1 and not place.must_succeed
        loop = {
            "items": ["p", "q", "r"],
            "max_parallel": width,
            "until": self._random.choice(["all", "first_success", 2]) if early else "all",
            "collect": tag,
            "sequence": self.block(inside),
        }
        return self._keeping(place, {"for_each": loop})


LEAVES = ["once", "once", "repeatable", "call", "variables", "variables", "delay", "wait_template"]
LEAVES += ["wait_for_trigger", "wait_for_signal", "approval", "condition", "stop", "run_flow"]
CONTAINERS = ["start_flows", "sequence", "if", "choose", "repeat", "goto", "parallel", "for_each"]


def answer_what_is_asked(home, run_id):
    """Plays the people. A run whose budget refuses their answer is cancelled."""
    run = home.runtime.read(lambda world: world.peek(run_id))
    home.network.publish("tick", b"")
    commands = [
        (question.message, {"approval_id": question.id}) for question in run.questions.values()
    ]
    held = {name for name, _ in run.signals}
    waits = [strand.wait for strand in run.strands.values() if strand.wait]
    wanted = {name for wait in waits if wait.kind == "signal" for name in wait.detail["names"]}
    commands += [
        ("signal", {"run_id": run_id, "name": n, "data": n}) for n in sorted(wanted - held)
    ]
    for verb, fields in commands:
        assert verb in ("approve", "deny", "signal"), verb
        reply = home.command(verb, **fields)
        if reply is None:
            return
        if not reply["ok"] and reply["error"]["code"] == "budget_exceeded":
            home.command("cancel", run_id=run_id)
            return


def play(flow, kills=()):
    """`kills` are places among the boundaries around commits. Returns what happened."""
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        box, passed, crashes = Box(home), itertools.count(), []
        home.plugs.append(attach_triggers)
        home.write_flow("test", json.dumps(flow))
        home.write_flow("child", CHILD)

        def at_boundary(boundary, _):
            if boundary in COMMIT_BOUNDARIES and next(passed) in kills:
                crashes.append(boundary)
                home.crash()

        try:
            home.start()
            assert not home.runtime.library.errors
            home.on_boundary = at_boundary
            home.command("dispatch", flow="test")
            for _ in range(5000):
                if not home.is_running:
                    home.restart(0.2)
                    continue
                run_id = home.runtime.journal.last_run("test")
                if not home.runtime.journal.active():
                    break
                answer_what_is_asked(home, run_id)
                home.wait_for_crash(1)
            state = home.state(run_id)
        finally:
            home.on_boundary = lambda *_: None
            home.close()
    error = state["error"] or {}
    assert error.get("code") not in ("internal_error", "template_error"), error
    assert state["status"] in ("completed", "failed", "cancelled"), state
    usage = {
        key: state["budget"][key] for key in ("transitions", "cost_units", "started_workflows")
    }
    ending = (state["status"], error.get("code"), error.get("step"), state["result"], usage)
    return ending, box.deeds, next(passed), crashes


COMMIT_BOUNDARIES = tuple(boundary for boundary in Boundary if "COMMIT" in boundary.name)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("examples", [15, pytest.param(150, marks=pytest.mark.full)])
def test_a_run_that_is_killed_anywhere_ends_as_one_that_is_not(examples, caplog):
    seen = Counter()

    @seed(2027)
    @settings(
        max_examples=examples, deadline=None, database=None, suppress_health_check=HealthCheck
    )
    @given(st.randoms(use_true_random=True), st.lists(st.integers(0, 999), min_size=1, max_size=5))
    def check(random, places):
        author = Author(random)
        flow = author.flow()
        ending, deeds, boundaries, _ = play(flow)
        kills = {(place + random.randrange(1000)) % boundaries for place in places}
        killed_ending, killed_deeds, _, crashes = play(flow, kills)
        order = sorted if author.is_concurrent else list
        assert (killed_ending, order(killed_deeds)) == (ending, order(deeds)), (
            json.dumps(flow),
            kills,
        )
        seen.update([*author.kinds, *crashes, ending[0]])

    check()
    assert {*LEAVES, *CONTAINERS, *COMMIT_BOUNDARIES, "completed", "failed"} <= seen.keys()
    assert not [record for record in caplog.records if record.exc_info]
