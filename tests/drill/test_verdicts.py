import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from ripresa.cli.drill import command
from ripresa.drill import drilling
from ripresa.drill.rehearsal import When
from ripresa.engine import debts
from ripresa.journal.journal import Journal
from ripresa.language.names import is_flow_file

FLOWS = Path(__file__).parents[2] / "flows"
FEED = """
sequence:
  - id: feed
    write: {topic: home/feeder/set, payload: {feed: 1}}
"""


def said(report, key):
    return {line for recovery in report["recoveries"] for line in recovery[key]}


def holds(report):
    return [hold for recovery in report["recoveries"] for hold in recovery["holds"]]


@pytest.mark.full
@pytest.mark.parametrize("name", sorted(filter(is_flow_file, (f.name for f in FLOWS.iterdir()))))
def test_every_example_flow_passes(name):
    report = drilling.drill(FLOWS / name)

    assert (report["missing"], said(report, "problems")) == ([], set())
    assert report["verdict"] == "passed"
    assert report["recoveries"]


def test_a_one_shot_write_that_is_resent_in_doubt_fails(save):
    flow = save("feed.yaml", FEED + "    on_doubt: resend\n")

    result = CliRunner().invoke(command, [str(flow)])

    assert result.exit_code == 1
    assert "feed, during the call: Repeated: home/feeder/set: command (2 times" in result.output
    assert "end, after the commit: Repeated" not in result.output


def test_the_same_write_passes_if_it_asks_and_the_report_says_how_to_avoid_that(save):
    result = CliRunner().invoke(command, [str(save("feed.yaml", FEED)), "--json"])

    report = json.loads(result.output)
    assert result.exit_code == 0
    in_doubt = [hold for hold in holds(report) if hold["cause"] == "in_doubt"]
    assert {hold["answer"] for hold in in_doubt} == {"landed", "resend"}
    assert all("witness" in hold["advice"] for hold in in_doubt)
    assert all(one["final_state"] == report["undisturbed"] for one in report["recoveries"])


@pytest.mark.full
def test_each_moment_is_crashed_at_with_both_outages_and_a_second_crash(drill):
    report = drill("sequence: [{approval: Feed}, {write: {device: ripresa/shed, do: feed}}]")

    recoveries = report["recoveries"]
    assert {one["moment"] for one in recoveries} == set(When)
    waiting = [one for one in recoveries if one["moment"] == When.WAITING][:4]
    assert [(one["outage_s"], bool(one["second_crash"])) for one in waiting] == [
        (2, False),
        (2, True),
        (660, False),
        (660, True),
    ]
    assert (waiting[0]["lease_owner"], waiting[1]["lease_owner"]) == (2, 3)
    assert len(waiting[0]["pending_approvals"]) == 1
    assert all(len(one["idempotency_keys"]["runs"]) == 1 for one in recoveries)


def test_a_write_that_the_flow_lets_go_in_doubt_is_reported_and_passes(drill):
    report = drill(FEED + "    on_doubt: skip\n")

    assert report["verdict"] == "passed"
    assert said(report, "lost_outputs") == {"home/feeder/set: command (0 of 1)"}
    assert said(report, "notes") == {"As the flow says, a step was passed over as in doubt."}


@pytest.mark.full
def test_a_budget_with_no_room_for_a_repeated_question_fails(drill):
    report = drill("{budget: {max_cost_units: 1}, sequence: [{generate: {prompt: Hello}}]}")

    assert said(report, "problems") == {"It ended failed (budget_exceeded), not completed."}


@pytest.mark.full
def test_a_toggle_that_is_declared_harmless_is_counted_at_the_device(drill):
    report = drill("sequence: [{write: {device: tasmota/pump, do: toggle, effect: set}}]")
    blind = drill("sequence: [{action: light.toggle, entity_id: light.hall, effect: set}]")

    assert report["undisturbed"]["actions"] == {"pump: on": 1}
    assert any("Repeated: light.toggle" in line for line in said(blind, "problems"))


VALVE = """
sequence:
  - write: {topic: valve/set, payload: "ON", effect: set}
    late: run
  - write: {topic: doser/set, payload: dose}
    late: cancel
  - write: {topic: valve/set, payload: "OFF", effect: set}
"""


@pytest.mark.full
def test_a_valve_that_the_engine_would_leave_open_fails_whatever_the_excuse(drill, monkeypatch):
    assert drill(VALVE)["verdict"] == "passed"
    monkeypatch.setattr(debts, "incur", lambda *_: None)

    report = drill(VALVE)

    assert "valve/set is left on. Switch it off in 'finally'." in said(report, "problems")
    assert any("valve/set stays on: add 'finally'" in hold["advice"] for hold in holds(report))


@pytest.mark.full
def test_an_engine_that_forgot_its_keys_would_fail(drill, monkeypatch):
    monkeypatch.setattr(Journal, "key_owner", lambda *_: None)

    assert "One idempotency key started two runs." in said(drill(FEED), "problems")


@pytest.mark.full
def test_a_home_assistant_flow_with_waits_passes_with_no_scenario(drill):
    report = drill("""
        triggers: [{trigger: cron, cron: "* * * * *"}]
        sequence:
          - {action: switch.turn_on, target: {entity_id: switch.pump}}
          - wait_for_trigger: [{trigger: state, entity_id: binary_sensor.full, to: "on", for: 30}]
          - {action: switch.turn_off, target: {entity_id: switch.pump}}
          - wait_for_trigger: [{trigger: event, event_type: bell}]
          - wait_for_signal: go
          - {action: notify.anna, data: {message: "Full at {{ now() }}"}}
    """)

    assert said(report, "problems") == set()
    assert report["verdict"] == "passed"
    assert report["undisturbed"]["actions"] == {"notify.anna: call": 1}


def test_secrets_stay_out_of_the_report(save, undisturbed):
    save("secrets.yaml", "code: hunter2hunter2")

    report = undisturbed("sequence: [{write: {topic: alarm, payload: !secret code, effect: set}}]")

    assert report["undisturbed"]["outputs"] == {"alarm": "**secret**"}


@pytest.mark.parametrize(
    ("flow", "scenario", "flags", "message"),
    [
        ("sequence: [{dealy: 1}]", "", [], "test.yaml:1:"),
        (FEED, "input: {}\nstatse: {}", [], "test.yaml:2: unknown key 'statse'. Did you mean"),
        (FEED, "", ["--input", "[1]"], "a JSON object"),
        (FEED, "", ["--input", "{portions: 2}"], "not JSON"),
        (FEED, "", ["--scenario", "nowhere.yaml"], "nowhere.yaml:1: cannot be read"),
        ("{fields: {n: {required: true}}, sequence: [{delay: 1}]}", "", [], "Give it with --input"),
    ],
)
def test_what_cannot_be_drilled_exits_with_2_and_says_why(save, flow, scenario, flags, message):
    save("drills/test.yaml", scenario)

    result = CliRunner().invoke(command, [str(save("test.yaml", flow)), *flags])

    assert result.exit_code == 2
    assert message in result.output
