"""`generate`, `transcribe` and `copy` in the real engine: budgets, retries and holds."""

import os
import select
import subprocess
import threading
from pathlib import Path

import pytest

from rig.models import Reply, hears, says
from rig.nas import MIB, make_file, sha256_of
from rig.recordings import hum
from rig.waiting import wait_until
from ripresa.journal.artifacts import FOLDER, Artifacts

CAPITAL = """
budget: {max_tokens: %d}
sequence:
  - generate:
      prompt: Which city is the capital of France?
      structure:
        city: {required: true, selector: {select: {options: [Rome, Paris, Madrid]}}}
      %s
    retry: {attempts: 3, backoff: 0.01}
    response_variable: answer
  - {stop: "", response_variable: answer}
"""


def ask(home, max_tokens=10_000, options=""):
    home.write_flow("capital", CAPITAL % (max_tokens, options))
    return home.start().dispatch("capital")


def test_bad_answers_are_retried_and_paid_for_and_a_rate_limit_is_free(home, model):
    model.will(
        says('{"city": "Pa', finish="length", tokens=1100),
        Reply({"error": "slow down"}, 429, {"Retry-After": "0.1"}),
        says({"city": "Lyon"}, tokens=50),
        says({"city": "Paris"}, tokens=60),
    )
    run = home.wait_for_run(ask(home), "completed")
    assert run["result"]["data"] == {"city": "Paris"}
    assert (run["budget"]["tokens"], run["budget"]["cost_units"]) == (1210, 3)
    assert [request["max_tokens"] for request in model.requests] == [1024, 2048, 2048, 2048]
    assert "'city' must be one of" in model.requests[-1]["messages"][0]["content"]


def test_promise_6_a_model_is_never_allowed_more_tokens_than_are_left(home, model):
    model.will(says("{", finish="length", tokens=400))
    run = home.wait_for_run(ask(home, max_tokens=600), "failed")
    assert (run["error"]["limit"], run["budget"]["tokens"]) == ("max_tokens", 400)
    [request] = model.requests
    assert len(request["messages"][0]["content"]) + request["max_tokens"] < 600


@pytest.mark.full
@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("RIPRESA_MODEL", "another", "model_changed"),
        ("RIPRESA_MODEL_API_KEY", "another", "credentials_changed"),
        ("RIPRESA_SPEECH_MODEL", "another", "model_changed"),
        ("RIPRESA_FILE_ROOTS", "{media}", "permissions_changed"),
    ],
)
def test_promise_7_a_changed_setting_holds_the_run(home, model, media, variable, value, cause):
    (media / "memo.wav").write_bytes(hum(1))
    model.will(hears("Buy milk"), says("Milk"))
    steps = f"""
        sequence:
          - wait_for_signal: go
          - transcribe: {{file: {media}/memo.wav, stable_for: 0}}
            response_variable: heard
          - generate: {{prompt: Shorten this., attach: "{{{{ heard }}}}"}}
    """
    home.write_flow("memo", steps)
    run_id = home.start().dispatch("memo")
    home.kill()
    home.environment[variable] = value.format(media=media)
    home.start().command("signal", run_id=run_id, name="go")
    hold = home.wait_for_run(run_id, "quarantined")["attention"]
    assert (hold["cause"], model.requests) == (cause, [])
    home.command("resolve", hold_id=hold["hold_id"], choice="continue")
    home.wait_for_run(run_id, "completed")
    assert model.requests[1]["messages"][0]["content"] == "Shorten this.\n\nBuy milk"


@pytest.mark.full
def test_a_transcript_outlives_a_kill_and_can_be_read_during_the_approval(home, model, media):
    (media / "memo.wav").write_bytes(hum(40))
    model.will(hears("Buy"), hears("lost", threading.Event()), hears("milk"))
    steps = f"""
        sequence:
          - transcribe: {{file: {media}/memo.wav, stable_for: 0}}
            response_variable: heard
          - approval: "{{{{ heard.artifact }}}}"
          - generate: {{prompt: Shorten this., attach: "{{{{ heard }}}}"}}
    """
    home.write_flow("memo", steps)
    run_id = home.start().dispatch("memo")
    wait_until(lambda: len(model.requests) == 2)
    home.kill()
    question = home.start().wait_for_run(run_id, "waiting", waiting_for="approval")["waiting_for"]
    view = [*home.program, "artifact", question["message"], "--data", home.data]
    assert subprocess.check_output(view) == b"Buy milk"

    Artifacts(home.data / FOLDER).path(question["message"]).write_text("Buy gold")
    home.command("approve", approval_id=question["approval_id"])

    assert home.wait_for_run(run_id, "quarantined")["attention"]["cause"] == "file_changed"
    assert len(model.requests) == 3


def start_copy(home, source, to):
    home.write_flow("copy", f"sequence: [copy: {{from: {source}, to: {to}, stable_for: 0}}]")
    return home.start().dispatch("copy")


@pytest.mark.full
def test_a_copy_outlasts_any_number_of_reboots_and_is_charged_once(home, media, nas):
    film = make_file(media / "film.mkv", 2 * MIB)
    nas.switch("hang_at", MIB)
    run_id = start_copy(home, film, nas.folder)
    for _ in range(4):
        wait_until(nas.hanging)
        pid = home.process.pid
        copier = os.pidfd_open(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()))
        home.kill()
        assert select.select([copier], [], [], 60)[0], "the copier outlived the engine"
        os.close(copier)
        nas.heal()
        nas.switch("hang_at", MIB)
        home.start()
    nas.heal()
    assert home.wait_for_run(run_id, "completed")["budget"]["cost_units"] == 1
    assert (nas.names(), sha256_of(nas.folder / "film.mkv")) == (["film.mkv"], sha256_of(film))


@pytest.mark.full
@pytest.mark.parametrize(("choice", "ending"), [("continue", "completed"), ("cancel", "cancelled")])
def test_a_source_replaced_during_the_outage_is_put_to_a_person(home, media, nas, choice, ending):
    film = make_file(media / "film.mkv", 2 * MIB)
    nas.switch("hang_at", MIB)
    run_id = start_copy(home, film, nas.folder)
    home.client.wait_for("ripresa/runs/+/state", lambda state: "Copied" in state.text)
    wait_until(nas.hanging)
    home.kill()
    nas.heal()
    make_file(film, 2 * MIB, seed=1)
    hold = home.start().wait_for_run(run_id, "quarantined")["attention"]
    assert hold["cause"] == "file_changed"
    home.command("resolve", hold_id=hold["hold_id"], choice=choice)
    home.wait_for_run(run_id, ending)
    if choice == "continue":
        assert sha256_of(nas.folder / "film.mkv") == sha256_of(film)
    wait_until(lambda: nas.names() == (["film.mkv"] if choice == "continue" else []))


@pytest.mark.full
def test_reports_35_and_36_a_copy_waits_until_the_share_is_really_mounted(home, media):
    clip, share = make_file(media / "clip.mp4", MIB), media / "nas"
    share.mkdir()
    # The engine gets a mount namespace of its own, so the mount ends with it.
    home.program = ["unshare", "--mount", *home.program]
    run_id = start_copy(home, clip, share)
    home.client.wait_for("ripresa/runs/+/state", lambda state: "is not mounted" in state.text)
    inside = ["nsenter", "--mount", "--target", str(home.process.pid)]
    subprocess.run([*inside, "mount", "-t", "tmpfs", "nas", share], check=True)
    home.wait_for_run(run_id, "completed")
    subprocess.run([*inside, "cmp", clip, share / "clip.mp4"], check=True)
    assert os.listdir(share) == [], "the folder under the mount stays empty"


@pytest.mark.full
@pytest.mark.xdist_group("llama")
def test_a_real_llama_gives_a_valid_answer(llama, home):
    home.environment["RIPRESA_MODEL_URL"] = llama.url
    run = home.wait_for_run(ask(home), "completed")
    assert run["result"]["data"] == {"city": "Paris"}
    assert 20 < run["budget"]["tokens"] < 300


@pytest.mark.full
@pytest.mark.xdist_group("llama")
def test_a_real_llama_that_calls_no_tool_is_reported_as_changing_nothing(llama, home):
    home.environment["RIPRESA_MODEL_URL"] = llama.url
    steps = """
        sequence:
          - agent:
              goal: Say hello.
              max_tokens: 200
              tools: [{name: ring, write: {topic: home/bell}}]
            response_variable: done
          - {stop: "", response_variable: done}
    """
    home.write_flow("hello", steps)
    result = home.wait_for_run(home.start().dispatch("hello"), "completed")["result"]
    assert result["model_says"] and result["report"] == "No changes were made."


@pytest.mark.full
@pytest.mark.xdist_group("llama")
def test_a_real_llama_that_is_cut_off_gives_no_result(llama, home):
    home.environment["RIPRESA_MODEL_URL"] = llama.url
    run = home.wait_for_run(ask(home, options="max_tokens: 2"), "failed")
    assert (run["error"]["code"], run["budget"]["cost_units"]) == ("cut_off", 3)
