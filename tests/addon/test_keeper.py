import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rig.lease_owner import owner_command
from rig.waiting import wait_until

KEEPER = [sys.executable, "-m", "ripresa.runtime.keeper"]


@pytest.fixture(autouse=True)
def data_setting(data, monkeypatch):
    monkeypatch.setenv("RIPRESA_DATA", str(data))


def health():
    return subprocess.run(KEEPER, capture_output=True, text=True)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_a_crashed_engine_is_started_again_and_sigterm_ends_both(start, data):
    keeper = start([*KEEPER, *owner_command(data, behaviour="fork")])
    first = keeper.tenure()
    os.kill(first["pid"], signal.SIGKILL)
    second = keeper.tenure(2)
    assert "The engine ended unexpectedly (signal 9)" in keeper.output
    wait_until(lambda: is_gone(first["child"]), "the dead engine's child to be ended")
    assert health().returncode == 0

    assert keeper.end(signal.SIGTERM) == 0
    assert is_gone(second["pid"])
    assert "not running" in health().stderr
    assert start(owner_command(data)).tenure()["stopped_cleanly"]


@pytest.mark.full
def test_a_frozen_engine_is_killed_and_its_run_is_blamed(start, data):
    keeper = start([*KEEPER, *owner_command(data, timeout_s=1, behaviour="busy")])
    os.kill(keeper.tenure()["pid"], signal.SIGSTOP)
    assert keeper.tenure(2)["culprit"] == "run-of-the-feeder"
    assert "The engine is frozen and its lease has expired" in keeper.output


@pytest.mark.full
def test_a_frozen_engine_is_unhealthy(start, data):
    owner = start(owner_command(data, timeout_s=1))
    owner.tenure()
    os.kill(owner.pid, signal.SIGSTOP)
    wait_until(lambda: "frozen" in health().stderr, "the health check to fail")
    assert health().returncode == 1


def test_a_wrong_setting_is_said_once_and_not_retried(start, data):
    keeper = start([*KEEPER, "sh", "-c", "echo Setting broker is wrong; exit 2"])
    assert keeper.popen.wait(60) == 2
    assert keeper.output == "Setting broker is wrong\n"


def test_an_engine_that_is_not_installed_is_named(start, data):
    keeper = start([*KEEPER, data / "ripresa"])
    assert keeper.popen.wait(60) == 2
    assert keeper.output.endswith("ripresa: No such file or directory.\n")


def test_a_crash_loop_backs_off_and_can_be_stopped_meanwhile(start, data):
    keeper = start([*KEEPER, "false"])
    keeper.wait_for("again in 1 s")
    assert keeper.end(signal.SIGTERM) == 0
    delays = [line.rpartition(" in ")[2] for line in keeper.output.splitlines()]
    assert delays[:3] == ["0.25 s.", "0.5 s.", "1 s."]


@pytest.mark.full
def test_an_engine_that_ignores_sigterm_is_killed_and_the_keeper_still_exits_0(start, data):
    keeper = start([*KEEPER, *owner_command(data)])
    engine = keeper.tenure()["pid"]
    os.kill(engine, signal.SIGSTOP)
    assert keeper.end(signal.SIGTERM) == 0
    wait_until(lambda: is_gone(engine), "the engine to die")


def test_the_keeper_imports_nothing_heavy():
    program = "import sys, ripresa.runtime.keeper; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"asyncio", "logging", "pydantic", "click"} & set(loaded)


def test_a_damaged_journal_is_reported_once_and_left_as_it_is(start, data, broker):
    data.mkdir()
    (data / "journal.db").write_bytes(b"worn out" * 1024)
    serve = [sys.executable, "-m", "ripresa", "serve", "--flows", data, "--broker", broker.url]
    keeper = start([*KEEPER, *serve])
    assert keeper.popen.wait(120) == 2
    assert keeper.output.count("is corrupt") == 1
    assert "Traceback" not in keeper.output
    assert (data / "journal.db").read_bytes() == b"worn out" * 1024
