"""What the drill derives from a flow, and what it asks a scenario for."""

import json

import pytest

from ripresa.language.library import Library


def flow(*steps, **keys):
    return json.dumps({"sequence": steps, **keys})


def with_result(*steps):
    return flow(*steps, {"stop": "Done", "response_variable": "result"})


def result_of(report):
    assert report["missing"] == []
    return report["undisturbed"]["outputs"]["the result"]


@pytest.mark.parametrize(
    ("write", "actions"),
    [
        ({"device": "zigbee2mqtt/feeder", "do": "feed"}, {"feeder: feed": 1}),
        ({"device": "zigbee2mqtt/lamp", "set": {"state": True}}, {"lamp: on": 1}),
        ({"device": "zigbee2mqtt/lamp", "set": {"color_temp": 300}}, {}),
        ({"device": "zigbee2mqtt/door", "set": {"lock": "UNLOCK"}}, {}),
        ({"device": "tasmota/pump", "set": {"power2": True}}, {"pump: on": 1}),
        ({"device": "shelly/boiler", "do": "toggle"}, {"boiler: on": 1}),
        ({"device": "shelly_gen1/porch", "set": {"on": True}}, {"porch: on": 1}),
        ({"device": "esphome/garden", "set": {"valve/lawn": True}}, {"garden: on": 1}),
        ({"device": "wled/shelf", "set": {"on": True}}, {"shelf: on": 1}),
        ({"device": "homie/porch", "set": {"dimmer/level": 40}}, {}),
        ({"device": "valetudo/robot", "do": "start"}, {"robot: clean": 1}),
        ({"device": "zwave/5", "set": {"switch": True}}, {"5: on": 1}),
        ({"device": "ripresa/shed", "do": "feed"}, {"shed: feed": 1}),
        ({"device": "ripresa/shed", "do": "ring"}, {"shed/ripresa/set: command": 1}),
        ({"device": "ripresa/shed", "set": {"fan": True}}, {}),
    ],
    ids=str,
)
def test_a_profiles_device_needs_no_scenario(undisturbed, write, actions):
    report = undisturbed(flow({"write": write}))

    assert (report["missing"], report["undisturbed"]["actions"]) == ([], actions)


@pytest.mark.parametrize(
    "confirm",
    [
        {"until": "{{ value == 'fed' }}"},
        {"until": "{{ value_json.last.id == correlation_id and value_json['ok'] }}"},
        {"until": "{{ value_json.get('grams') | int >= 40 }}"},
        {"until": "{{ correlation_id in value_json.done }}"},
        {"witness": "{{ value_json.feeds }}", "until": "{{ witness > witness_before }}"},
        {"witness": "{{ value | int }}", "until": "{{ witness == witness_before + 2 }}"},
    ],
    ids=str,
)
def test_a_generic_devices_reports_are_derived_from_confirm(undisturbed, confirm):
    write = {"write": {"topic": "feeder/set", "confirm": {"topic": "feeder/state", **confirm}}}

    report = undisturbed(flow(write, write))

    assert (report["missing"], report["undisturbed"]["actions"]) == ([], {"feeder/set: command": 2})


SCRAMBLED = {"topic": "safe/state", "until": "{{ value | reverse == 'nepo' }}"}
WITNESS = {"witness": "{{ states('sensor.feeds') }}"}


@pytest.mark.parametrize(
    ("step", "missing", "scenario"),
    [
        (
            {"write": {"topic": "safe/set", "confirm": SCRAMBLED}},
            "Add devices: {safe/set:",
            "devices: {safe/set: {before: shut, report: open}}",
        ),
        (
            {"condition": "state", "entity_id": "lock.door", "state": "locked"},
            "The state of lock.door",
            "states: {lock.door: locked}",
        ),
        ({"condition": "sun", "after": "sunset"}, "'sun' condition", "conditions: {sun: true}"),
        (
            {"variables": {"lamps": "{{ area_entities('hall') }}"}},
            "'area_entities' is undefined",
            "functions: {area_entities: [light.hall]}",
        ),
        (
            {"wait_template": "{{ states.sensor.tank.state | int(0) > 90 }}"},
            "The state of sensor.tank",
            "{states: {sensor.tank: 10}, changes: [{after: 5m, states: {sensor.tank: 95}}]}",
        ),
        (
            {"action": "weather.get_forecasts", "response_variable": "weather"},
            "What weather.get_forecasts responds",
            "actions: {weather.get_forecasts: {response: {rain: 0}}}",
        ),
        (
            {"action": "button.press", "entity_id": "button.feed", "confirm": WITNESS},
            "The state of sensor.feeds",
            """
            states: {sensor.feeds: 3}
            actions:
              button.press: {states: {sensor.feeds: "{{ states('sensor.feeds') | int + 1 }}"}}
            """,
        ),
        ({"stop": "No.", "error": True}, "add ends: failed", "ends: failed"),
    ],
    ids=lambda value: value if isinstance(value, str) and ": " not in value else "",
)
def test_it_says_what_is_missing_and_that_is_enough(undisturbed, step, missing, scenario):
    report = undisturbed(flow(step))

    assert report["verdict"] == "incomplete"
    assert missing in report["missing"][0]
    assert undisturbed(flow(step), scenario)["missing"] == []


def test_a_wait_that_nothing_ends_does_not_pass(undisturbed):
    wait = flow({"wait_template": "{{ is_state('sun.sun', 'down') }}"})

    assert "What ends the wait" in undisturbed(wait, "states: {sun.sun: up}")["missing"][0]


def test_conditions_and_templates_see_the_scenarios_house(undisturbed):
    conditions = [
        {"condition": "numeric_state", "entity_id": "sensor.soil", "below": 30},
        {"condition": "time", "after": "22:00", "before": "06:00"},
        {"not": [{"condition": "state", "entity_id": "switch.pump", "state": "off"}]},
    ]
    text = "{{ state_attr('switch.pump', 'watts') }} W, {{ 'sensor.soil' | states }}"
    branch = {"if": conditions, "then": [{"variables": {"result": {"text": text}}}]}

    report = undisturbed(
        with_result({"variables": {"result": {}}}, branch),
        """
        starts_at: "23:30"
        states: {sensor.soil: 12, switch.pump: {state: on, attributes: {watts: 40}}}
        """,
    )

    assert result_of(report) == '{"text": "40 W, 12"}'


def test_awaited_messages_and_signals_carry_the_scenarios_data(undisturbed):
    report = undisturbed(
        with_result(
            {"wait_for_signal": "weighed", "response_variable": "grams"},
            {"wait_for_trigger": {"trigger": "mqtt", "topic": "flap/+"}},
            {"variables": {"result": {"seen": "{{ grams }} {{ wait.trigger.payload }}"}}},
        ),
        "{signals: {weighed: 40}, triggers: {mqtt: {payload: in}}}",
    )

    assert result_of(report) == '{"seen": "40 in"}'


def test_the_model_gives_the_scenarios_answers_and_then_ones_that_fit(undisturbed):
    structure = {"portions": {"selector": {"number": {"min": 2, "max": 5}}}}
    ask = {"generate": {"prompt": "How many?", "structure": structure}}
    both = {"result": {"both": "{{ [one.data.portions, two.data.portions] }}"}}

    report = undisturbed(
        with_result(
            ask | {"response_variable": "one"},
            ask | {"response_variable": "two"},
            {"variables": both},
        ),
        "model: [{data: {portions: 4}}]",
    )

    assert result_of(report) == '{"both": [4, 2]}'


def test_no_real_file_is_touched(undisturbed, tmp_path):
    clip = tmp_path / "clip.mp4"
    clip.write_text("a visit")

    report = undisturbed(
        flow({"copy": {"from": str(clip), "to": f"{tmp_path}/nas/", "move": True}})
    )

    assert report["undisturbed"]["outputs"] == {f"{tmp_path}/nas/clip.mp4": f"a copy of {clip}"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clip.mp4", "test.yaml"]


def test_a_python_action_runs_only_if_the_scenario_says_so(undisturbed, save, tmp_path):
    trace = tmp_path / "imported"
    save(
        "actions/scales.py",
        f"""
        from ripresa import action

        open({str(trace)!r}, "w").close()

        @action(effect="read")
        def weigh() -> dict:
            return {{"grams": 40}}
        """,
    )
    weigh = with_result({"call": "weigh", "response_variable": "result"})

    assert "What the Python action weigh returns" in undisturbed(weigh)["missing"][0]
    given = undisturbed(weigh, "python: {weigh: {returns: {grams: 7}}}")
    assert (result_of(given), trace.exists()) == ('{"grams": 7}', False)
    real = undisturbed(weigh, "python: {weigh: {run: true}}")
    assert (result_of(real), trace.exists()) == ('{"grams": 40}', True)


def test_an_output_that_varies_by_itself_is_not_compared(undisturbed):
    report = undisturbed(with_result({"variables": {"result": {"at": "{{ now().second }}"}}}))

    assert report["not_compared"] == ["the result"]


def test_a_scenario_is_not_taken_for_a_flow(undisturbed, tmp_path):
    undisturbed(flow({"delay": 1}), "input: {}")
    library = Library(tmp_path)
    library.refresh()

    assert (list(library.flows), library.errors) == (["test"], {})


def test_an_automation_begins_as_if_its_first_trigger_had_fired(undisturbed):
    text = "{{ trigger.id }}: {{ trigger.to_state.name }} is {{ states(trigger.entity_id) }}"
    automation = json.loads(with_result({"variables": {"result": {"text": text}}}))
    automation["triggers"] = [{"trigger": "state", "entity_id": "cover.shed", "to": "open"}]

    assert result_of(undisturbed(json.dumps(automation))) == '{"text": "0: shed is open"}'
