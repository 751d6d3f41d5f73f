"""Fake phones, registered with the real Core, which answer through its webhook."""

import contextlib
import json

import pytest

from rig.phone import Phone
from rig.waiting import wait_until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]

GATE = """
mode: parallel
sequence:
  - approval:
      message: "{{{{ words | default('Open the gate?') }}}}"
      timeout: "{{{{ seconds | default(600) }}}}"
      approvers: [Anna Rossi]
      notify: {notify}
    response_variable: answer
  - {{stop: done, response_variable: answer}}
"""


@pytest.fixture(scope="module")
def registered(shared_house):
    house = shared_house
    with house.network.inside(), contextlib.ExitStack() as stack:
        if not house.running:
            house.start()
        users = [house.add_user(name) for name in ("Anna Rossi", "Bruno Rossi")]
        yield [stack.enter_context(contextlib.closing(Phone(house, user))) for user in users]


@pytest.fixture
def phones(house, ripresa, registered):
    for phone in registered:
        phone.pushes.clear()
        phone.showing.clear()
    ripresa.environment |= house.environment
    ripresa.write_flow("gate", GATE.format(notify=[phone.action for phone in registered]))
    return registered


@pytest.fixture
def relay(instantiate):
    instantiate("automation", "relay.yaml")


def answer(ripresa, run):
    result = ripresa.wait_for_run(run, "completed")["result"]
    return result["decision"], result["by"]


def test_answering_twice_and_by_both_paths_answers_once(house, ripresa, phones, relay):
    anna, bruno = phones
    run = ripresa.start().dispatch("gate", input={"words": "Open {{ 1 + 1 }} gates?"})
    push = anna.wait_for("Open {{ 1 + 1 }} gates?")
    assert list(push.buttons) == ["Approve", "Deny"]
    assert bruno.wait_for("gates?").data["tag"] == push.data["tag"]
    anna.tap(push.buttons["Approve"])
    assert answer(ripresa, run) == ("approved", "Anna Rossi")
    ripresa.client.wait_for("ripresa/tap")
    assert bruno.wait_for("clear_notification").data["tag"] == push.data["tag"]
    anna.wait_for("Anna Rossi answered: Approve.")
    anna.tap(push.buttons["Deny"])
    anna.wait_for("the first answer stands")
    ripresa.client.wait_for("ripresa/tap", count=2)
    assert ripresa.command("status", run_id=run)["run"]["result"]["decision"] == "approved"
    assert len(ripresa.client.on("ripresa/events", lambda m: "approval_closed" in m.text)) == 1
    assert ripresa.log.count("was refused") == 1


def test_a_late_answer_gets_word_back(house, ripresa, phones):
    anna, _ = phones
    ripresa.start()
    withdrawn = ripresa.dispatch("gate")
    push = anna.wait_for("Open the gate?")
    ripresa.command("cancel", run_id=withdrawn)
    anna.tap(push.buttons["Approve"])
    anna.wait_for("changed nothing. The question was withdrawn.")
    run = ripresa.dispatch("gate", input={"seconds": 3, "words": "Quick?"})
    push = anna.wait_for("Quick?")
    assert answer(ripresa, run) == ("expired", None)
    anna.tap(push.buttons["Approve"])
    anna.wait_for("Too late: the answer from Anna Rossi changed nothing. The question has expired.")


def test_the_wrong_users_tap_is_refused_and_gives_nothing_away(house, ripresa, phones, relay):
    anna, bruno = phones
    run = ripresa.start().dispatch("gate")
    approve = bruno.wait_for("Open the gate?").buttons["Approve"]
    bruno.tap(approve)
    bruno.wait_for("Bruno Rossi is not among those who may answer")
    overheard = ripresa.client.wait_for("ripresa/tap").json
    users = {user["name"]: user["id"] for user in house.admin.command("config/auth/list")}
    assert overheard["user_id"] == users["Bruno Rossi"]
    ripresa.client.publish("ripresa/tap", overheard | {"user_id": users["Anna Rossi"]})
    assert ripresa.command("status", run_id=run)["run"]["status"] == "waiting"
    anna.tap(anna.wait_for("Open the gate?").buttons["Deny"])
    assert answer(ripresa, run) == ("denied", "Anna Rossi")
    ripresa.client.wait_for("ripresa/tap", count=3)
    token = approve.rpartition("_")[2]
    assert not any(token in message.text for message in ripresa.client.messages)
    assert token not in ripresa.log


def test_a_tap_while_ripresa_is_down_counts_through_the_relay(house, ripresa, phones, relay):
    anna, bruno = phones
    run = ripresa.start().dispatch("gate")
    push = anna.wait_for("Open the gate?")
    # Word back shows that Ripresa has stored who is who, and what each phone is showing.
    bruno.tap(bruno.wait_for("Open the gate?").buttons["Deny"])
    bruno.wait_for("is not among")
    ripresa.kill()
    bruno.tap(push.buttons["Deny"])
    anna.tap(push.buttons["Approve"])
    ripresa.client.wait_for("ripresa/tap", count=3)
    assert answer(ripresa.start(), run) == ("approved", "Anna Rossi")
    wait_until(lambda: not bruno.questions, "the other phone to be cleared")


def test_without_the_relay_the_question_is_shown_again(house, ripresa, phones):
    anna, _ = phones
    run = ripresa.start().dispatch("gate")
    push = anna.wait_for("Open the gate?")
    ripresa.kill()
    anna.tap(push.buttons["Approve"])
    ripresa.start()
    anna.tap(anna.wait_for("Open the gate?", count=2).buttons["Deny"])
    assert answer(ripresa, run) == ("denied", "Anna Rossi")


def test_a_hold_is_resolved_from_the_second_page_of_its_buttons(house, ripresa, phones, relay):
    anna, _ = phones
    ripresa.environment |= {"RIPRESA_NOTIFY": anna.action, "RIPRESA_LANGUAGE": "it"}
    ripresa.write_flow("slow", "sequence: [delay: 600, write: {topic: gate, payload: open}]")
    run = ripresa.start().dispatch("slow")
    (ripresa.flows / "slow.yaml").unlink()
    anna.tap(anna.wait_for("Il flusso").buttons["Altro…"])
    anna.tap(anna.wait_for("Il flusso", count=2).buttons["Annulla l'esecuzione"])
    ripresa.wait_for_run(run, "cancelled")


def test_the_drawer_gets_what_was_asked_while_core_was_down(house, ripresa, phones):
    def drawer():
        entries = house.admin.command("persistent_notification/get")
        return [entry for entry in entries if entry["notification_id"].startswith("ripresa-")]

    ripresa.write_flow("plain", "mode: parallel\nsequence: [approval: Water?]")
    ripresa.write_flow("typo", "sequence: [approval: {message: Feed?, notify: mobile_app_typo}]")
    ripresa.start().dispatch("plain")
    wait_until(drawer, "the first entry")
    house.kill()
    ripresa.dispatch("plain")
    ripresa.dispatch("typo")
    house.start()
    wait_until(lambda: len(drawer()) == 3, "the old entry and both new ones")
    assert "RIPRESA_" not in json.dumps(drawer())
    assert sum("could not be sent" in entry["message"] for entry in drawer()) == 1
    for flow in ("plain", "typo"):
        ripresa.command("cancel", flow=flow)
    wait_until(lambda: not drawer(), "the entries to be dismissed")
