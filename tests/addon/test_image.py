"""The image's own command, with a stand-in Supervisor in front of a real Core and Mosquitto."""

import os
import shutil
import signal

import pytest

from rig.engine import Engine
from rig.image import Addon, Image
from rig.supervisor import Supervisor
from rig.waiting import wait_until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("image"), pytest.mark.timeout(900)]

START, APPROVE = "button.ripresa_welcome_start", "button.ripresa_welcome_approve"
FEED = """
sequence:
  - approval: "Feed the cat?"
  - action: counter.increment
    target: {entity_id: counter.visits}
"""


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    yield Image(folder)
    shutil.rmtree(folder)


@pytest.fixture
def home(image, make_house):
    return make_house()


@pytest.fixture
def supervisor(home):
    with Supervisor(80, home) as supervisor:
        yield supervisor


@pytest.fixture
def addon(image, supervisor, tmp_path):
    addon = Addon(image, supervisor, tmp_path)
    yield addon
    if addon.running:
        addon.kill()
    print(addon.process.output)


@pytest.fixture
def mqtt(home, tmp_path):
    """Only its commands and states are used: the engine itself is the add-on's."""
    return Engine(tmp_path / "unused", home.broker)


@pytest.fixture
def until_online(addon, mqtt):
    def times_online():
        assert not addon.process or "Traceback" not in addon.process.output
        return len(mqtt.client.on("ripresa/status", lambda message: message.text == "online"))

    def until_online(after):
        mqtt.client.catch_up()
        before = times_online()
        after()
        wait_until(lambda: times_online() > before, "the add-on to come online")

    return until_online


def is_available(home, entity_id):
    return home.state(entity_id) not in (None, "unavailable")


def drawer(home):
    return str(home.admin.command("persistent_notification/get"))


def ask(mqtt, flow):
    run_id = mqtt.dispatch(flow)
    return run_id, mqtt.wait_for_run(run_id, "waiting")["waiting_for"]["approval_id"]


def test_it_works_with_no_configuration_and_survives_kills(
    home, supervisor, addon, mqtt, until_online
):
    addon.start()
    addon.process.wait_for("Install and start the Mosquitto broker add-on")
    assert addon.is_healthy()
    until_online(after=lambda: supervisor.register_broker(home.broker))
    wait_until(lambda: is_available(home, START), "the example's button")
    home.call("button.press", START)
    asked = mqtt.client.wait_for("ripresa/approvals", lambda message: message.json["count"])
    run_id = asked.json["pending"][0]["run_id"]
    wait_until(lambda: "Restart Ripresa now" in drawer(home), "the question")

    until_online(after=lambda: os.kill(addon.engine_pid, signal.SIGKILL))
    assert "The engine ended unexpectedly" in addon.process.output
    addon.kill()
    assert not addon.is_healthy()
    until_online(after=addon.start)

    def press_approve():
        # Just after a start, the button is not bound to a question yet.
        home.call("button.press", APPROVE)
        return mqtt.state(run_id)["status"] != "waiting"

    wait_until(press_approve, "the approval")
    mqtt.wait_for_run(run_id, "completed")
    assert drawer(home).count("The run carried on") == 1
    assert addon.execute("ripresa", "doctor").returncode == 0

    home.kill()
    assert addon.is_healthy()
    assert addon.stop() == 0
    for unwanted in (supervisor.token, supervisor.broker_service["password"], "Traceback"):
        assert unwanted not in addon.process.output


@pytest.mark.parametrize("state", ["running", "killed"])
def test_a_restored_backup_does_not_feed_the_cat_again(
    home, supervisor, addon, mqtt, until_online, state
):
    supervisor.register_broker(home.broker)
    (addon.config / "feed.yaml").write_text(FEED)
    until_online(after=addon.start)
    run_id, approval_id = ask(mqtt, "feed")

    if state == "killed":
        addon.kill()
    archive = addon.back_up()
    if state == "killed":
        until_online(after=addon.start)
    assert mqtt.command("approve", approval_id=approval_id)["ok"]
    mqtt.wait_for_run(run_id, "completed")
    home.wait_for_state("counter.visits", "1")

    addon.restore(archive)
    assert (addon.data / "journal.snapshot").exists() == (state == "running")
    until_online(after=addon.start)
    hold = mqtt.wait_for_run(run_id, "quarantined")["attention"]
    assert hold["cause"] == "restored"
    assert not mqtt.command("approve", approval_id=approval_id)["ok"]
    assert mqtt.command("resolve", hold_id=hold["hold_id"], choice="cancel")["ok"]
    mqtt.wait_for_run(run_id, "cancelled")
    assert home.state("counter.visits") == "1"

    # The restore is dealt with once: the next restart is an ordinary one.
    run_id, approval_id = ask(mqtt, "feed")
    assert addon.stop() == 0
    until_online(after=addon.start)
    assert mqtt.command("approve", approval_id=approval_id)["ok"]
    home.wait_for_state("counter.visits", "2")


def test_a_wrong_option_is_one_line_and_no_restart_loop(addon):
    addon.options["timezone"] = "Europe/Roma"
    addon.start()
    assert addon.process.popen.wait(120) == 2
    [line] = [line for line in addon.process.output.splitlines() if "Roma" in line]
    assert line.startswith("Error: Setting timezone (from options.json) is wrong")
    assert "Traceback" not in addon.process.output
