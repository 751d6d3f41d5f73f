"""From the YAML of a write to what is sent, and to what that is taken to mean."""

import json

import pytest

from rig.writes import load, order, order_of
from ripresa.language.errors import FlowError, TemplateError


def generic(payload, **variables):
    return order(f"topic: home/x, effect: set, payload: {payload}", **variables)


@pytest.mark.parametrize(
    ("on", "off"),
    [
        ("ON", "OFF"),
        ("open", "close"),
        ("true", "false"),
        ("{state: ON, brightness: 5, duration: 60}", "{state: OFF, transition: 2}"),
        ("{zone: 2, command: open, litres: 9}", "{command: close, zone: 2}"),
        ("{relay: 1, power: 1}", "{relay: 1, power: 0}"),
        ("{valve: on, id: '{{ correlation_id }}'}", "{valve: off, id: '{{ correlation_id }}'}"),
        ("{params: {id: 0, on: true, toggle_after: 9}}", "{params: {id: 0, on: false}}"),
        ("{pump: true}", "{pump: false}"),
        ("{state: ON, fan: 3}", "{state: OFF}"),
        ("{state: '1'}", "{state: '0'}"),
        ("{args: [{node: 5, on: true}]}", "{args: [{node: 5, on: false}]}"),
        ("{state: ON}", """'{"state": "OFF"}'"""),
    ],
)
def test_an_on_and_its_off_write_to_the_same_thing(on, off):
    on, off = generic(on, correlation_id="a-1"), generic(off, correlation_id="b-1")
    assert on.targets == off.targets
    assert (on.switches, on.safe, off.switches, off.safe) == ("on", False, "off", True)


@pytest.mark.parametrize(
    ("off", "other"),
    [
        ("{state: OFF, transition: 2}", "{brightness: 5, transition: 2}"),
        ("{state: OFF, led: blue}", "{led: red}"),
        ("{zone: 1, state: OFF}", "{zone: 2, state: ON}"),
        ("{relay1: OFF}", "{relay2: ON}"),
        ("{zone_id: 1, state: OFF}", "{zone_id: 2, state: ON}"),
        ("{zones: [1], state: OFF}", "{zones: [2], state: ON}"),
        ("{bed: north, state: OFF}", "{bed: south, state: ON}"),
        ("{args: [{nodeId: 5}, false]}", "{args: [{nodeId: 6}, true]}"),
        ("[{relay: 1, state: OFF}]", "[{relay: 2, state: ON}]"),
        ("{cmd: off}", "{cmd: beep}"),
        ("{params: {id: 0, on: false}}", "{params: {id: 1, on: true}}"),
    ],
)
def test_a_write_of_something_else_never_displaces_an_off(off, other):
    assert set(generic(off).targets).isdisjoint(generic(other).targets)


@pytest.mark.parametrize("payload", ["0", "{value: 0}", "{child_lock: false}", "21.5"])
def test_a_setting_is_not_taken_for_an_off(payload):
    assert (generic(payload).switches, generic(payload).safe) == (None, False)


@pytest.mark.parametrize(
    ("write", "on", "off"),
    [
        ("topic: cmnd/pump/POWER2, effect: set, payload: %s", 1, 0),
        ("topic: home/relay/1/set, effect: set, payload: %s", 1, 0),
        ("device: ripresa/shed, set: {mister: %s}", "on", "off"),
    ],
)
def test_a_topic_or_a_profile_can_show_that_a_write_switches(write, on, off):
    on, off = order(write % on), order(write % off)
    assert on.targets == off.targets
    assert (on.switches, off.switches, off.safe) == ("on", "off", True)


@pytest.mark.parametrize("typed", ["07", "1.10", "0x01", "+5", "TRUE"])
def test_a_plain_payload_goes_as_it_was_typed(typed):
    assert generic(typed).request["payload"] == typed


def test_a_write_is_one_shot_unless_it_says_otherwise():
    pulse = order("topic: home/x, payload: OFF")
    assert (pulse.effect_class, pulse.safe) == ("once", False)


@pytest.mark.parametrize("zone", ["#", "+", "a/#", "a\x00b", "a\nb"])
@pytest.mark.parametrize(
    "write",
    [
        "topic: 'home/{{ zone }}'",
        "topic: a, confirm: {topic: 'home/{{ zone }}', until: '{{ true }}'}",
        "topic: a, confirm: {topic: b, availability: 'home/{{ zone }}', until: '{{ true }}'}",
        "topic: a, confirm: {topic: b, query: {topic: 'home/{{ zone }}'}, until: '{{ true }}'}",
        "device: 'zigbee2mqtt/{{ zone }}', set: {state: on}",
    ],
)
def test_input_cannot_put_a_wildcard_into_a_topic(write, zone):
    with pytest.raises(TemplateError, match=r"wildcard|control character|without"):
        order(write, zone=zone)


def test_an_author_may_listen_with_a_wildcard():
    written = order("topic: a, confirm: {topic: [stat/+/x, b/#], until: '{{ true }}'}")
    assert written.request["confirm"]["topics"] == ["stat/+/x", "b/#"]


def test_input_stays_text_on_its_way_through_a_profile():
    text = '{{ 7 * 7 }}", "state": "ON'
    written = order("device: zigbee2mqtt/sign, set: {label: '{{ given }}'}", given=text)
    assert json.loads(written.request["payload"]) == {"label": text}


@pytest.mark.parametrize("word", ["TOGGLE", 2, "", None])
def test_input_cannot_turn_a_set_into_a_toggle(word):
    with pytest.raises(TemplateError, match="'power' takes on or off"):
        order("device: tasmota/pump, set: {power: '{{ word }}'}", word=word)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        ("topic: home/#", "wildcard"),
        ("topic: a, confirm: {topic: $share/us/b, until: true}", "would miss messages"),
        ("topic: a, payload: {state:ON}", "'state:ON' has no value"),
        ("topic: a, payload: {degrees: 21,5}", "'5' has no value"),
        ("topic: a, confirm: {topic: a, until: true}", "the broker's echo"),
        ("topic: a, for: 5", "'for' and 'off' go together"),
        (
            "topic: a, confirm: {topic: b, until: \"{{ is_state('a.b', 'on') }}\"}",
            "'until' may use",
        ),
        ("topic: a, confirm: {topic: b, until: '{{ witness > 1 }}'}", "no 'witness' key"),
        (
            "topic: a, confirm: {topic: b, until: true, witness: '{{ value }}', "
            "witness_reliable: true}",
            "needs a 'witness' and a 'query'",
        ),
        ("device: tasmoat/pump, set: {power: on}", "Did you mean 'tasmota'?"),
        ("device: pump, set: {power: on}", "a profile and a name"),
        ("device: tasmota/pump", "either 'set' or 'do'"),
        ("device: tasmota/pump, set: {powr: on}", "Did you mean 'power'?"),
        ("device: tasmota/pump, set: {power: TOGGLE}", "takes on or off"),
        ("device: tasmota/pump, set: {power1: on, power2: on}", "in one step"),
        ("device: tasmota/pump, set: {power: on}, options: {rellay: 2}", "Did you mean 'relay'?"),
        ("device: tasmota/pump, do: toggle, for: 5", "switches one thing on"),
        ("device: shelly/boiler, set: {on: false}, for: 5", "only 'on'"),
        ("device: zigbee2mqtt/feeder, set: {feed: START}", "It goes under 'do'"),
        ("device: zigbee2mqtt/lamp, set: {brightness_step: 9}", "It goes under 'do'"),
        ("device: zigbee2mqtt/strip, set: {state_l1: off, state_l2: on}", "off in another"),
        ("device: zwave/kitchen, set: {switch: on}", "a whole number"),
    ],
)
def test_a_mistake_is_explained_when_the_flow_loads(write, message):
    with pytest.raises(FlowError) as error:
        load(write)
    assert message in str(error.value)
    assert error.value.problems[0].line == 2


@pytest.mark.parametrize(
    ("write", "remaining", "payload"),
    [
        ("device: tasmota/pump, set: {power: on}", 89.2, "90000"),
        # To a device, zero would mean no timer at all.
        ("device: zigbee2mqtt/valve, set: {state: on}", 0, '{"state":"ON","on_time":1}'),
        # More than its timer can hold must not close the valve early.
        ("device: zigbee2mqtt/valve, set: {state: on}", 7200, '{"state":"ON"}'),
        ("device: tasmota/pump, set: {power: on}, options: {timer: false}", 90, "ON"),
    ],
)
def test_the_devices_own_timer_gets_the_remaining_time(write, remaining, payload):
    assert order(f"{write}, for: 2h", remaining=remaining).request["payload"] == payload


@pytest.mark.parametrize(("on", "words"), [("ON", ["ON", "OFF"]), ("true", [True, False])])
def test_a_timed_attribute_is_switched_in_the_words_of_the_flow(on, words):
    [step] = load(f"device: zigbee2mqtt/radiator, set: {{boost: {on}}}, for: 60").flow.sequence
    [(_, [off])] = step.blocks()
    assert [json.loads(order_of(each).request["payload"])["boost"] for each in (step, off)] == words


def test_the_off_of_a_shelly_carries_no_timer_that_would_switch_it_on_again():
    step = load("device: shelly/boiler, set: {on: true}, for: 60").flow.sequence[0]
    [(_, [off])] = step.blocks()
    assert json.loads(order_of(off).request["payload"])["params"] == {"id": 0, "on": False}
    assert order_of(off).targets == order_of(step, remaining=60).targets


@pytest.mark.parametrize(
    ("write", "risky", "safe"),
    [
        ("device: zigbee2mqtt/door, set: {lock: unlock}", True, False),
        ("device: zigbee2mqtt/door, set: {lock: lock}", None, False),
        ("device: esphome/garden, set: {valve/lawn: open}", True, False),
        ("device: esphome/garden, set: {valve/lawn: closed}", None, True),
        ("device: esphome/garage, set: {cover/door: open}", True, False),
        # A door must not close by itself when its controller comes back tomorrow.
        ("device: esphome/garage, set: {cover/door: closed}", None, False),
        ("topic: garage/set, effect: set, payload: CLOSE", None, False),
        ("device: ripresa/shed, set: {door: closed}", None, False),
        ("topic: garage/valve/set, effect: set, payload: CLOSE", None, True),
        ("topic: garage/light/set, effect: set, payload: OFF", None, True),
        ("topic: garage/light/set, effect: set, payload: ON", None, False),
        ("topic: garage/set, effect: set, payload: OPEN", True, False),
        ("topic: front/set, effect: set, payload: {state: UNLOCK}", True, False),
        ("topic: alarm/set, effect: set, payload: {command: DISARM}", True, False),
        ("topic: garden/valve/set, effect: set, payload: ON", True, False),
        ("topic: garden/valve/set, effect: set, payload: ON, risky: false", None, False),
        ("device: zigbee2mqtt/lawn_valve, set: {state: on}", True, False),
        ("device: zigbee2mqtt/radiator_valve, set: {current_heating_setpoint: 20}", None, False),
        ("device: zigbee2mqtt/awning, set: {position: 100}", True, False),
        ("device: ripresa/shed, set: {door: open}", True, False),
        ("device: homie/porch, set: {lock/state: unlock}", True, False),
    ],
)
def test_what_is_risky_and_what_is_safe(write, risky, safe):
    assert (order(write).risky, order(write).safe) == (risky, safe)


@pytest.mark.parametrize(("said", "is_confirmed"), [("", True), ("yes", True), ("no", False)])
def test_only_a_no_drops_the_confirmation_of_a_profile(said, is_confirmed):
    written = order(f"device: tasmota/pump, set: {{power: on}}, confirm: {said} ")
    assert written.readable is is_confirmed


BELL = """
options: {room: {type: level}}
writes:
  - do: {ring: {type: integer, min: 1, max: 3}}
    write: {topic: "bells/{{ given.room }}/{{ given.name }}", payload: "{{ wanted.ring }}"}
"""
RING = "device: bell/front, do: {ring: 2}, options: {room: hall}"


def save_profile(folder, content, name="bell.yaml"):
    (folder / "profiles").mkdir(exist_ok=True)
    (folder / "profiles" / name).write_bytes(content.encode())


def test_a_profile_of_ones_own_is_pinned_with_the_run(tmp_path):
    save_profile(tmp_path, "\ufeff" + BELL.replace("\n", "\r\n"), "Bell.yml")
    started = load(RING, tmp_path)
    save_profile(tmp_path, BELL.replace("bells/", "chimes/"), "Bell.yml")

    assert order(RING, tmp_path).request["topic"] == "chimes/hall/front"
    assert load(RING, tmp_path).hash != started.hash
    [stored] = type(started).from_document("flow", started.document).flow.sequence
    assert order_of(stored).request["topic"] == "bells/hall/front"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "a mapping with 'writes'"),
        ("writes: [\n", "not valid YAML"),
        (BELL.replace("writes", "wirtes"), "Did you mean 'writes'?"),
        (BELL.replace("bells", "${base}"), "'base' is not under 'define'"),
        (BELL.replace("{ring:", "{'(ring':"), "regular expression"),
    ],
)
def test_a_broken_profile_is_named_and_harms_no_other(tmp_path, content, message):
    save_profile(tmp_path, content)
    with pytest.raises(FlowError) as error:
        load(RING, tmp_path)
    assert "bell.yaml" in str(error.value)
    assert message in str(error.value)
    assert order("device: tasmota/pump, set: {power: on}", tmp_path).request["payload"] == "ON"
