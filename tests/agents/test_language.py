import pytest

from ripresa.language.definition import Definition, load_text
from ripresa.language.errors import FlowError


def agent(tools, options=""):
    return f"agent: {{goal: Tidy up, tools: [{tools}], {options}}}"


def load(step):
    return load_text("flow", f"sequence:\n  - {step}")


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (agent("{action: light.turn_on, entities: all}"), "is not an entity"),
        (agent("{action: '{{ what }}'}"), "names one action"),
        (agent("{action: a.b, fields: {area_id: {selector: {text: }}}}"), "may not choose"),
        (agent("{action: a.b, fields: {type: object}}"), "must name every argument"),
        (agent("{action: a.b}, {action: a.b}"), "two tools are called 'a_b'"),
        (agent("{action: a.b, data: {x: 1}, fields: {y: {selector: {text: }}}}"), "nothing uses"),
        (agent("{delay: 5}"), "a tool needs one of"),
        (agent("{action: a.b}", "max_turns: 0"), "max_turns"),
        ("generate: {prompt: Hi, structure: {type: string, pattern: a+}}", "not supported"),
        ("generate: {prompt: Hi, structure: {name: text}}", "needs one selector"),
        ("generate: {prompt: Hi, model: '{{ which }}'}", "cannot be a template"),
        ("copy: {from: /a, to: /b, require_mount: nas}", "nas"),
    ],
)
def test_a_mistake_is_named_when_the_flow_loads(step, words):
    with pytest.raises(FlowError, match=words):
        load(step)


@pytest.mark.parametrize(
    "tool",
    [
        "write: {topic: 'home/{{ arguments.topic }}/set'}",
        "write: {topic: 'home/{{ arguments | first }}'}",
        "device: 'tasmota/{{ arguments.topic }}', set: {power: on}",
        "flow: '{{ arguments.topic }}'",
        "action: light.turn_on, target: {entity_id: '{{ arguments.topic }}'}",
        "action: light.turn_on, data: {area_id: '{{ agent_data.topic }}'}",
        "action: light.turn_on, data: '{{ arguments.topic | from_json }}'",
        "action: mqtt.publish",
    ],
)
def test_a_model_picks_what_a_tool_acts_on_only_from_a_list(tool):
    def with_selector(selector):
        return agent(f"{{{tool}, fields: {{topic: {{selector: {selector}}}}}}}")

    load(with_selector("{select: {options: [hall, porch]}}"))
    with pytest.raises(FlowError, match="Make it a select"):
        load(with_selector("{text: }"))


@pytest.mark.parametrize(
    ("options", "asks"),
    [("", True), ("approve: ", True), ("approve: {timeout: 5m}", True), ("approve: no", False)],
)
def test_only_saying_so_switches_the_approval_off_in_the_journal_too(options, asks):
    tools = (
        "{read: light.a}, {device: tasmota/pump, set: {power: on}}, {call: weigh}, {flow: brush}, "
        "{action: light.turn_on, entities: light.a, fields: {level: {selector: {number: }}}}"
    )
    loaded = load(agent(tools, options))
    stored = Definition.from_document("flow", loaded.document)
    assert Definition.from_flow("flow", stored.flow).hash == loaded.hash
    assert (stored.flow.sequence[0].agent.approve is not None) == asks
