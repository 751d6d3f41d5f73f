"""A flood is refused past a limit, and holds up neither an answer nor a run that is under way."""

import json

import pytest

from rig.steps import ASK, flow, say
from ripresa.interfaces.mqtt.commands import BACKLOG_S
from ripresa.interfaces.mqtt.triggers import attach_triggers
from ripresa.runtime import drops, intake, line

AT_ONCE, FLOOD = 10, 400
START = ("ripresa/flows/flood/dispatch", "")
FIRING = ("button", "")


@pytest.fixture(autouse=True)
def flood_flow(home, monkeypatch):
    monkeypatch.setattr(line, "AT_ONCE", AT_ONCE)
    # In virtual time no batch is ever closed by the clock.
    monkeypatch.setattr("ripresa.runtime.loop.MAX_BATCH", 10)
    home.plugs.append(attach_triggers)
    triggers = [{"trigger": "mqtt", "topic": "button"}]
    home.flow("flood", flow(say("flood"), mode="parallel", max=10_000, triggers=triggers))


def send(home, *messages):
    """All at one moment."""
    for topic, payload in messages:
        text = payload if isinstance(payload, str) else json.dumps(payload)
        home.network.publish(topic, text.encode(), qos=1)
    home.wait(1)


def codes(home):
    return [json.loads(one).get("error", {}).get("code") for one in home.sent("ripresa/reply")]


def approval_of(home, run):
    return "ripresa/cmd/approve", {"approval_id": home.state(run)["waiting_for"]["approval_id"]}


@pytest.mark.parametrize("message", [START, FIRING])
def test_an_approved_run_passes_a_flood_step_after_step(home, message):
    run = home.run_flow(flow(ASK, say("one"), say("two"), say("three")))
    send(home, *[message] * FLOOD, approval_of(home, run))
    said = home.sent("log")
    assert said.count("flood") == FLOOD
    assert said.index("three") < FLOOD / 5


@pytest.mark.parametrize("message", [START, FIRING])
def test_a_timers_run_passes_a_flood_step_after_step(home, message):
    home.run_flow(flow("{delay: 1}", say("one"), say("two"), say("three")))

    def run_out_the_delay(sent):
        # The whole flood takes no virtual time.
        if sent.payload == b"flood":
            home.clock_error_s += 1
            home.network.listeners.clear()

    home.network.listeners.append(run_out_the_delay)
    send(home, *[message] * FLOOD)
    assert home.sent("log").index("three") < FLOOD / 5


@pytest.mark.parametrize("verb", ["cancel", "pause"])
def test_an_answer_never_passes_a_command_that_stops_its_run(home, verb):
    run = home.run_flow(flow(ASK, say("unlock")))
    stop = (f"ripresa/cmd/{verb}", {"flow": "test"})
    send(home, *[START] * 100, stop, *[START] * 100, approval_of(home, run))
    assert "unlock" not in home.sent("log")


def test_other_commands_keep_their_order(home):
    home.run_flow(flow("{wait_for_signal: {name: go}}", mode="parallel", max=1000))
    start, signal = ("ripresa/flows/test/dispatch", ""), {"flow": "test", "name": "go"}
    send(home, *[start] * 100, ("ripresa/cmd/signal", signal), *[start] * 50)
    assert len(home.runtime.journal.active()) == 50


def test_an_answer_has_room_when_no_other_command_has(home, monkeypatch):
    monkeypatch.setattr(intake, "MAX_BACKLOG", 20)
    run = home.run_flow(flow(ASK))
    send(home, *[("ripresa/cmd/status", {"run_id": run})] * 100, approval_of(home, run))
    assert (codes(home).count("overloaded"), home.status(run)) == (60, "completed")


def test_large_commands_are_refused_sooner(home, monkeypatch):
    monkeypatch.setattr(intake, "MAX_BACKLOG", 20)
    home.start()
    for _ in range(2):
        send(home, *[(START[0], "x" * 4 * intake.BULK_BYTES)] * 10)
    assert codes(home).count(None) == 2 * 4


def test_starts_that_the_broker_kept_through_an_outage_are_no_flood(home, monkeypatch):
    monkeypatch.setattr(intake, "MAX_BACKLOG", 20)
    home.start()
    home.kill()
    send(home, *[START] * 35)
    home.start()
    assert codes(home) == [None] * 35


def test_a_schedule_fires_through_another_triggers_flood(home, monkeypatch):
    monkeypatch.setattr(intake, "MAX_BACKLOG", 0)
    home.flow("clock", flow(say("clock"), triggers=[{"trigger": "cron", "cron": "1 * * * *"}]))
    home.start()
    send(home, FIRING)
    home.wait(60)
    assert home.sent("log") == ["clock"]


def test_a_congested_link_slows_a_flood_down_and_does_not_stop_it(home):
    home.start()
    home.runtime.intake.is_congested = lambda: True
    send(home, *[START] * FLOOD)
    moments = [sent.at for sent in home.network.log if sent.payload == b"flood"]
    assert max(map(moments.count, moments)) <= AT_ONCE
    assert len(moments) == FLOOD


def test_a_flood_of_unknown_flows_makes_few_events(home, monkeypatch):
    monkeypatch.setattr(drops, "MAX_WINDOWS", 5)
    home.start()
    send(home, *[(f"ripresa/flows/f{number}/dispatch", "") for number in range(100)])
    home.wait(drops.WINDOW_S)
    *singly, summary = home.sent("ripresa/events")
    assert len(singly) == 5 + drops.TOLD_SINGLY
    assert "85 more starts were dropped" in summary


def test_an_outage_is_not_over_while_its_commands_wait_in_line(home, monkeypatch):
    monkeypatch.setattr(line, "CONGESTION_PAUSE_S", 1)
    home.flow("feed", flow("{write: {topic: home/feeder/set, payload: '1', effect: once}}"))
    home.start()
    home.kill()
    send(home, *[START] * 100, ("ripresa/flows/feed/dispatch", ""))
    home.wait(3600)
    home.plugs.append(lambda runtime, _: setattr(runtime.intake, "is_congested", lambda: True))
    home.start()
    home.wait(BACKLOG_S)
    assert len(home.sent("log")) < 100
    home.plugs.pop()
    home.restart()
    home.wait(1)
    assert (home.sent("home/feeder/set"), home.retained("attention")["count"]) == ([], 1)


def test_a_command_is_as_late_as_the_line_kept_it(home, monkeypatch):
    monkeypatch.setattr(line, "CONGESTION_PAUSE_S", 10)
    once = "{write: {topic: home/feeder/set, payload: '1', effect: once}}"
    home.flow("feed", flow(once, late_after=60))
    home.start()
    home.finish_starting()
    home.runtime.intake.is_congested = lambda: True
    send(home, *[START] * 100, ("ripresa/flows/feed/dispatch", ""))
    home.wait(200)
    assert (home.sent("home/feeder/set"), home.retained("attention")["count"]) == ([], 1)


def test_the_end_of_an_outage_does_not_put_a_flood_ahead_of_an_answer(home):
    run = home.run_flow(flow(ASK, say("approved")))
    approval = approval_of(home, run)
    home.restart(1)
    home.runtime.intake.is_congested = lambda: True

    # Slowed like this, the flood is still in line when the outage ends.
    send(home, *[START] * (FLOOD * 5))
    home.wait(BACKLOG_S)
    started = len(home.sent("log"))
    send(home, approval)
    home.wait(10)

    assert home.sent("log").index("approved") < started + FLOOD / 5 < FLOOD * 4
