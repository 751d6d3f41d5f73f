"""Promises 2, 3 and 11: what happens to a write that may or may not have landed."""

import pytest

from ripresa.drill.devices.device import Fault

FEED = """
mode: parallel
sequence:
  - write:
      topic: home/feeder/set
      payload: {feed: 1, id: "{{ correlation_id }}"}
      confirm:
        topic: home/feeder/state
        query: {topic: home/feeder/get}
        witness: "{{ value_json.last_id }}"
        witness_reliable: true
        until: "{{ value_json.last_id == correlation_id }}"
    response_variable: fed
  - {stop: done, response_variable: fed}
"""
COUNTED = FEED.replace("value_json.last_id == correlation_id", "witness > witness_before").replace(
    "value_json.last_id", "value_json.feeds"
)
UNRELIABLE = FEED.replace("witness_reliable: true", "witness_reliable: false")
OPEN = """
mode: parallel
sequence:
  - write:
      topic: home/valve/set
      payload: "{{ to }}"
      effect: set
      confirm: {topic: home/valve/state, query: {topic: home/valve/get}, until: "{{ value == to }}"}
    response_variable: wrote
  - {stop: done, response_variable: wrote}
"""


def outcome(home, run):
    return home.state(run)["result"]["status"]


def test_write_is_confirmed_by_the_device(home, feeder):
    run = home.run_flow(FEED)
    assert (outcome(home, run), feeder.feeds) == ("confirmed", 1)


@pytest.mark.parametrize("flow", [FEED, COUNTED, UNRELIABLE])
def test_feeder_is_not_repeated_when_killed_after_sending(home, feeder, flow):
    feeder.on_deed = lambda _: home.kill()
    run = home.run_flow(flow)
    home.restart(60)
    assert (outcome(home, run), feeder.feeds) == ("confirmed", 1)
    assert home.retained("recovery")["confirmed"] == 1


def test_lost_feed_is_sent_again_on_proof_and_only_after_it_has_expired(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    run = home.run_flow(FEED)
    home.restart(1)
    home.wait(8)
    assert len(feeder.commands) == 1
    home.wait(3)
    first, second = feeder.commands
    assert first == second
    assert (outcome(home, run), feeder.feeds) == ("confirmed", 1)


def test_slow_feed_is_not_repeated_by_a_quick_restart(home, feeder):
    feeder.inject(Fault.DELIVER_LATE)
    run = home.run_flow(FEED)
    home.restart(0.5)
    home.wait(60)
    assert (outcome(home, run), feeder.feeds) == ("confirmed", 1)


@pytest.mark.parametrize(
    ("choice", "status", "feeds"),
    [("landed", "completed", 0), ("resend", "completed", 1), ("cancel", "cancelled", 0)],
)
def test_without_proof_a_person_chooses(home, feeder, choice, status, feeds):
    feeder.inject(Fault.DROP_COMMAND)
    run = home.run_flow(UNRELIABLE)
    home.wait(30)
    home.restart(3600)
    assert (home.status(run), home.cause(run)) == ("needs_attention", "in_doubt")
    assert home.retained("attention")["held"][0]["choices"] == ["landed", "resend", "cancel"]
    hold_id = home.state(run)["attention"]["hold_id"]
    assert home.resolve(run, choice)["ok"]
    again = home.command("resolve", hold_id=hold_id, choice="resend")
    assert again["error"]["code"] == "already_answered"
    assert (home.status(run), feeder.feeds) == (status, feeds)


def test_a_persons_word_is_not_recorded_as_confirmed(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    run = home.run_flow(UNRELIABLE)
    home.wait(30)
    home.resolve(run, "landed")
    assert outcome(home, run) == "sent"


def test_evidence_that_comes_while_asking_settles_the_question(home, feeder):
    feeder.on_deed = lambda _: feeder.go_offline()
    feeder.inject(Fault.DROP_REPLY)
    run = home.run_flow(FEED)
    home.wait(30)
    assert home.cause(run) == "in_doubt"
    home.restart()
    feeder.come_online()
    home.wait()
    assert (outcome(home, run), feeder.feeds) == ("confirmed", 1)
    assert home.retained("attention")["count"] == 0


@pytest.mark.parametrize(
    ("policy", "status", "feeds"), [("skip", "skipped", 0), ("resend", "confirmed", 1)]
)
def test_on_doubt_decides_without_asking(home, feeder, policy, status, feeds):
    feeder.inject(Fault.DROP_COMMAND)
    run = home.run_flow(UNRELIABLE.replace("  - write:", f"  - on_doubt: {policy}\n    write:"))
    home.wait(30)
    assert (outcome(home, run), feeder.feeds) == (status, feeds)


def test_step_fails_as_unconfirmed_after_three_sends_and_is_charged_once(home, feeder):
    feeder.inject(Fault.DROP_COMMAND, 3)
    run = home.run_flow(FEED)
    home.wait(100)
    assert (home.error(run), len(feeder.commands)) == ("unconfirmed", 3)
    assert home.command("retry", run_id=run)["ok"]
    home.wait(30)
    assert (outcome(home, run), len(set(feeder.commands))) == ("confirmed", 1)
    assert home.state(run)["budget"]["cost_units"] == 1


def test_two_runs_never_take_one_tick_of_a_counter_as_their_own(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    first = home.run_flow(COUNTED)
    second = home.dispatch("test")
    assert len(feeder.commands) == 1
    home.wait(60)
    assert [outcome(home, first), outcome(home, second), feeder.feeds] == ["confirmed"] * 2 + [2]


def test_a_newer_write_takes_away_the_evidence_for_one_in_doubt(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    first = home.run_flow(COUNTED.replace("witness_reliable: true", "witness_reliable: false"))
    home.wait(30)
    second = home.dispatch("test")
    assert (home.cause(first), outcome(home, second), feeder.feeds) == ("in_doubt", "confirmed", 1)
    home.resolve(first, "resend")
    assert (outcome(home, first), feeder.feeds) == ("confirmed", 2)


def test_set_is_sent_again_when_in_doubt(home, valve):
    valve.inject(Fault.DROP_COMMAND)
    run = home.run_flow(OPEN, to="ON")
    home.restart()
    assert (outcome(home, run), valve.is_on, len(valve.commands)) == ("confirmed", True, 2)


def test_an_old_retry_does_not_undo_a_newer_write(home, valve):
    valve.inject(Fault.DROP_COMMAND)
    older = home.run_flow(OPEN, to="ON")
    home.dispatch("test", input={"to": "OFF"})
    home.wait(60)
    assert (outcome(home, older), valve.count("on")) == ("superseded", 0)


def test_retained_state_of_a_dead_device_confirms_nothing(home, valve):
    valve.switch_by_hand(True)
    valve.go_offline()
    run = home.run_flow(OPEN, to="ON")
    home.wait(100)
    assert home.error(run) == "unconfirmed"


def test_write_waits_for_the_broker_and_says_so(home, feeder):
    home.flow("test", FEED.replace("sequence:", "sequence:\n  - delay: 5"))
    run = home.dispatch("test")
    home.network.go_down()
    home.wait(30)
    assert home.state(run)["waiting_for"]["kind"] == "connection"
    home.network.come_up()
    home.wait()
    assert (outcome(home, run), feeder.feeds) == ("confirmed", 1)


def test_losing_the_broker_after_sending_repeats_nothing(home, feeder):
    feeder.on_deed = lambda _: home.network.go_down()
    run = home.run_flow(FEED)
    home.wait(120)
    home.network.come_up()
    home.wait()
    assert (outcome(home, run), feeder.feeds) == ("confirmed", 1)


def test_readings_that_decide_nothing_commit_nothing(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    home.run_flow(FEED)
    home.finish_starting()
    commits = []
    home.runtime.on_commit.append(commits.append)
    for _ in range(20):
        feeder.replay_cache()
        home.wait()
    assert commits == []


def test_a_paused_run_does_not_keep_others_from_the_feeder(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    paused = home.run_flow(COUNTED)
    home.command("pause", run_id=paused)
    other = home.dispatch("test")
    home.wait(60)
    assert (outcome(home, other), feeder.feeds) == ("confirmed", 1)
    feeder.inject(Fault.INNER_FAILURE)
    home.command("resume", run_id=paused)
    assert home.status(paused) == "waiting"
    home.wait(60)
    assert (outcome(home, paused), feeder.feeds) == ("confirmed", 2)
