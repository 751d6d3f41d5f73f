"""Flows that start by themselves. The home's clock starts at noon UTC on Monday 4 January 2027."""

import asyncio
import json
import shutil
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from ripresa.interfaces.mqtt.triggers import attach_triggers
from ripresa.journal.models import Notes
from ripresa.runtime import triggers_starts

MINUTE, HOUR, DAY = 60, 3600, 86400
ROME = ZoneInfo("Europe/Rome")


@pytest.fixture(autouse=True)
def with_triggers(home, monkeypatch):
    home.plugs.append(attach_triggers)
    # Days pass here, and would go on scanning the folder.
    monkeypatch.setattr("ripresa.runtime.flows.SCAN_EVERY_S", DAY)


def edit(home, text):
    home.write_flow("test", text)
    for _ in range(2):
        home.runtime.flows.refresh()
        home.wait(0.5)


def flow(*triggers, say="{{ trigger.now.strftime('%d %H:%M') }}", more=""):
    step = {"write": {"topic": "out", "payload": say}}
    return f"triggers: {json.dumps(triggers)}\nsequence: [{json.dumps(step)}]\n{more}"


def cron(expression, **keys):
    return {"trigger": "cron", "cron": expression, **keys}


def mqtt(topic, **keys):
    return {"trigger": "mqtt", "topic": topic, **keys}


def start(home, text, at=None):
    if at:
        home.clock_error_s += at.timestamp() - home.wall()
    home.flow("test", text)
    home.start()
    assert not home.runtime.library.errors


def events(home, kind):
    every = map(json.loads, home.sent("ripresa/events"))
    return [event for event in every if event["event_type"] == kind]


def memos(home):
    query = Notes.select(Notes.name).where(Notes.name.startswith("trigger:"))
    return home.runtime.journal.rows(query)


def count_commits(home):
    home.finish_starting()
    commits = []
    home.runtime.on_commit.append(commits.append)
    return commits


# Schedules


def test_a_daily_feed_comes_once_a_day_and_shows_its_next_time(home):
    start(home, flow(cron("30 7 * * *")))
    assert home.retained("flows/test/state")["next_run_at"].startswith("2027-01-05T07:30")
    commits = count_commits(home)
    home.wait(19 * HOUR)
    assert not commits
    home.wait(DAY + HOUR)
    assert home.sent("out") == ["05 07:30", "06 07:30"]
    assert home.retained("flows/test/state")["next_run_at"].startswith("2027-01-07T07:30")


def test_restarts_around_a_meal_serve_it_once(home):
    start(home, flow(cron("5 12 * * *", catch_up="1h")))
    for _ in range(12):
        home.wait(50)
        home.restart(10)
    assert home.sent("out") == ["04 12:05"]


@pytest.mark.parametrize("commit_lands", [False, True])
def test_a_crash_at_the_commit_of_a_meal_starts_one_run(home, commit_lands):
    start(home, "triggers: [{trigger: cron, cron: '5 12 * * *'}]\nsequence: [{delay: 1}]")
    home.finish_starting()
    journal = home.runtime.journal
    commit = journal.commit

    def die():
        if journal.dirty:
            if commit_lands:
                commit()
            home.kill()
            raise SystemExit

    journal.commit = die
    with pytest.raises(SystemExit):
        home.wait(6 * MINUTE)
    home.restart()
    home.restart()
    home.wait(5)
    assert len(home.runtime.journal.finished_between(0, home.wall())) == 1


def test_of_the_times_missed_in_an_outage_only_the_newest_is_caught_up_and_is_not_late(home):
    start(home, flow(cron("0 * * * *", catch_up="3h")))
    home.restart(5 * HOUR + 40 * MINUTE)
    assert home.sent("out") == ["04 17:00"]


def test_each_flow_chooses_whether_a_missed_time_still_runs(home, caplog):
    home.flow(
        "heating", flow(cron("0 13 * * *", catch_up="8h"), say="heat {{ trigger.caught_up }}")
    )
    home.flow("never", flow(cron("55 13 * * *", catch_up=0), say="never"))
    home.flow("default", flow(cron("55 13 * * *"), say="within late_after"))
    start(home, flow(cron("0 13 * * *"), say="feed"))
    home.restart(2 * HOUR)
    assert sorted(home.sent("out")) == ["heat True", "within late_after"]
    assert "'0 13 * * *' missed 2027-01-04 13:00" in caplog.text


def test_a_new_flow_does_not_catch_up_what_came_before_it(home):
    start(home, flow(cron("59 11 * * *", catch_up="1h")))
    home.restart()
    assert home.sent("out") == []


def test_two_in_the_morning_runs_at_three_when_the_clocks_go_forward(home):
    home.zone = ROME
    start(home, flow(cron("0 2 * * *")), datetime(2027, 3, 28, 1, tzinfo=ROME))
    home.wait(3 * HOUR)
    assert home.sent("out") == ["28 03:00"]


def test_the_repeated_hour_repeats_no_daily_job_and_pauses_no_interval(home):
    home.zone = ROME
    home.flow("often", flow(cron("*/30 * * * *"), say="tick"))
    start(home, flow(cron("0 2 * * *")), datetime(2027, 10, 31, 1, 40, tzinfo=ROME))
    for _ in range(9):
        home.wait(19 * MINUTE)
        home.restart(MINUTE)
    assert sorted(home.sent("out")) == ["31 02:00", *["tick"] * 6]


def test_a_clock_that_is_set_back_repeats_nothing(home):
    start(home, flow(cron("*/10 * * * *")))
    home.wait(35 * MINUTE)
    home.clock_error_s -= 30 * MINUTE
    home.wait(10 * MINUTE)
    home.restart()
    home.wait(30 * MINUTE)
    assert home.sent("out") == ["04 12:10", "04 12:20", "04 12:30", "04 12:40"]


def test_a_clock_that_was_a_year_ahead_for_a_while_silences_nothing(home):
    start(home, flow(cron("30 * * * *")))
    home.clock_error_s += 367 * DAY
    home.wait(40 * MINUTE)
    home.clock_error_s = 0
    home.wait(HOUR)
    assert home.sent("out") == ["06 12:30", "04 13:30"]


def test_after_a_blackout_the_schedule_waits_for_the_clock_and_then_keeps_true_time(home):
    start(home, flow(cron("1 12 * * *"), cron("30 18 * * *")))
    home.kill()
    home.wait(6 * HOUR)
    home.clock_error_s, home.clock_is_synchronised = -6 * HOUR, False
    home.start(rebooted=True)
    home.wait(90)
    home.clock_error_s, home.clock_is_synchronised = 0, True
    home.wait(HOUR)
    assert home.sent("out") == ["04 18:30"]


def test_a_feed_by_a_clock_that_never_synchronises_asks_first(home):
    start(home, flow(cron("10 12 * * *")))
    home.clock_is_synchronised = False
    home.restart(rebooted=True)
    home.wait(15 * MINUTE)
    [run] = home.runtime.journal.active()
    assert (home.cause(run), home.sent("out")) == ("late", [])


def test_a_new_time_zone_moves_the_schedule_and_serves_no_meal_twice(home):
    home.zone = ROME
    start(home, flow(cron("10 13 * * *")))
    home.wait(20 * MINUTE)
    home.zone = UTC
    home.wait(2 * HOUR)
    assert home.sent("out") == ["04 13:10"]
    assert home.retained("flows/test/state")["next_run_at"].startswith("2027-01-05T13:10")


def test_a_restored_journal_catches_nothing_up(home, tmp_path):
    start(home, flow(cron("5 * * * *", catch_up="1h")))
    home.kill()
    shutil.copy(home.journal_path, tmp_path / "backup")
    home.start()
    home.wait(10 * MINUTE)
    home.kill()
    shutil.copy(tmp_path / "backup", home.journal_path)
    home.start(restored=True)
    home.restart()
    home.wait(HOUR)
    assert home.sent("out") == ["04 12:05", "04 13:05"]


def test_a_refused_meal_is_an_event_and_is_not_tried_again_after_a_restart(home):
    start(home, "triggers: [{trigger: cron, cron: '5 12 * * *'}]\nsequence: [{delay: 6m}]")
    home.dispatch("test")
    home.wait(7 * MINUTE)
    home.restart()
    assert [event["code"] for event in events(home, "dropped")] == ["already_running"]
    assert home.runtime.journal.active() == []


def test_a_key_makes_one_run_of_a_meal_that_two_triggers_ask_for(home):
    key = "idempotency_key: 'lunch-{{ now().date() }}'"
    start(home, flow(mqtt("button"), cron("5 12 * * *"), say="{{ trigger.idx }}", more=key))
    home.publish("button", "")
    home.wait(10 * MINUTE)
    assert home.sent("out") == ["0"]
    assert [event["code"] for event in events(home, "dropped")] == ["duplicate"]


# Edits


def test_an_edit_keeps_what_an_unchanged_trigger_knows(home):
    start(home, flow(cron("5 12 * * *")))
    home.wait(6 * MINUTE)
    edit(home, flow(mqtt("button"), cron("5 12 * * *", id="lunch", catch_up="2h")))
    home.restart()
    assert home.sent("out") == ["04 12:05"]
    home.kill()
    home.flow("test", flow(cron("5 12 * * *", id="meal", catch_up="2h"), say="{{ trigger.id }}"))
    home.restart(DAY + HOUR)
    assert home.sent("out") == ["04 12:05", "meal"]


def test_triggers_that_are_switched_off_or_removed_are_forgotten(home):
    triggers = cron("5 12 * * *", catch_up="1h"), mqtt("button")
    start(home, flow(*triggers))
    edit(home, flow(*triggers, more="initial_state: false"))
    home.publish("button", "")
    home.wait(10 * MINUTE)
    assert (memos(home), home.retained("flows/test/state")["next_run_at"]) == ([], None)
    edit(home, flow(*triggers))
    assert (len(memos(home)), home.sent("out")) == (1, [])
    home.kill()
    (home.flows / "test.yaml").unlink()
    home.start()
    assert memos(home) == []


def test_a_trigger_that_cannot_work_says_so_and_leaves_the_others_working(home, caplog):
    start(home, flow({"trigger": "sun", "event": "sunset"}, mqtt("button"), say="pressed"))
    home.publish("button", "")
    assert "Trigger 0 cannot fire: A 'sun' trigger needs Home Assistant" in caplog.text
    assert home.sent("out") == ["pressed"]


# Messages


def test_a_message_gives_home_assistants_trigger_data(home):
    start(home, flow(mqtt("zigbee/+/action", id="remote"), say="{{ trigger }}"))
    home.publish("zigbee/hall/action", '{"clicks": 2}')
    home.publish("zigbee/hall/battery", "80")
    assert [json.loads(sent) for sent in home.sent("out")] == [
        {
            "platform": "mqtt",
            "id": "remote",
            "idx": "0",
            "alias": None,
            "qos": 0,
            "topic": "zigbee/hall/action",
            "description": "mqtt topic zigbee/hall/action",
            "payload": '{"clicks": 2}',
            "payload_json": {"clicks": 2},
        }
    ]


def test_a_retained_message_feeds_nobody_at_start_up_or_after_an_edit(home):
    home.publish("feeder/button", "press", retain=True)
    start(home, flow(mqtt("feeder/#"), say="feed"))
    home.restart()
    edit(home, flow(mqtt("feeder/+"), say="feed"))
    assert home.sent("out") == []
    home.publish("feeder/button", "press", retain=True)
    assert home.sent("out") == ["feed"]


@pytest.mark.parametrize(
    ("keys", "wanted", "others"),
    [
        ({"payload": "double"}, b"double", [b"single", b"Double", b"", b"\xff"]),
        ({"payload": "double"}, b"\xef\xbb\xbfdouble", []),
        ({"payload": 1}, b"1", [b"1.0", b"true"]),
        ({"payload": "caffè", "encoding": "latin-1"}, b"caff\xe8", ["caffè".encode()]),
        ({"encoding": ""}, b"\xff\xd8\x00", [b"x" * 300_000]),
        ({}, b"[" * 150 + b"]" * 150, [b"\xff"]),
        ({}, b'{"a": "\\ud800", "b": NaN}', []),
        (
            {"payload": "on", "value_template": "{{ value_json.state | lower }}"},
            b'{"state": "ON"}',
            [b'{"state": "OFF"}', b"{}", b"on", b"[1]"],
        ),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_only_the_wanted_payload_fires(home, keys, wanted, others):
    start(home, flow(mqtt("button", **keys), say="pressed"))
    for payload in [*others, wanted]:
        assert home.sent("out") == []
        home.loop.call_soon(home.network.publish, "button", payload)
        home.wait()
    assert home.sent("out") == ["pressed"]


def test_variables_reach_the_trigger_and_the_run_and_a_payload_stays_text(home):
    trigger = mqtt("{{ topic }}", variables={"said": "{{ room }}: {{ trigger.payload }}"})
    off = mqtt("hall/button", enabled="{{ room == 'attic' }}")
    more = "trigger_variables: {room: hall, topic: '{{ room }}/button'}"
    start(home, flow(trigger, off, say="{{ said }}", more=more))
    home.publish("hall/button", "{{ 6 * 7 }}")
    assert home.sent("out") == ["hall: {{ 6 * 7 }}"]
    assert events(home, "dropped") == []


def test_a_chatty_sensor_whose_condition_is_false_writes_and_says_nothing(home):
    more = "conditions: '{{ trigger.payload_json > 30 }}'"
    start(home, flow(mqtt("temperature"), say="hot", more=more))
    commits = count_commits(home)
    for degrees in range(20, 31):
        home.publish("temperature", degrees)
    assert (commits, events(home, "dropped")) == ([], [])
    home.publish("temperature", 31)
    assert home.sent("out") == ["hot"]


def test_a_flood_is_bounded_and_every_dropped_start_is_counted(home, monkeypatch):
    monkeypatch.setattr(triggers_starts, "MAX_WAITING", 50)
    start(home, "triggers: [{trigger: mqtt, topic: b}]\nmode: parallel\nsequence: [{delay: 1h}]")
    for _ in range(500):
        home.loop.call_soon(home.network.publish, "b", b"")
    home.wait(11)
    *singly, summary = events(home, "dropped")
    assert [event["code"] for event in singly] == ["overloaded"] * 10
    assert summary["message"].startswith("480 more starts were dropped")
    assert len(home.runtime.journal.active()) == 10


# With a Home Assistant that takes a minute to answer


class SlowHome:
    def __init__(self, runtime, _):
        runtime.around.remote = self
        runtime.set_link("home_assistant", True)

    async def render_template(self, template, variables):
        await asyncio.sleep(MINUTE)
        return ["on"]

    async def test_condition(self, condition, variables):
        await asyncio.sleep(MINUTE)
        return True


def test_a_meal_whose_condition_is_still_being_asked_is_not_lost_in_a_crash(home):
    home.plugs.append(SlowHome)
    more = "conditions: \"{{ is_state('cat.home', 'on') }}\""
    start(home, flow(cron("1 12 * * *"), more=more))
    home.wait(70)
    # This moves the next time, which changes the memo again.
    home.zone = ROME
    for listener in home.runtime.time.listeners:
        home.loop.call_soon(listener)
    home.wait(10)
    home.zone = UTC
    home.restart()
    home.wait(2 * MINUTE)
    assert home.sent("out") == ["04 12:01"]


def test_home_assistant_renders_a_triggers_templates_where_they_need_it(home):
    home.plugs.append(SlowHome)
    state = "{{ states('switch.armed') }}"
    triggers = [mqtt("door", payload=wanted, value_template=state) for wanted in ("off", "on")]
    triggers[1]["variables"] = {"armed": state}
    start(home, flow(*triggers, say="{{ trigger.idx }} {{ armed }}", more="mode: parallel"))
    home.publish("door", "")
    home.wait(3 * MINUTE)
    assert home.sent("out") == ["1 on"]


# Waits

WAIT = """
    sequence:
      - wait_for_trigger:
          - {trigger: cron, cron: "0 13 * * *"}
          - {trigger: mqtt, topic: "door/{{ which }}", payload: open}
      - write: {topic: out, payload: "{{ wait.trigger.platform }} {{ wait.trigger.idx }}"}
"""


def test_a_wait_hears_a_message_after_a_restart(home):
    home.publish("door/back", "open", retain=True)
    run = home.run_flow(WAIT, which="back")
    home.restart()
    assert home.status(run) == "waiting"
    home.publish("door/back", "open")
    home.wait(2 * HOUR)
    assert home.sent("out") == ["mqtt 1"]


def test_a_wait_for_a_time_spans_a_restart(home):
    home.run_flow(WAIT, which="back")
    home.restart(59 * MINUTE)
    assert home.sent("out") == []
    home.wait(MINUTE)
    assert home.sent("out") == ["cron 0"]


def test_a_wait_whose_time_passed_in_an_outage_ends_and_is_late(home):
    run = home.run_flow(WAIT, which="back")
    home.restart(3 * HOUR)
    assert (home.cause(run), home.sent("out")) == ("late", [])


def test_a_message_starts_a_flow_on_the_real_engine(engine):
    engine.write_flow("test", flow(mqtt("hall/+"), say="{{ trigger.payload }}"))
    client = engine.broker.client("out")
    client.publish("hall/button", "stale", retain=True)
    engine.start()
    client.publish("hall/button", "live")
    client.wait_for("out")
    client.catch_up()
    assert [message.text for message in client.on("out")] == ["live"]
