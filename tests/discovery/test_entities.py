"""Ripresa's entities in the real Core. Ripresa gets only the broker, and no websocket."""

import pytest

from rig.beside_core import ours
from rig.waiting import wait_until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]

HOME = {
    *(f"sensor.ripresa_{key}" for key in ("approvals", "attention", "active_runs")),
    *("sensor.ripresa_cost_today", "sensor.ripresa_tokens_today", "binary_sensor.ripresa_problem"),
    *("event.ripresa", "button.ripresa_approve", "button.ripresa_deny"),
}
TWICE = """
budget: {max_transitions: 4}
sequence: [approval: First?, approval: Second?]
"""


def of_flow(slug):
    buttons = {f"button.ripresa_{slug}_{key}" for key in ("start", "cancel", "approve", "deny")}
    return buttons | {f"sensor.ripresa_{slug}_status", f"sensor.ripresa_{slug}_budget"}


def attributes(house, entity_id):
    return (house.entity(entity_id) or {}).get("attributes", {})


def wait_for_offer(house, button, message):
    wait_until(lambda: attributes(house, button).get("message") == message, f"'{message}' on offer")


@pytest.fixture(autouse=True)
def core_has_no_complaints(house):
    known = len(house.log)
    yield
    lines = house.log[known:].splitlines()
    ignored = ("No device components to cleanup", "mqtt_not_setup")
    loud = [line for line in lines if " ERROR " in line or " WARNING " in line]
    about_us = [line for line in loud if "mqtt" in line or "template" in line]
    assert [line for line in about_us if not any(text in line for text in ignored)] == []


def test_a_flow_is_started_watched_and_answered_through_its_entities(house, ripresa):
    ripresa.write_flow("feed", TWICE)
    ripresa.start()
    wait_until(lambda: ours(house) == HOME | of_flow("feed"), "all entities")
    house.wait_for_state("sensor.ripresa_feed_status", "idle")
    house.wait_for_state("binary_sensor.ripresa_problem", "off")
    house.wait_for_state("sensor.ripresa_cost_today", "0")

    house.call("button.press", "button.ripresa_feed_start")
    house.wait_for_state("sensor.ripresa_feed_status", "waiting")
    house.wait_for_state("sensor.ripresa_approvals", "1")
    house.wait_for_state("sensor.ripresa_active_runs", "1")
    assert attributes(house, "sensor.ripresa_approvals")["pending"][0]["message"] == "First?"
    assert attributes(house, "sensor.ripresa_active_runs")["runs"][0]["waiting_for"] == "approval"
    assert attributes(house, "event.ripresa")["event_type"] == "approval_requested"

    wait_for_offer(house, "button.ripresa_feed_approve", "First?")
    house.call("button.press", "button.ripresa_feed_approve")
    house.wait_for_state("sensor.ripresa_feed_budget", "25.0")
    wait_for_offer(house, "button.ripresa_deny", "Second?")
    house.call("button.press", "button.ripresa_deny")
    house.wait_for_state("sensor.ripresa_feed_status", "cancelled")

    house.call("button.press", "button.ripresa_feed_start")
    house.wait_for_state("sensor.ripresa_feed_status", "waiting")
    house.call("button.press", "button.ripresa_feed_cancel")
    house.wait_for_state("sensor.ripresa_feed_status", "cancelled")

    ripresa.write_flow("feed", "sequence: [dealy: 1]")
    house.wait_for_state("sensor.ripresa_feed_status", "error")
    house.wait_for_state("binary_sensor.ripresa_problem", "on")
    (ripresa.flows / "feed.yaml").unlink()
    wait_until(lambda: ours(house) == HOME, "the flow's entities to go")


def test_presses_that_waited_in_the_broker_approve_no_later_question(house, ripresa):
    ripresa.write_flow("feed", TWICE)
    run = ripresa.start().dispatch("feed")
    wait_for_offer(house, "button.ripresa_feed_approve", "First?")
    ripresa.kill()
    house.wait_for_state("button.ripresa_feed_start", "unavailable")
    for _ in range(3):
        house.call("button.press", "button.ripresa_feed_approve")
    press = ripresa.client.wait_for("ripresa/cmd/approve", count=3)
    ripresa.start()
    wait_for_offer(house, "button.ripresa_feed_approve", "Second?")
    ripresa.client.publish(press.topic, press.payload)
    assert ripresa.command("status", run_id=run)["run"]["waiting_for"]["message"] == "Second?"


def test_odd_names_and_long_messages_stay_text(house, ripresa):
    ripresa.write_flow("Caffè {{ 1 }}", "alias: '{{ 2 }}'\nsequence: [approval: '{{ words }}']")
    ripresa.write_flow("猫", "sequence: [delay: 600]")
    ripresa.start()
    wait_until(lambda: ours(house) == HOME | of_flow("caffe_1") | of_flow("mao"), "all entities")
    house.wait_for_state("sensor.ripresa_mao_status", "idle")
    house.call("button.press", "button.ripresa_mao_start")
    house.wait_for_state("sensor.ripresa_mao_status", "waiting")
    ripresa.dispatch("Caffè {{ 1 }}", input={"words": "{{ 3 }}" * 500})
    house.wait_for_state("sensor.ripresa_approvals", "1")
    (listed,) = attributes(house, "sensor.ripresa_approvals")["pending"]
    assert listed["message"] == ("{{ 3 }}" * 20)[:139] + "…"
    assert attributes(house, "button.ripresa_caffe_1_start")["friendly_name"] == "{{ 2 }} Start"


def test_flows_removed_during_either_outage_leave_nothing_behind(house, ripresa):
    for name in ("kept", "first", "second"):
        ripresa.write_flow(name, TWICE)
    ripresa.start()
    wait_until(lambda: of_flow("first") | of_flow("second") <= ours(house), "all entities")
    ripresa.kill()
    (ripresa.flows / "first.yaml").unlink()
    ripresa.start()
    wait_until(lambda: ours(house) == HOME | of_flow("kept") | of_flow("second"), "one to go")

    house.stop()
    configs = house.broker.client("homeassistant/device/+/config")
    (ripresa.flows / "second.yaml").unlink()
    configs.wait_for("#", lambda message: not message.payload)
    # As a broker that forgot them would have it: only the birth message brings them back.
    for message in configs.on("#", lambda one: "ripresa" in one.topic):
        configs.publish(message.topic, retain=True)
    house.start()
    house.wait_for_state("sensor.ripresa_kept_status", "idle")
    wait_until(lambda: ours(house) == HOME | of_flow("kept"), "the other to go")
