"""Models and agents against a real Home Assistant Core."""

import json
import shutil
from pathlib import Path

import pytest

from rig import home_assistant
from rig.engine import Engine
from rig.models import Reply, calls, says
from rig.waiting import wait_until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]

ROOT = Path(__file__).parents[2]
SCALE = """
from pydantic import BaseModel
from ripresa import action

class Pet(BaseModel):
    cat: str

@action
def weigh(pet: Pet):
    return {pet.cat: 4.2}
"""


@pytest.fixture
def engine_in(tmp_path):
    engines = []

    def engine_in(house):
        engines.append(Engine(tmp_path, house.broker))
        engines[-1].environment |= house.environment
        return engines[-1]

    yield engine_in
    for engine in engines:
        engine.kill()
        print(engine.log)


def approve(engine, run_id):
    question = engine.wait_for_run(run_id, "waiting", waiting_for="approval")["waiting_for"]
    engine.command("approve", approval_id=question["approval_id"])
    return question["message"]


def test_the_evening_example_changes_only_what_it_may(house, make_device, model, engine_in):
    kitchen, porch, bedroom = (make_device("light") for _ in range(3))
    door = make_device("lock")
    house.call("lock.unlock", door.entity_id)
    house.wait_for_state(door.entity_id, "unlocked")
    for light in (kitchen, bedroom):
        house.call("light.turn_on", light.entity_id)
        house.wait_for_state(light.entity_id, "on")
    house.set_state("light.living_room", "off", access_token="camera-key", room="lounge")
    flow = (ROOT / "flows/evening_agent.yaml").read_text()
    for name, device in {"light.kitchen": kitchen, "light.porch": porch}.items():
        flow = flow.replace(name, device.entity_id)
    engine = engine_in(house)
    engine.write_flow("evening", flow.replace("lock.front_door", door.entity_id))
    engine.environment["RIPRESA_MODEL_URL"] = model.url
    model.will(
        calls(("read_states", {})),
        calls(
            ("light_turn_off", {"entity_id": kitchen.entity_id}),
            ("light_turn_off", {"entity_id": bedroom.entity_id}),
            ("light_turn_off", {"entity_id": kitchen.entity_id, "area_id": "upstairs"}),
            ("light_turn_on", {"entity_id": porch.entity_id, "brightness_pct": 20}),
            ("lock_unlock", {"entity_id": door.entity_id}),
            ("lock_lock", {"entity_id": door.entity_id}),
        ),
        says("I also watered the plants."),
    )
    seen = house.listen("call_service")
    run_id = engine.start().dispatch("evening")

    assert len(approve(engine, run_id).splitlines()) == 1 + 3
    engine.wait_for_run(run_id, "completed")

    states = model.requests[1]["messages"][-1]["content"]
    assert f"{kitchen.entity_id}: on" in states and "room=lounge" in states
    assert bedroom.entity_id not in states and "camera-key" not in states
    house.wait_for_state(kitchen.entity_id, "off")
    assert (house.state(bedroom.entity_id), house.state(door.entity_id)) == ("on", "locked")

    def data_of(service):
        return [
            event["data"]["service_data"] for event in seen if event["data"]["service"] == service
        ]

    assert data_of("turn_on")[0]["brightness_pct"] == 20
    [report] = wait_until(lambda: [d for d in data_of("create") if "notification_id" not in d])
    assert report["message"].splitlines() == [
        f'light_turn_off entity_id="{kitchen.entity_id}": sent',
        f'light_turn_on entity_id="{porch.entity_id}" brightness_pct=20: sent',
        f'lock_lock entity_id="{door.entity_id}": confirmed',
    ]


def test_promise_9_a_model_that_dies_leaves_on_only_what_it_may_not_switch_off(
    house, make_device, model, engine_in
):
    pump, freezer = (make_device("switch").entity_id for _ in range(2))
    engine = engine_in(house)
    engine.environment["RIPRESA_MODEL_URL"] = model.url
    steps = f"""
        sequence:
          - agent:
              goal: Water the garden.
              approve: false
              tools:
                - {{action: switch.turn_off, entities: [{pump}]}}
                - {{action: switch.turn_on, entities: [{pump}, {freezer}], confirm: true}}
    """
    engine.write_flow("garden", steps)
    both = (("switch_turn_on", {"entity_id": entity_id}) for entity_id in (pump, freezer))
    model.will(calls(*both), Reply({"error": "no such model"}, 404))
    run = engine.wait_for_run(engine.start().dispatch("garden"), "failed")
    assert run["error"]["code"] == "model_error"
    assert '"status": "confirmed"' in model.requests[1]["messages"][-2]["content"]
    house.wait_for_state(pump, "off")
    assert house.state(freezer) == "on"


def test_tools_that_only_read_need_no_approval(house, model, engine_in):
    engine = engine_in(house)
    engine.environment["RIPRESA_MODEL_URL"] = model.url
    (engine.flows / "actions").mkdir()
    (engine.flows / "actions/scale.py").write_text(SCALE)
    tools = """
        sequence:
          - agent:
              goal: Is the cat well?
              tools:
                - {action: rig.echo, effect: read, fields: {text: {selector: {text: }}}}
                - {call: weigh, effect: read, fields: {cat: {selector: {text: }}}}
    """
    engine.write_flow("vet", tools)
    model.will(calls(("rig_echo", {"text": "{{ 6 * 7 }}"}), ("weigh", {"cat": "Mia"})), says("Yes"))
    engine.wait_for_run(engine.start().dispatch("vet"), "completed")
    echoed, weighed = (json.loads(m["content"]) for m in model.requests[1]["messages"][-2:])
    assert (echoed["result"], echoed["error"]) == ({"text": "{{ 6 * 7 }}"}, None)
    assert (weighed["error"], weighed["result"]) == (None, {"Mia": 4.2})


def test_ai_task_answers_generate_and_plans_for_an_agent(
    make_house, engine_in, tmp_path, monkeypatch
):
    # With the component in place from the start, Core boots only once.
    config = shutil.copytree(home_assistant._onboarded_config(), tmp_path / "config")
    monkeypatch.setattr(home_assistant, "_onboarded_config", lambda: config)
    component = config / "custom_components/scripted_ai"
    shutil.copytree(ROOT / "tests/rig/scripted_ai", component)
    lamp_on = {"name": "input_boolean_turn_on", "arguments": {"entity_id": "input_boolean.lamp"}}
    answers = [
        {"mood": "unheard of"},
        {"mood": "dark", "lamps": 1, "rooms": ["hall"]},
        json.dumps({"tool_calls": [lamp_on]}),
        "Planned.",
    ]
    (component / "answers.json").write_text(json.dumps(answers))
    house = make_house("\nscripted_ai:\n")
    engine = engine_in(house)
    steps = """
        sequence:
          - generate:
              model: ai_task.scripted
              prompt: How is the evening?
              structure:
                mood: {required: true, selector: {select: {options: [dark, bright]}}}
                lamps: {description: How many are needed, selector: {number: {min: 0}}}
                rooms: {selector: {text: {multiple: true}}}
            response_variable: evening
          - agent:
              model: ai_task.scripted
              goal: It is {{ evening.data.mood }}.
              tools: [{action: input_boolean.turn_on, entities: input_boolean.lamp}]
          - {stop: "", response_variable: evening}
    """
    engine.write_flow("evening", steps)
    run_id = engine.start().dispatch("evening")
    assert "input_boolean.lamp" in approve(engine, run_id)
    assert engine.wait_for_run(run_id, "completed")["result"]["data"] == answers[1]
    house.wait_for_state("input_boolean.lamp", "on")
