import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from rig.lease_owner import owner_command


@pytest.fixture
def doctor(tmp_path, data):
    flows = tmp_path / "flows"
    flows.mkdir()
    (flows / "garage.yaml").write_text("sequence: [{write: {topic: garage/set, payload: PRESS}}]")

    def doctor(*flags, **variables):
        command = [sys.executable, "-m", "ripresa", "doctor", "--data", data, "--flows", flows]
        environment = {**os.environ, **variables}
        done = subprocess.run([*command, *flags], env=environment, capture_output=True, text=True)
        assert done.stderr == ""
        return done

    return doctor


def problems(done):
    findings = json.loads(done.stdout)
    found = [(each["check"], each["message"]) for each in findings if each["level"] == "problem"]
    assert done.returncode == (1 if found else 0)
    return found


def test_a_sound_set_up_has_no_problems(doctor, broker, start, data):
    start(owner_command(data)).tenure()
    done = doctor("--broker", broker.url)
    assert done.returncode == 0
    assert f"ok       engine          Running on {data}." in done.stdout
    assert "ok       broker          Connected with MQTT 5." in done.stdout


def test_retained_commands_are_found_with_how_to_clear_them(doctor, broker):
    client = broker.client("#")
    for topic in ("garage/set", "garage/state", "ripresa/cmd/dispatch", "ripresa/status"):
        client.publish(topic, "x", retain=True)
        client.wait_for(topic)
    (_, device), (_, ours) = problems(doctor("--json", "--broker", broker.url))
    assert "The device gets it again" in device
    assert device.endswith("mosquitto_pub -r -n -t garage/set")
    assert "'ripresa/cmd/dispatch'. Ripresa refuses it" in ours


def test_a_wrong_password_a_damaged_journal_and_a_slow_clock_are_named(doctor, make_broker, data):
    broker = make_broker(login=("ripresa", "right"))
    data.mkdir()
    with closing(sqlite3.connect(data / "journal.db")) as journal:
        journal.executescript("CREATE TABLE runs (x); INSERT INTO runs VALUES (zeroblob(50000))")
    with (data / "journal.db").open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 4096)
    os.utime(data / "journal.db", (0, time.time() + 7200))

    done = doctor("--json", RIPRESA_BROKER=broker.url.replace("right", "hunter2"))
    found = dict(problems(done))
    assert set(found) == {"broker", "journal", "clock"}
    assert "refused the login" in found["broker"]
    assert found["journal"].endswith("Restore a backup.")
    assert "min behind the journal" in found["clock"]
    assert "hunter2" not in done.stdout


@pytest.mark.full
@pytest.mark.xdist_group("home_assistant")
def test_only_an_administrators_token_passes(house, doctor):
    def with_token(token):
        return problems(
            doctor(
                "--json",
                "--prefix=doctor",
                **house.environment | {"RIPRESA_HOME_ASSISTANT_TOKEN": token},
            )
        )

    assert with_token(house.token) == []
    [(_, wrong)] = with_token("wrong-token")
    assert "RIPRESA_HOME_ASSISTANT_TOKEN" in wrong
    [(_, guest)] = with_token(house.add_user("Guest").token)
    assert "administrator" in guest
