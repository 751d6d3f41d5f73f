"""What discovery publishes, in virtual time. test_entities.py shows what Core makes of it."""

import json
import re
from pathlib import Path

import pytest

import ripresa
from ripresa.drill.devices.generic import Relay
from ripresa.interfaces.discovery.attach import attach
from ripresa.interfaces.discovery.entities import EVENT_TYPES

WAIT = "sequence: [delay: 60]"
TWICE = "mode: parallel\nsequence: [approval: First?, approval: Second?]"


@pytest.fixture(autouse=True)
def discovery(home):
    home.plugs.append(attach)


def devices(home):
    retained = home.network.retained.items()
    configs = (json.loads(payload) for topic, payload in retained if topic.endswith("/config"))
    return sorted(config["device"]["name"] for config in configs)


def announcements(home):
    return [message for message in home.network.log if message.topic.endswith("/config")]


def test_a_device_comes_and_goes_with_its_flow(home):
    home.flow("feed", WAIT)
    home.start()
    home.flow("water", "alias: Garden\n" + WAIT)
    assert devices(home) == ["Garden", "Ripresa", "feed"]
    (home.flows / "water.yaml").unlink()
    home.wait(5)
    assert devices(home) == ["Ripresa", "feed"]
    home.kill()
    (home.flows / "feed.yaml").unlink()
    home.restart()
    assert devices(home) == ["Ripresa"]


def test_a_flow_removed_while_the_broker_is_down_goes_when_it_is_back(home):
    home.flow("feed", WAIT)
    home.start()
    home.network.go_down()
    (home.flows / "feed.yaml").unlink()
    home.wait(5)
    home.restart()
    home.loop.call_soon(home.network.come_up)
    home.wait()
    assert devices(home) == ["Ripresa"]


def test_a_typo_in_a_flow_keeps_its_entities_and_is_a_problem(home):
    home.flow("feed", WAIT)
    home.start()
    home.write_flow("feed", "sequence: [dealy: 60]")
    home.wait(5)
    assert devices(home) == ["Ripresa", "feed"]
    assert "dealy" in home.retained("overview")["problems"][0]


@pytest.mark.full
def test_five_hundred_flows_cost_one_message_each_and_their_runs_none(home):
    for number in range(500):
        home.write_flow(f"flow {number}", WAIT)
    home.start()
    home.wait(5)
    assert len(announcements(home)) == len(devices(home)) == 501
    home.dispatch("flow 7")
    home.flow("flow 8", "alias: Eight\n" + WAIT)
    home.wait(1)
    assert len(announcements(home)) == 502
    home.publish("homeassistant/status", "online")
    home.wait(5)
    assert len(announcements(home)) == 1003


def test_the_buttons_answer_nothing_just_after_an_answer(home):
    run = home.run_flow(TWICE)
    home.dispatch("test")
    for topic in ("offer", "flows/test/offer"):
        assert home.retained(topic)["run_id"] == run
    first = home.retained("offer")["approval_id"]
    assert home.command("approve", approval_id=first)["ok"]
    home.wait(1.5)
    assert home.retained("offer") is home.retained("flows/test/offer") is None
    home.wait(1)
    assert home.retained("offer")["approval_id"] > first
    assert home.command("approve", approval_id=first)["error"]["code"] == "already_answered"


def test_an_offer_outlasts_a_restart_and_not_its_question(home):
    home.run_flow(TWICE)
    offer = home.retained("offer")
    home.restart()
    home.wait(3)
    assert home.retained("flows/test/offer") == offer
    home.restart(2 * 86400)
    assert home.retained("offer") is home.retained("flows/test/offer") is None


def test_an_approval_with_approvers_is_not_offered_to_a_button(home):
    home.run_flow("sequence: [approval: {message: Unlock?, approvers: Anna}]")
    assert home.retained("offer") is None
    home.restart()
    home.wait(3)
    assert home.retained("offer") is None


def test_a_valve_that_may_be_open_is_a_problem_until_it_confirms(home):
    valve = home.add(Relay())
    valve.go_offline()
    home.run_flow("""
        sequence:
          - write:
              topic: home/valve/set
              payload: "OFF"
              effect: set
              safe: true
              confirm: {topic: home/valve/state, until: "{{ value == 'OFF' }}"}
    """)
    home.wait(300)
    home.restart()
    home.wait(1)
    assert home.retained("overview")["problems"] == ["home/valve/set has not been confirmed."]
    valve.come_online()
    home.wait(600)
    assert home.retained("overview") == {"active": 0, "runs": [], "problems": []}


def test_the_event_entity_knows_every_notice():
    sources = (path.read_text() for path in Path(ripresa.__file__).parent.rglob("*.py"))
    raised = {name for source in sources for name in re.findall(r'Notice\(\s*"(\w+)"', source)}
    assert "recovered" in raised
    assert raised <= set(EVENT_TYPES)
