"""Conditions that are judged from the mirror, against a real Core."""

from pathlib import Path

import pytest

from rig.ports import free_port
from rig.supervisor import Supervisor
from rig.waiting import wait_until
from ripresa.connections.home_assistant_socket import SETTLE_S
from ripresa.language.values import Condition, Context

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]

STATES = {"sensor.door": "open", "sensor.gate": "unavailable", "sensor.count": "1"}


def state(entity_id, wanted, **more):
    return {"condition": "state", "entity_id": entity_id, "state": wanted, **more}


@pytest.fixture
def asked(house, ripresa):
    """Counts what the engine sends to Core, by type."""
    with Supervisor(free_port(), house) as proxy:
        ripresa.environment |= {
            "RIPRESA_HOME_ASSISTANT": f"{proxy.url}/core",
            "RIPRESA_HOME_ASSISTANT_TOKEN": proxy.token,
        }
        yield proxy.relayed
        # The proxy would wait for its connection to end.
        ripresa.kill()


async def test_plain_state_conditions_hold_as_in_core(house, home, clock):
    # Just after a start, a condition would wait for the gate to come back.
    clock.ahead_s = SETTLE_S
    for entity_id, value in STATES.items():
        house.set_state(entity_id, value)
    both = ["sensor.door", "sensor.gate"]
    leaves = [
        state("sensor.door", "open", alias="Open"),
        state("sensor.door", "Open"),
        state("sensor.gate", ["closed", "unavailable"]),
        state("sensor.count", "1.0"),
        state(both, "open"),
        state(both, "open", match="any"),
        "{{ trigger.id == 'dusk' }}",
    ]
    pairs = [[first, second] for first in leaves for second in leaves]
    variables, context = {"trigger": {"id": "dusk"}}, Context(0)
    for written in leaves + [{kind: pair} for kind in ("and", "or", "not") for pair in pairs]:
        condition = Condition(written)
        in_core = await home.remote.test_condition(
            *condition.for_home_assistant(variables, context)
        )
        assert condition.given(STATES.get).render(variables, context) is in_core, written


@pytest.mark.parametrize(
    "written",
    [
        state("sensor.unknown", "open"),
        state("sensor.count", 1),
        state("sensor.door", "input_text.note"),
        state("sensor.door", "open", attribute="position"),
        state("sensor.door", "open", enabled=False),
        state("sensor.door", "open", **{"for": 5}),
        [state("sensor.door", "open"), {"condition": "sun", "after": "sunset"}],
        [state("sensor.door", "open"), "{{ is_state('sensor.door', 'open') }}"],
    ],
)
def test_any_other_condition_is_left_to_core_whole(written):
    condition = Condition(written)
    assert condition.given(STATES.get) is condition


def gated_by(ripresa, asked, motion, gate):
    """Starts the engine with a flow that calls `rig.record` at each motion while `gate` is on."""
    ripresa.write_flow(
        "light",
        f"""
        mode: parallel
        triggers: [{{trigger: state, entity_id: {motion.entity_id}, to: "on"}}]
        conditions: [{{condition: state, entity_id: {gate}, state: "on"}}]
        actions: [action: rig.record]
        """,
    )
    ripresa.start()
    wait_until(lambda: asked["validate_config"], "the trigger")


def test_a_trigger_judges_a_devices_state_without_asking_and_a_command_asks(
    house, ripresa, make_device, asked
):
    motion, door = make_device("binary_sensor"), make_device("binary_sensor")
    calls = house.listen("call_service")
    gated_by(ripresa, asked, motion, door.entity_id)
    wait_until(lambda: asked["subscribe_entities"] == 2, "the door to be followed")
    # Its answer comes after the door's state.
    assert ripresa.command("dispatch", flow="light")["error"]["code"] == "not_allowed"

    for number in range(1, 6):
        door.report("ON")
        house.wait_for_state(door.entity_id, "on")
        motion.report("ON")
        wait_until(lambda number=number: len(calls) == number, "the call")
        for device in (motion, door):
            device.report("OFF")
            house.wait_for_state(device.entity_id, "off")
    motion.report("ON")
    house.wait_for_state(motion.entity_id, "on")

    assert ripresa.command("dispatch", flow="light")["error"]["code"] == "not_allowed"
    assert (asked["call_service"], asked["test_condition"]) == (5, 2)


def test_a_group_is_asked_about_since_it_changes_after_its_member(
    house, ripresa, make_device, asked
):
    member = make_device("binary_sensor")
    house.call("group.set", object_id="doors", entities=[member.entity_id])
    gated_by(ripresa, asked, member, "group.doors")

    member.report("ON")

    wait_until(lambda: asked["call_service"], "the call")
    assert asked["test_condition"] == 1
    house.call("group.remove", object_id="doors")


def test_many_flows_share_one_subscription_and_one_list_of_the_registry(
    house, ripresa, make_device, asked
):
    entry = make_device("binary_sensor").registry_entry
    device = f"domain: binary_sensor, device_id: '{entry['device_id']}', type: turned_on"
    for number in range(10):
        for name, trigger in {
            "state": f"trigger: state, entity_id: sensor.number_{number}",
            "device": f"trigger: device, {device}, entity_id: '{entry['id']}'",
        }.items():
            ripresa.write_flow(
                f"{name}_{number}", f"triggers: [{{{trigger}}}]\nactions: [delay: 1]"
            )
    ripresa.start()
    wait_until(lambda: asked["validate_config"] == 20, "the triggers")

    assert asked["config/entity_registry/list"] == 1
    # The device's entity is known only from that list.
    assert asked["subscribe_entities"] == 2
    assert "aiohttp" not in Path(f"/proc/{ripresa.process.pid}/maps").read_text()
