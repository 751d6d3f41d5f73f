"""Python actions in their real processes, under the real engine."""

import os
import signal
import textwrap
from pathlib import Path

import pytest

from rig.engine import Engine
from rig.mosquitto import Mosquitto
from rig.waiting import wait_until

pytestmark = pytest.mark.xdist_group("python_actions")

HEAD = """
import asyncio, os, re, subprocess, sys, time
from pathlib import Path
from pydantic import BaseModel
from ripresa import ActionContext, NotDone, action

def note(name, text):
    with open(f"{name}.log", "a") as log:
        print(text, file=log)
"""

ACTIONS = """
class Meal(BaseModel):
    cat: str
    grams: int = 40

class Served(BaseModel):
    line: str
    pid: int

@action(cost_units=3)
def serve(meal: Meal, context: ActionContext) -> Served:
    print("serving", meal.cat)
    return Served(line=f"{meal.cat} {meal.grams} {context.correlation_id}", pid=os.getpid())

@action(effect="read")
async def weigh() -> float:
    await asyncio.sleep(0)
    return "4.5"

class How(BaseModel):
    how: str

def misbehave(how):
    if how == "raise": raise OSError("jammed")
    if how == "not_done": raise NotDone("The hopper is empty.")
    if how == "exit": sys.exit(3)
    if how == "crash": os.kill(os.getpid(), 11)
    if how == "sleep": time.sleep(3600)
    if how == "spin": re.match("(a*)*b", "a" * 99)
    if how == "babble":
        while True: print("x" * 99)
    if how == "huge": return "x" * 2_000_000
    if how == "deep": return __import__("json").loads("[" * 190 + "]" * 190)
    if how == "opaque": return object()

@action(effect="read")
def look(given: How):
    note("look", given.how)
    return misbehave(given.how)

@action
def press(given: How, context):
    note(context.correlation_id, "pressed")
    return misbehave(given.how)

def was_logged(given, context):
    return {"after": "recovered", "before": False}.get(given.how)

@action(landed=was_logged)
def dose(given: How, context) -> str:
    if given.how == "before" and context.attempt == 1:
        raise TimeoutError
    note(context.correlation_id, "dosed")
    if given.how == "before":
        return "second attempt"
    raise TimeoutError
"""


def write_actions(engine, name, text):
    (engine.flows / "actions").mkdir(exist_ok=True)
    (engine.flows / "actions" / f"{name}.py").write_text(HEAD + textwrap.dedent(text))


def calling(name, more="", before=""):
    return f"""
        mode: parallel
        sequence:
          {before}
          - {{call: {name}, data: "{{{{ data | default({{}}) }}}}", response_variable: got, {more}}}
          - {{stop: done, response_variable: got}}
    """


def notes(engine, name):
    return [
        line
        for log in engine.flows.glob(f"actions/{name}*.log")
        for line in log.read_text().split()
    ]


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.fixture(scope="module")
def kitchen(tmp_path_factory):
    """One engine has to outlive everything that these actions do."""
    folder = tmp_path_factory.mktemp("kitchen")
    with Mosquitto(tmp_path_factory.mktemp("broker")) as broker:
        engine = Engine(folder, broker)
        write_actions(engine, "kitchen", ACTIONS)
        write_actions(engine, "needs_more", "import no_such_module\n@action\ndef unloadable(): ...")
        write_actions(engine, "typo", "@action\ndef unreadable(: ...")
        for name in ("serve", "weigh", "look", "dose", "unloadable", "unreadable", "wiegh"):
            engine.write_flow(name, calling(name))
        engine.write_flow("press", calling("press", "retry: {attempts: 2, backoff: 0}"))
        engine.write_flow("hurry", calling("look", "timeout: 0.3"))
        engine.write_flow("thrifty", "budget: {max_cost_units: 2}\nsequence: [{call: serve}]")
        try:
            yield engine.start()
            assert engine.stop() == 0
            assert "Internal error" not in engine.log
        finally:
            engine.kill()


def run(engine, flow, status="completed", **data):
    return engine.wait_for_run(engine.dispatch(flow, input={"data": data}), status)


def test_an_action_gets_checked_input_and_its_correlation_id_and_costs_what_it_says(kitchen):
    first, second = (run(kitchen, "serve", cat="Mìa", grams="25") for _ in range(2))
    assert first["result"]["line"] == f"Mìa 25 {first['run_id']}-1-1"
    assert first["budget"]["cost_units"] == 3
    assert first["result"]["pid"] == second["result"]["pid"] != kitchen.process.pid
    wait_until(lambda: "kitchen.py: serving Mìa" in kitchen.log, "its print to be logged")
    assert run(kitchen, "thrifty", "failed")["error"]["code"] == "budget_exceeded"


def test_an_async_actions_result_is_converted_to_its_type(kitchen):
    assert run(kitchen, "weigh")["result"] == 4.5


@pytest.mark.parametrize(
    ("flow", "data", "code", "words"),
    [
        ("serve", {"cat": "Mia", "gram": 5}, "invalid_input", "gram: Extra inputs"),
        ("serve", {}, "invalid_input", "cat: Field required"),
        ("wiegh", {}, "unknown_action", "Did you mean 'weigh'?"),
        ("unreadable", {}, "unknown_action", "typo.py:11:"),
        ("unloadable", {}, "action_failed", "No module named 'no_such_module'"),
        ("look", {"how": "raise"}, "action_failed", "OSError: jammed"),
        ("look", {"how": "crash"}, "action_failed", "Segmentation fault"),
        ("hurry", {"how": "spin"}, "timeout", "did not finish in 0.3 s"),
        *(
            pytest.param(*case, marks=pytest.mark.full)
            for case in [
                ("look", {"how": "exit"}, "action_failed", "SystemExit: 3"),
                ("look", {"how": "huge"}, "action_failed", "over 1024 KiB"),
                ("look", {"how": "deep"}, "action_failed", "recursion limit"),
                ("look", {"how": "opaque"}, "action_failed", "Unable to serialize"),
                ("hurry", {"how": "sleep"}, "timeout", "did not finish"),
                ("hurry", {"how": "babble"}, "timeout", "did not finish"),
            ]
        ),
    ],
)
def test_a_bad_action_fails_its_own_run_and_says_why(kitchen, flow, data, code, words):
    error = run(kitchen, flow, "failed", **data)["error"]
    assert error["code"] == code
    assert words in error["message"]
    assert run(kitchen, "weigh")["result"] == 4.5
    assert len(kitchen.log) < 200_000


def test_calls_that_hang_hold_up_no_other_action_and_end_with_their_runs(kitchen):
    before = len(notes(kitchen, "look"))
    hung = [kitchen.dispatch("look", input={"data": {"how": "sleep"}}) for _ in range(5)]
    wait_until(lambda: len(notes(kitchen, "look")) == before + 4, "four calls to begin")
    assert run(kitchen, "weigh")["result"] == 4.5
    assert len(notes(kitchen, "look")) == before + 4
    for run_id in reversed(hung):
        assert kitchen.command("cancel", run_id=run_id)["ok"]
    assert run(kitchen, "look", how="well")["result"] is None


@pytest.mark.parametrize("how", ["raise", "crash", "opaque"])
def test_a_one_shot_action_that_breaks_may_have_acted_and_is_not_retried(kitchen, how):
    state = run(kitchen, "press", "needs_attention", how=how)
    assert state["attention"]["cause"] == "in_doubt"
    kitchen.command("resolve", hold_id=state["attention"]["hold_id"], choice="landed")
    assert kitchen.wait_for_run(state["run_id"], "completed")["result"]["status"] == "sent"
    assert notes(kitchen, state["run_id"]) == ["pressed"]


def test_one_that_says_it_did_nothing_is_retried_and_then_fails(kitchen):
    state = run(kitchen, "press", "failed", how="not_done")
    assert state["error"]["message"].endswith("The hopper is empty.")
    assert len(notes(kitchen, state["run_id"])) == 2


@pytest.mark.parametrize(
    ("how", "status", "result"),
    [
        ("after", "completed", "recovered"),
        ("before", "completed", "second attempt"),
        ("unknown", "needs_attention", None),
    ],
)
def test_its_landed_function_settles_a_doubt_and_the_dose_is_given_once(
    kitchen, how, status, result
):
    state = run(kitchen, "dose", status, how=how)
    assert (state["result"], notes(kitchen, state["run_id"])) == (result, ["dosed"])


def test_a_killed_engine_takes_its_actions_along_and_they_resume_from_their_progress(engine):
    write_actions(
        engine,
        "photos",
        """
        @action(effect="deduplicated")
        def sort_photos(context: ActionContext):
            for number in range(context.progress or 0, 4):
                if number == 2 and context.attempt == 1:
                    note("pids", f"{os.getpid()} {subprocess.Popen(['sleep', '600']).pid}")
                    re.match("(a*)*b", "a" * 99)
                note("sorted", f"{number}:{context.correlation_id}")
                context.save_progress(number + 1, f"Sorted {number + 1} of 4")
        """,
    )
    engine.write_flow("sort", calling("sort_photos"))
    run_id = engine.start().dispatch("sort")
    pids = wait_until(lambda: notes(engine, "pids"), "the action to get stuck")
    os.kill(engine.process.pid, signal.SIGKILL)
    engine.wait_for_exit()
    wait_until(lambda: not any(map(is_running, pids)), "the action and its child to die")
    engine.start().wait_for_run(run_id, "completed")
    assert notes(engine, "sorted") == [f"{number}:{run_id}-1-1" for number in range(4)]


@pytest.mark.full
@pytest.mark.parametrize(
    ("option", "status"), [("landed=lambda: True", "completed"), ("", "needs_attention")]
)
def test_a_one_shot_action_that_a_crash_cut_off_is_not_called_again(engine, option, status):
    write_actions(
        engine, "gate", f"@action({option})\ndef pulse():\n note('gate', 1)\n time.sleep(600)"
    )
    engine.write_flow("open", calling("pulse"))
    run_id = engine.start().dispatch("open")
    wait_until(lambda: notes(engine, "gate"), "the pulse")
    engine.kill()
    engine.start().wait_for_run(run_id, status)
    assert notes(engine, "gate") == ["1"]


@pytest.mark.full
def test_an_edited_action_holds_old_runs_and_serves_new_ones(engine):
    write_actions(engine, "scale", "from units import FACTOR\n@action\ndef weigh(): return FACTOR")
    write_actions(engine, "units", "FACTOR = 1")
    engine.write_flow("now", calling("weigh"))
    engine.write_flow("later", calling("weigh", before="- wait_for_signal: go"))
    old = engine.start().dispatch("later")
    assert run(engine, "now")["result"] == 1
    write_actions(engine, "units", "FACTOR = 1000")
    hold = engine.wait_for_run(old, "quarantined")["attention"]
    assert hold["cause"] == "action_changed"
    assert run(engine, "now")["result"] == 1000
    engine.command("resolve", hold_id=hold["hold_id"], choice="continue")
    engine.command("signal", run_id=old, name="go")
    assert engine.wait_for_run(old, "completed")["result"] == 1000
