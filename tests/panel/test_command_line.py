"""The operator's commands against the real engine."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from click.testing import CliRunner

from rig.showcase import DOSE
from rig.waiting import TIMEOUT_S, wait_until
from ripresa.cli.main import main
from ripresa.journal.artifacts import FOLDER, Artifacts

GREET = """
mode: parallel
sequence:
  - approval: "Greet {{ name }}?"
  - wait_for_signal: go
    response_variable: heard
  - variables: {result: {name: "{{ name }}"}}
  - {stop: Done, response_variable: result}
"""


@pytest.fixture
def cli(engine):
    def run(*arguments, code=0, **environment):
        result = CliRunner().invoke(
            main,
            arguments,
            env={"RIPRESA_DATA": str(engine.data), **environment},
            prog_name="ripresa",
        )
        assert result.exit_code == code, (result.output, result.exception)
        return json.loads(result.stdout) if "--json" in arguments else result.output.strip()

    return run


def test_a_run_is_operated_from_start_to_export(engine, api, cli):
    engine.write_flow("greet", GREET)
    engine.write_flow("dose", DOSE)
    engine.write_flow("jam", "sequence: [{stop: Jammed, error: true}]")
    engine.start()
    assert api.token in cli("panel")
    assert (cli("runs"), cli("inbox")) == ("No runs.", "Nothing needs you.")
    dose = cli("start", "dose")
    run_id = cli("start", "greet", "name=Al\x1b[2J", "n=2", "v=1.10", "zip=007", "--key", "first")
    assert cli("start", "greet", "--key", "first", "--json")["input_differs"]
    given = {"name": "Al\x1b[2J", "n": 2, "v": "1.10", "zip": "007"}
    assert cli("show", "first", "--json")["input"] == given
    for text in (cli("runs", "--active"), cli("show", run_id), cli("inbox")):
        assert "Greet Al [2J?" in text

    other = cli("start", "greet", "--input", '{"name": "Bo"}')
    assert "other unfinished runs" in cli("approve", "greet", code=1)
    assert cli("deny", other, "--json")["decision"] == "denied"
    [asked] = [one for one in cli("inbox", "--json") if one["kind"] == "approval"]
    offered = cli(_RIPRESA_COMPLETE="bash_complete", COMP_WORDS="ripresa approve ", COMP_CWORD="2")
    assert offered == f"plain,{asked['approval_id']}"
    cli("approve", asked["approval_id"], "--by", "me", "--comment", "Fine")
    assert (
        cli("approve", asked["approval_id"], "--json", code=1)["error"]["code"]
        == "already_answered"
    )
    cli("pause", "greet")
    assert cli("runs", "--status", "paused", "--json")[0]["run_id"] == run_id
    cli("resume", run_id)
    cli("signal", run_id, "go", '{"loud": true}')
    engine.wait_for_run(run_id, "completed")
    assert json.loads(cli("export", run_id))["approvals"][0]["comment"] == "Fine"
    assert "already completed" in cli("cancel", run_id, code=1)

    assert "Failed: Jammed" in cli("start", "jam", "--wait", code=4)
    assert cli("retry", "jam").startswith("Retried: jam")
    engine.wait_for_run(dose, "needs_attention")
    assert "landed|resend|cancel" in cli("show", "dose")
    cli("resolve", "dose", "landed")
    engine.wait_for_run(dose, "completed")
    assert "Did you mean 'greet'?" in cli("show", "gret", code=1)
    assert "NAME=VALUE" in cli("start", "greet", "Al", code=2)
    assert "not JSON" in cli("start", "greet", "name={'a': 1}", code=2)

    engine.kill()
    assert cli("runs", code=3).startswith(f"Error: Ripresa is not running at {engine.listen}.")


def test_with_no_engine_there_is_one_clear_line(cli):
    [line] = cli("runs", code=3).splitlines()
    assert "ripresa serve" in line


def test_a_wrong_address_is_named_with_where_it_came_from(cli):
    said = cli("runs", code=2, RIPRESA_LISTEN="nowhere")
    assert "Setting listen (from RIPRESA_LISTEN) is wrong" in said


def test_whoever_took_the_port_of_a_dead_engine_never_sees_the_token(engine, api, cli):
    heard = []

    class Stranger(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            heard.append(f"{self.path} {self.headers}")
            self.send_response(200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

        do_POST = do_GET

    engine.start()
    token = api.token
    engine.kill()
    host, _, port = engine.listen.rpartition(":")
    with HTTPServer((host, int(port)), Stranger) as stranger:
        serving = threading.Thread(target=stranger.handle_request)
        serving.start()
        said = cli("start", "greet", code=3)
        serving.join()

    assert "does not know the token" in said
    [request] = heard
    assert token not in request


def test_the_everyday_commands_load_no_library_but_click():
    script = (
        "import sys; before = set(sys.modules); import ripresa.cli.main as m; "
        "m.main.get_command(None, 'runs'); print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    packages = {name.partition(".")[0] for name in loaded}
    assert packages - sys.stdlib_module_names == {"ripresa", "click"}


@pytest.mark.full
def test_waiting_for_a_run_outlasts_a_kill_of_the_engine(engine, api, cli, tmp_path):
    engine.write_flow("greet", GREET)
    engine.start()
    assert api.token
    progress = tmp_path / "progress"
    command = [sys.executable, "-m", "ripresa", "start", "greet", "name=Al", "--wait"]
    with progress.open("w") as sink:
        waiting = subprocess.Popen([*command, f"--data={engine.data}"], stdout=-1, stderr=sink)
    try:
        wait_until(lambda: "ripresa approve" in progress.read_text(), "the question")
        engine.kill()
        wait_until(lambda: "engine is away" in progress.read_text(), "the notice")
        engine.start()
        cli("approve", "greet")
        cli("signal", "greet", "go")
        output, _ = waiting.communicate(timeout=TIMEOUT_S)
    finally:
        waiting.kill()
    assert (waiting.returncode, json.loads(output)) == (0, {"name": "Al"})
    told = progress.read_text()
    assert [told.count(words) for words in ("Started by", "was cut off", "Completed")] == [1, 1, 1]


def test_a_key_never_stands_for_another_runs_question_or_for_a_flow(engine, api, cli):
    engine.write_flow("greet", GREET)
    engine.write_flow("dose", DOSE)
    engine.start()
    assert api.token
    meant = cli("start", "greet", "name=Al")
    [asked] = cli("inbox", "--json")
    cli("start", "greet", "name=Bo", "--key", asked["approval_id"])
    assert cli("approve", asked["approval_id"], "--json")["run_id"] == meant
    cli("start", "greet", "name=Cy", "--key", "dose")
    cli("approve", "dose", code=1)
    assert "'dose' has no run" in cli("cancel", "dose", code=1)
    assert len(cli("inbox", "--json")) == 2


def test_a_models_answer_cannot_steer_the_terminal(tmp_path):
    answer = "Sì\x1b]0;title\x07\x9b2J\r\n\tdone\n".encode()
    sha256 = Artifacts(tmp_path / FOLDER).put(answer, "text/plain", "test")["artifact"]
    command = [sys.executable, "-m", "ripresa", "artifact", sha256, f"--data={tmp_path}"]
    assert subprocess.check_output(command) == answer
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as output:
        subprocess.run(command, stdout=output, check=True)
        text = b""
        while b"done" not in text:
            text += shown.read(1000)
    assert text.decode().split() == ["Sì", "]0;title", "2J", "done"]
