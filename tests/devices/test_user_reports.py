"""Stories that people have told of other engines, each with the ending that they wanted."""

import pytest

from rig.steps import ASK, FAIL, block, feed, flow, say, valve
from ripresa.drill.devices.generic import Feeder, Relay
from ripresa.drill.devices.zigbee2mqtt import ZigbeeFeeder
from ripresa.journal import checkpoints


def test_a_burner_cycled_by_delays_keeps_its_rhythm_through_restarts(home):
    burner = home.add(Relay("home/burner"))
    on, off = valve("ON", burner.name), valve("OFF", burner.name)
    cycle = block(on, "delay: 20m", off, "delay: 20m")
    run = home.run_flow(flow(f"repeat: {{count: 2, sequence: {cycle}}}"))
    for _ in range(4):
        home.wait(500)
        home.restart(120)
        home.wait(580)

    began = burner.deeds[0].at
    minutes = [(deed.what, round((deed.at - began) / 60)) for deed in burner.deeds]
    assert minutes == [("on", 0), ("off", 20), ("on", 40), ("off", 60)]
    assert home.status(run) == "completed"


@pytest.mark.parametrize("ending", [say("alerts on"), FAIL])
def test_snoozed_camera_alerts_come_back_after_a_restart(home, ending):
    snooze = say("alerts off", undo=[{"write": {"topic": "log", "payload": "alerts on"}}])
    home.run_flow(flow(snooze, "delay: 1h", ending))
    home.wait(600)
    home.restart(60)
    assert home.sent("log") == ["alerts off"]
    home.wait(3000)
    assert home.sent("log") == ["alerts off", "alerts on"]


def test_a_recovered_run_that_blocks_the_queue_says_why_and_can_be_cancelled(home):
    stuck = home.run_flow(flow("wait_for_signal: done", say("{{ run.id }}"), mode="queued"))
    behind = home.dispatch("test")
    home.restart(60)
    assert home.state(stuck)["waiting_for"]["kind"] == "signal"
    assert home.status(behind) == "queued"

    home.command("cancel", run_id=stuck)
    home.command("signal", run_id=behind, name="done")
    assert home.sent("log") == [behind]


def test_answering_after_a_restart_repeats_nothing_that_came_before_the_question(home):
    feeder = home.add(Feeder())
    run = home.run_flow(flow(f"sequence: {block(feed(), say('asking'), ASK)}"))
    home.restart(60)
    home.approve(run)
    assert (home.status(run), feeder.feeds, home.sent("log")) == ("completed", 1, ["asking"])


def test_a_run_that_this_release_cannot_read_does_not_look_healthy(home, monkeypatch):
    with monkeypatch.context() as newer_release:
        newer_release.setattr(checkpoints, "CHECKPOINT_VERSION", checkpoints.CHECKPOINT_VERSION + 1)
        run = home.run_flow(flow(ASK, say("went on")))
        approval_id = home.state(run)["waiting_for"]["approval_id"]
        home.kill()
    home.restart(60)

    reply = home.command("approve", approval_id=approval_id)
    assert (reply["ok"], home.cause(run), home.sent("log")) == (False, "checkpoint_unreadable", [])


def test_the_question_about_a_feed_says_that_the_feeder_is_offline(home):
    home.add(ZigbeeFeeder()).go_offline()
    run = home.run_flow(flow("write: {device: zigbee2mqtt/feeder, do: feed}"))
    home.wait(120)
    assert "offline" in home.state(run)["attention"]["message"]
