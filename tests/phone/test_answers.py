"""Promise 5 from a phone, and what people report of actionable notifications."""

import json

import pytest

from rig.stand_in_phones import ANNA, BRUNO, FAMILY
from ripresa.drill.devices.device import Fault
from ripresa.drill.devices.generic import Feeder
from ripresa.engine.world import Policy

FEED = "  - write: {topic: home/feeder/set, payload: {feed: 1}}\n"


def asking(then=FEED, top="", **approval):
    approval = {"message": "Feed the cat?", "notify": [ANNA, BRUNO], **approval}
    return f"alias: Cat\n{top}\nsequence:\n  - approval: {json.dumps(approval)}\n{then}"


@pytest.fixture
def feeder(home):
    return home.add(Feeder())


def test_first_answer_wins_and_clears_the_other_phones(home, phones, feeder):
    phones.has_relay = True
    run = home.run_flow(asking())
    (on_annas,), (on_brunos,) = phones.anna.questions, phones.bruno.questions
    assert (on_annas.title, list(on_annas.buttons)) == (
        "Cat needs your approval",
        ["Approve", "Deny"],
    )
    phones.tap(on_annas.buttons["Approve"])
    assert phones.anna.questions == phones.bruno.questions == []
    assert [push.message for push in phones.bruno.counted[1:]] == [
        "Anna answered: Approve.\nFeed the cat?"
    ]
    phones.tap(on_brunos.buttons["Deny"], "id-bruno")
    assert (home.status(run), feeder.feeds) == ("completed", 1)
    assert len(phones.bruno.counted) == 3
    assert "first answer stands. Anna answered: Approve." in phones.bruno.last.message


@pytest.mark.usefixtures("long_story")
def test_a_prompt_swiped_away_expires_and_blocks_no_later_run(home, phones, feeder):
    run = home.run_flow(asking())
    phones.anna.showing.clear()
    home.wait(86400)
    assert (home.error(run), feeder.feeds) == ("approval_expired", 0)
    home.dispatch("test")
    assert len(phones.anna.questions) == len(phones.bruno.questions) == 1


def test_no_answer_in_time_is_an_outcome_of_its_own(home, phones):
    then = "    response_variable: answer\n  - {stop: done, response_variable: answer}"
    run = home.run_flow(asking(then, timeout=60))
    home.wait(60)
    assert home.state(run)["result"]["decision"] == "expired"
    assert phones.anna.showing == {}


def test_a_prompt_that_arrives_twice_is_one_notification_and_answers_once(home, phones, feeder):
    home.run_flow(asking())
    home.restart()
    home.wait(5)
    first, second = phones.anna.pushes
    assert (first.data["tag"], first.buttons) == (second.data["tag"], second.buttons)
    phones.tap(first.buttons["Approve"])
    phones.tap(second.buttons["Approve"])
    assert feeder.feeds == 1


def test_a_tap_that_arrives_late_is_refused_and_answers_no_later_question(home, phones, feeder):
    home.run_flow(asking(timeout=60))
    (old,) = phones.anna.questions
    home.wait(61)
    later = home.dispatch("test")
    phones.tap(old.buttons["Approve"])
    assert phones.anna.last.message.startswith("Too late: the answer from Anna changed nothing.")
    assert (home.status(later), feeder.feeds) == ("waiting", 0)
    assert home.approve(later)["ok"]
    assert phones.anna.questions == []


def test_a_phone_that_was_offline_is_tried_again_and_the_drawer_stands_in(home, phones, caplog):
    phones.anna.reachable = False
    run = home.run_flow(asking(notify=ANNA, remind=600))
    (entry,) = phones.drawer.values()
    assert "could not be sent" in entry["message"]
    home.wait(1500)
    phones.anna.reachable = True
    home.wait(301)
    (push,) = phones.anna.questions
    assert push.message == "Reminder: Feed the cat?"
    token = push.buttons["Deny"].rpartition("_")[2]
    assert token not in entry["message"] + caplog.text
    phones.tap(push.buttons["Deny"])
    assert (home.error(run), phones.drawer) == ("denied", {})


def test_a_tap_that_got_lost_can_be_made_again_and_shows_that_it_landed(home, phones, feeder):
    home.run_flow(asking())
    (push,) = phones.anna.questions
    assert push.data["sticky"] == "true"
    home.kill()
    phones.tap(push.buttons["Approve"])
    phones.anna.showing.clear()
    home.restart()
    home.wait(5)
    phones.tap(phones.anna.questions[0].buttons["Approve"])
    (receipt,) = phones.anna.showing.values()
    assert (receipt.message.splitlines()[0], feeder.feeds) == ("Anna answered: Approve.", 1)


def test_a_shortcut_that_runs_twice_with_its_key_asks_once(home, phones):
    home.flow("test", asking(top="mode: parallel"))
    runs = {home.dispatch("test", idempotency_key="watch-0712") for _ in range(2)}
    assert len(runs) == len(phones.anna.pushes) == 1


@pytest.mark.parametrize("user_id", ["id-bruno", "id-nobody", None])
def test_only_an_approver_can_answer(home, phones, feeder, user_id):
    phones.has_relay = True
    run = home.run_flow(asking(approvers="anna"))
    approve = phones.bruno.questions[0].buttons["Approve"]
    phones.tap(approve, user_id)
    assert (home.status(run), len(phones.bruno.counted)) == ("waiting", 2)
    assert "is not among those who may answer" in phones.bruno.last.message
    phones.tap(approve)
    assert feeder.feeds == 1


@pytest.mark.parametrize(
    "change", [{"user_id": "id-anna"}, {"user_id": "id-anna", "proof": ""}, {"user_id": ""}]
)
def test_a_wrong_users_relayed_tap_lets_nobody_else_answer(home, phones, change):
    home.policy = Policy(default_approvers=("Anna",))
    phones.has_relay = True
    run = home.run_flow(asking())
    approve = phones.bruno.questions[0].buttons["Approve"]
    overheard = phones.tap(approve, "id-bruno")
    home.publish("ripresa/tap", overheard | change)
    home.publish("ripresa/tap", overheard)
    assert home.approve(run, token=overheard["proof"])["error"]["code"] == "not_allowed"
    assert (home.status(run), len(phones.bruno.counted)) == ("waiting", 2)
    token = approve.rpartition("_")[2].encode()
    assert not any(token in message.payload for message in home.network.log)


def test_a_relayed_denial_cannot_be_turned_into_an_approval(home, phones, feeder):
    run = home.run_flow(asking(approvers="Anna"))
    home.kill()
    denial = phones.tap(phones.anna.questions[0].buttons["Deny"])
    home.publish("ripresa/tap", denial | {"choice": "approved"})
    home.publish("ripresa/tap", denial)
    home.restart()
    assert (home.error(run), feeder.feeds) == ("denied", 0)


@pytest.mark.parametrize("payload", ["", "[]", "{", '{"question_id": 1}', "é" * 200_000])
def test_a_broken_relayed_message_is_dropped(home, phones, payload):
    run = home.run_flow(asking())
    home.publish("ripresa/tap", payload)
    assert (home.status(run), home.network.session.unacknowledged) == ("waiting", {})


def test_a_retained_tap_and_a_wrong_secret_answer_nothing(home, phones):
    run = home.run_flow(asking())
    approve = phones.anna.questions[0].buttons["Approve"]
    phones.tap(approve.rpartition("_")[0] + "_" + "0" * 32)
    home.kill()
    home.publish("ripresa/tap", phones.tap(approve), retain=True)
    home.restart()
    assert home.status(run) == "waiting"


def test_a_relayed_tap_counts_when_home_assistant_is_down_by_then(home, phones, feeder):
    phones.has_relay = True
    home.run_flow(asking(approvers="Anna"))
    home.kill()
    phones.tap(phones.anna.questions[0].buttons["Approve"])
    phones.set_up(False)
    home.restart(60)
    assert feeder.feeds == 1
    home.restart()
    phones.set_up(True)
    home.wait(5)
    assert phones.bruno.questions == []
    assert phones.bruno.last.message.startswith("Anna answered")


def test_an_approval_that_waited_for_hours_in_the_broker_asks_again(home, phones, feeder):
    phones.has_relay = True
    run = home.run_flow(asking())
    home.kill()
    phones.tap(phones.anna.questions[0].buttons["Approve"])
    home.restart(4 * 3600)
    (hold,) = phones.bruno.questions
    assert (home.cause(run), feeder.feeds) == ("late", 0)
    phones.tap(hold.buttons["Do it now"], "id-bruno")
    assert feeder.feeds == 1


@pytest.mark.usefixtures("long_story")
def test_a_hold_arrives_with_its_choices_and_is_reminded_of(home, phones, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    confirm = "{topic: home/feeder/state, until: '{{ value_json.feeds > 0 }}'}"
    run = home.run_flow("sequence:\n" + FEED.replace("}}", f"}}, confirm: {confirm}}}"))
    home.wait(3700)
    first, reminder = phones.anna.pushes
    assert list(first.buttons) == ["It happened", "Send again", "Cancel the run"]
    assert reminder.message == f"Reminder: {first.message}"
    phones.tap(reminder.buttons["Send again"])
    home.wait(5)
    assert (home.status(run), feeder.feeds, phones.anna.questions) == ("completed", 1, [])


def test_four_choices_fit_androids_three_buttons(home, phones):
    phones.has_relay = True
    run = home.run_flow("sequence:\n  - delay: 600\n" + FEED)
    (home.flows / "test.yaml").unlink()
    home.wait(5)

    def tap(title):
        phones.tap(phones.anna.questions[0].buttons[title])
        return [list(push.buttons) for push in phones.anna.questions]

    assert tap("More…") == [["Start over", "Cancel the run", "Back"]]
    assert tap("Back") == [["Continue", "Use the new version", "More…"]]
    assert len(phones.anna.pushes) == 3
    # The flow is gone, so there is no new version: the phone is told why, and asked again.
    assert tap("Use the new version") == [["Continue", "Use the new version", "More…"]]
    assert any("could not be carried out" in push.message for push in phones.anna.pushes)
    tap("More…")
    assert (tap("Cancel the run"), home.status(run)) == ([], "cancelled")


def test_a_group_or_a_chat_gets_the_outcome_and_no_command(home, phones):
    home.run_flow(asking(notify=FAMILY.removeprefix("notify.")))
    phones.tap(phones.family.questions[0].buttons["Approve"])
    question, outcome = phones.family.pushes
    assert outcome.data["tag"] == question.data["tag"]
    assert (outcome.message.splitlines()[0], outcome.buttons) == ("Anna answered: Approve.", {})


def test_a_misspelt_approver_is_named_in_the_log(home, phones, caplog):
    home.run_flow(asking(approvers=["Ana", "bruno"]))
    assert "'Ana' is no user" in caplog.text
    assert "'bruno'" not in caplog.text
