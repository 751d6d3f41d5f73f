"""Promises 4 and 5: one command acts once, and an answer is for one question."""

import json

import pytest

from rig.steps import ASK, flow, say
from ripresa.engine.world import Policy
from ripresa.runtime import drops, intake


@pytest.fixture
def ringing(home):
    home.flow("ring", flow(say("ring {{ payload }}"), mode="parallel"))
    home.start()
    return home


def test_one_command_acts_once_with_a_key_whatever_the_flow_or_input(ringing):
    ringing.flow("other", flow(say("other")))
    first = ringing.command("dispatch", flow="ring", idempotency_key="k", input={"a": 1, "b": 2})
    ringing.restart()
    same = ringing.command("dispatch", flow="ring", idempotency_key="k", input={"b": 2, "a": 1})
    other = ringing.command("dispatch", flow="other", idempotency_key="k")
    assert [
        (r["run_id"], r["flow"], r["duplicate"], r["input_differs"]) for r in (same, other)
    ] == [
        (first["run_id"], "ring", True, False),
        (first["run_id"], "ring", True, True),
    ]
    assert len(ringing.sent("log")) == 1


def test_a_command_id_makes_repeating_a_signal_harmless(home):
    run = home.run_flow(flow("{wait_for_signal: go}", "{wait_for_signal: go}"))
    assert [
        home.command("signal", run_id=run, name="go", command_id="c")["ok"] for _ in range(2)
    ] == [True] * 2
    assert home.status(run) == "waiting"


def test_a_redelivery_gets_the_stored_reply_but_a_second_press_acts(ringing):
    unacknowledged = ringing.network.session.unacknowledged
    ringing.network.publish("ripresa/flows/ring/dispatch", b"PRESS", qos=1)
    first_press = dict(unacknowledged)
    ringing.wait()
    ringing.kill()
    unacknowledged.update(first_press)
    ringing.publish("ripresa/flows/ring/dispatch", "PRESS")
    ringing.start()
    first, again, second = (json.loads(reply)["run_id"] for reply in ringing.sent("ripresa/reply"))
    assert (first == again != second, ringing.sent("log")) == (True, ["ring PRESS"] * 2)


def test_a_retained_command_never_acts_and_nor_does_clearing_it(ringing):
    ringing.publish("ripresa/flows/ring/dispatch", "PRESS", retain=True)
    ringing.restart()
    ringing.publish("ripresa/flows/ring/dispatch", "", retain=True)
    assert (ringing.sent("log"), ringing.network.session.unacknowledged) == ([], {})


@pytest.mark.parametrize(
    ("payload", "said"),
    [
        ("", ["ring"]),
        ("21.50", ["ring 21.50"]),
        ('\ufeff{"payload": "è"}', ["ring è"]),
        ('{"payload": ', []),
    ],
)
def test_a_buttons_payload_is_text_unless_it_is_an_object(ringing, payload, said):
    ringing.publish("ripresa/flows/ring/dispatch", payload)
    assert ringing.sent("log") == said


def test_a_flood_is_refused_while_answers_still_get_through(home, monkeypatch):
    monkeypatch.setattr(intake, "MAX_BACKLOG", 20)
    run = home.run_flow(flow(ASK, mode="parallel", max=1000))
    answer = json.dumps({"approval_id": home.state(run)["waiting_for"]["approval_id"]})
    for _ in range(100):
        home.network.publish("ripresa/flows/test/dispatch", b"", qos=1)
    home.network.publish("ripresa/cmd/approve", answer.encode(), qos=1)
    home.wait()
    codes = [json.loads(reply).get("error", {}).get("code") for reply in home.sent("ripresa/reply")]
    assert (codes.count("overloaded"), home.status(run)) == (80, "completed")
    home.wait(drops.WINDOW_S)
    *singly, summary = [event for event in home.sent("ripresa/events") if '"dropped"' in event]
    assert len(singly) == 10
    assert "70 more starts were dropped" in summary


def test_an_answer_is_for_one_question(home):
    run = home.run_flow(flow(f"{{repeat: {{count: 2, sequence: [{ASK}]}}}}"))
    first = home.state(run)["waiting_for"]["approval_id"]
    assert home.command("approve", approval_id=first, by="Anna")["ok"]
    home.restart()
    for verb in ("approve", "deny"):
        assert home.command(verb, approval_id=first)["error"]["code"] == "already_answered"
    assert home.state(run)["waiting_for"]["approval_id"] != first
    assert home.command("approve", approval_id="nope")["error"]["code"] == "unknown_approval"


def test_an_approval_expires_and_sent_at_does_not_revive_it(home):
    run = home.run_flow(flow("{approval: {message: 'Go?', timeout: 60}}", say("x")))
    approval_id = home.state(run)["waiting_for"]["approval_id"]
    home.kill()
    home.command("approve", approval_id=approval_id, sent_at="2027-01-04T12:00:10Z")
    home.restart(61)
    assert json.loads(home.sent("ripresa/reply/r2")[0])["error"]["code"] == "expired"
    assert (home.error(run), home.sent("log")) == ("approval_expired", [])


@pytest.mark.parametrize("decision", ["approved", "denied", "expired"])
def test_with_response_variable_the_run_goes_on_whatever_the_answer(home, decision):
    ask = "{approval: {message: 'Go?', timeout: 60}, response_variable: x}"
    run = home.run_flow(flow(ask, "{stop: ok, response_variable: x}"))
    answered = decision != "expired"
    if answered:
        home.approve(
            run, {"approved": "approve", "denied": "deny"}[decision], by="Anna", comment="Hm"
        )
    home.wait(61)
    who = {"by": "Anna", "comment": "Hm"} if answered else {"by": None, "comment": None}
    assert home.state(run)["result"] == {"decision": decision, **who}


def test_cancel_if_withdraws_the_question(home):
    run = home.run_flow(flow("{approval: {message: 'Go?', cancel_if: '{{ now().minute >= 5 }}'}}"))
    home.wait(301)
    assert (home.error(run), home.retained("approvals")["count"]) == ("withdrawn", 0)


def test_approvers_need_the_token_which_is_never_published(home):
    home.policy = Policy(default_approvers=("anna",))
    run = home.run_flow(flow(ASK), private="variable-value")
    token = home.runtime.journal.pending("approval")[0].token
    for guess in ({}, {"by": "anna"}, {"token": "é"}):
        assert home.approve(run, **guess)["error"]["code"] == "not_allowed"
    ours = b"".join(sent.payload for sent in home.network.log if sent.by_engine)
    assert (token.encode() in ours, b"variable-value" in ours) == (False, False)
    assert home.approve(run, token=token)["ok"]


def test_retained_state_is_rebuilt_for_a_broker_that_lost_it(home):
    run = home.run_flow(flow(ASK, version="v1"))
    before = dict(home.network.retained)
    home.network.go_down()
    home.network.retained.clear()
    home.network.come_up()
    home.wait()
    assert home.network.retained == before
    assert home.retained(f"runs/{run}/state") == home.command("status", run_id=run)["run"]


def test_a_finished_runs_topics_are_cleared_after_an_hour_and_status_still_answers(ringing):
    run = ringing.dispatch("ring")
    ringing.restart(1800)
    assert ringing.retained(f"runs/{run}/state")["status"] == "completed"
    ringing.wait(1900)
    assert [topic for topic in ringing.network.retained if run in topic] == []
    assert ringing.command("status", run_id=run)["run"]["status"] == "completed"


def test_an_idle_engine_with_parked_runs_commits_nothing(home):
    home.run_flow(flow(ASK))
    home.finish_starting()
    commits = []
    home.runtime.on_commit.append(commits.append)
    home.wait(3600)
    assert commits == []


def test_a_very_long_question_is_not_cut_in_the_middle_of_a_word(home):
    run = home.run_flow(flow("{approval: {message: '{{ long }}'}}"), long="pin-4711 " * 1000)
    message = home.state(run)["waiting_for"]["message"]
    assert (len(message) <= 4000, set(message.split())) == (True, {"pin-4711", "…"})
