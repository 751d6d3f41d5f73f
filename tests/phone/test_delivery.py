"""What reaches a phone or the drawer, through outages and floods."""

import json

import pytest

from rig.stand_in_phones import ANNA
from ripresa.drill.devices.generic import Relay
from ripresa.engine.commands import Dispatch
from ripresa.engine.intents import Notice
from ripresa.interfaces.phone.allowance import DAY_S, RATES, Allowance
from ripresa.interfaces.phone.letters import Lane

ASK = """
mode: parallel
max: 5000
sequence:
  - approval: {message: "{{ words | default('Go?') }}", timeout: {days: 9}, remind: 3600}
"""
CLOSE_VALVE = """
sequence:
  - write:
      topic: home/valve/set
      payload: "OFF"
      effect: set
      safe: true
      confirm:
        topic: home/valve/state
        query: {topic: home/valve/get}
        until: "{{ value == 'OFF' }}"
"""


def start_many(home, flow, count):
    for _ in range(count):
        home.loop.call_soon(lambda: home.runtime.outside.spawn(_start(home, flow)))
    home.wait(5)


async def _start(home, flow):
    assert (await home.runtime.execute(Dispatch(flow=flow)))["ok"]


def raise_alert(home, flow, message):
    home.loop.call_soon(home.runtime.notify, Notice("alert", None, flow, message))
    home.wait()


@pytest.mark.parametrize("notify", [None, "notify.persistent_notification", "notify.typo"])
def test_the_drawer_shows_a_question_without_its_secret(home, phones, notify):
    phones.notify = notify
    run = home.run_flow(ASK)
    approval_id = home.state(run)["waiting_for"]["approval_id"]
    token = home.runtime.journal.question(approval_id).token
    (entry,) = phones.drawer.values()
    assert f"`ripresa approve {approval_id}`" in entry["message"]
    assert token not in json.dumps(entry)
    phones.set_up(False)
    phones.set_up(True)
    home.wait(5)
    assert len(phones.drawer) == 1
    home.approve(run)
    assert phones.drawer == {}


def test_a_question_asked_while_home_assistant_is_down_comes_once_in_its_language(home, phones):
    phones.set_up(False)
    answered, _ = home.run_flow(ASK), home.dispatch("test")
    home.approve(answered)
    home.restart()
    phones.config = {"language": "it"}
    phones.set_up(True)
    home.wait(60)
    (push,) = phones.anna.pushes
    assert (push.title, list(push.buttons)) == (
        "test chiede la tua approvazione",
        ["Approva", "Rifiuta"],
    )


def test_a_question_that_expired_during_an_outage_is_cleared(home, phones):
    home.run_flow(ASK)
    home.restart(10 * DAY_S)
    home.wait(60)
    assert (len(phones.anna.counted), phones.anna.showing) == (1, {})


def test_thousands_of_questions_flood_no_phone_and_hide_no_other_flow(home, phones):
    home.flow("many", ASK)
    home.flow("door", ASK)
    home.start()
    start_many(home, "many", 2000)
    assert (len(phones.anna.questions), phones.anna.last.title) == (5, "More questions are waiting")
    home.dispatch("door", input={"words": "Unlock?"})
    assert phones.anna.last.message == "Unlock?"
    home.restart()
    home.wait(60)
    assert (len(phones.anna.pushes), len(phones.anna.showing)) == (13, 7)
    phones.tap(phones.anna.questions[0].buttons["Approve"])
    home.wait(5)
    assert len(phones.anna.questions) == 6
    home.command("cancel", flow="many")
    home.wait(5)
    assert [push.message for push in phones.anna.questions] == ["Unlock?"]
    assert not any("More" in push.title for push in phones.anna.showing.values())


@pytest.mark.usefixtures("long_story")
def test_a_runaway_flow_and_a_crash_loop_stay_under_the_daily_limit(home, phones):
    home.flow("nag", "sequence: [approval: {message: Well?, timeout: {days: 9}, remind: 240}]")
    home.flow(
        "loop",
        """
        sequence:
          - repeat:
              count: 1000
              sequence: [{approval: {message: Again?, timeout: 420}, response_variable: answer}]
        """,
    )
    home.dispatch("nag")
    home.dispatch("loop")
    for hour in range(24):
        home.wait(3590)
        raise_alert(home, f"copy {hour}", "The NAS is gone.")
        home.restart()
    assert 200 < len(phones.anna.counted) < 500
    # No lane starves another.
    assert sum("NAS" in push.message for push in phones.anna.pushes) == 24
    assert sum(rate.at_once + rate.per_day for rate in RATES.values()) < 500


def test_a_clock_set_back_does_not_silence_a_phone_for_years():
    allowance = Allowance({Lane.QUESTION: 1e9})
    wait_s = allowance.wait_s(Lane.QUESTION, 0)
    assert wait_s == pytest.approx(DAY_S / RATES[Lane.QUESTION].per_day)
    assert allowance.wait_s(Lane.QUESTION, wait_s) == 0


def test_an_unconfirmed_off_is_told_after_both_outages_and_so_is_its_end(home, phones):
    valve = home.add(Relay())
    valve.switch_by_hand(True)
    valve.go_offline()
    phones.set_up(False)
    home.run_flow(CLOSE_VALVE)
    home.wait(300)
    home.restart()
    phones.set_up(True)
    home.restart()
    home.wait(60)
    (warning,) = phones.anna.pushes
    assert "Ripresa keeps trying" in warning.message
    valve.come_online()
    home.wait(600)
    (all_clear,) = phones.anna.showing.values()
    assert "has now confirmed" in all_clear.message


@pytest.mark.usefixtures("long_story")
def test_an_off_that_is_given_up_on_says_so(home, phones):
    home.add(Relay()).go_offline()
    home.run_flow(CLOSE_VALVE + "    give_up_after: 3600\n")
    home.wait(2 * 3600)
    (last_word,) = phones.anna.showing.values()
    assert "has stopped trying" in last_word.message


def test_many_alerts_during_an_outage_end_in_one_that_stands_for_the_rest(home, phones):
    phones.set_up(False)
    home.start()
    for number in range(100):
        raise_alert(home, f"copy {number}", "The NAS is gone.")
    phones.set_up(True)
    assert (len(phones.anna.pushes), phones.anna.last.title) == (11, "There are more alerts")


@pytest.mark.usefixtures("long_story")
def test_an_alert_that_keeps_coming_is_told_once_and_crowds_out_no_other(home, phones):
    home.start()
    for _ in range(50):
        raise_alert(home, "copy", "The NAS is gone.")
    raise_alert(home, "copy", "The NAS is full.")
    home.wait(7 * 3600)
    raise_alert(home, "copy", "The NAS is full.")
    assert [push.message[-5:] for push in phones.anna.pushes] == ["gone.", "full.", "full."]


def test_what_the_limit_holds_back_is_in_the_drawer_meanwhile(home, phones):
    home.start()
    for number in range(RATES[Lane.ALERT].at_once + 1):
        raise_alert(home, f"copy {number}", "The NAS is gone.")
    (entry,) = phones.drawer.values()
    assert "gets this one later" in entry["message"]
    home.wait(DAY_S / RATES[Lane.ALERT].per_day)
    assert phones.anna.last.title == entry["title"] == "copy 15 needs your attention"


def test_a_letter_that_cannot_be_worded_blocks_no_other(home, phones, caplog):
    # pytest could not report a log that holds half a surrogate pair.
    caplog.set_level("ERROR", "ripresa.runtime.notice_log")
    home.start()
    raise_alert(home, "copy", "\ud800")
    raise_alert(home, "move", "The NAS is gone.")
    assert phones.anna.last.message == "The NAS is gone."
    home.internal_errors.clear()


@pytest.mark.parametrize(
    ("outage_s", "titles"), [(5, []), (3 * 3600, ["Ripresa ha vuelto tras 3 h"])]
)
def test_an_outage_is_reported_once_if_it_held_anything(home, phones, outage_s, titles):
    phones.config = {"language": "es-419"}
    home.run_flow("mode: parallel\nsequence: [delay: 60, write: {topic: gate, payload: open}]")
    home.dispatch("test")
    home.restart(outage_s)
    home.wait(900)
    assert [push.title for push in phones.anna.pushes if not push.buttons] == titles


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("clear_notification", "“clear_notification”"),
        (" command_webview\n", "“command_webview”"),
        ("TTS", "“TTS”"),
        ("<b>Open</b> if 1 < 2", "\uff1cb>Open\uff1c/b> if 1 < 2"),
        ("{flow} {0}", "{flow} {0}"),
        ("", "test needs your approval"),
        ("The code is hunter2-gate", "The code is **secret**"),
        ("🐈" * 4000, "🐈" * 300 + "…"),
    ],
    ids=range(8),
)
def test_a_users_text_stays_text_on_a_phone(home, phones, text, shown):
    (home.flows / "secrets.yaml").write_text("gate: hunter2-gate")
    home.run_flow(ASK, words=text)
    assert phones.anna.last.message == shown


def test_a_users_text_stays_text_in_the_drawer(home, phones):
    phones.notify = None
    home.run_flow(ASK, words="![x](http://a.b)\n    # <img>")
    (entry,) = phones.drawer.values()
    assert entry["message"].startswith(r"\!\[x\]\(http\:\/\/a\.b\)" + "  \n" + r"\# \<img\>")


@pytest.mark.usefixtures("long_story")
def test_waiting_for_an_answer_writes_nothing(home, phones):
    home.run_flow(f"sequence: [approval: {{message: Go?, notify: {ANNA}}}]")
    home.wait(700)
    commits = []
    home.runtime.on_commit.append(commits.append)
    home.wait(6 * 3600)
    assert (len(phones.anna.pushes), commits) == (1, [])
