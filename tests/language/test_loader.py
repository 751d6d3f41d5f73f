import json
import subprocess
import sys

import pytest

from ripresa.language.definition import Definition, load_file, load_text
from ripresa.language.errors import FlowError

GARDEN = """\
alias: Città
version: "1.10"
triggers:
  - trigger: state
    entity_id: binary_sensor.dry
    to: "on"
  - {trigger: time, at: "22:30"}
conditions:
  - "{{ minutes > 0 }}"
variables:
  minutes: 5
  seconds: "{{ minutes * 60 }}"
sequence:
  - action: valve.open_valve
    target: {entity_id: valve.lawn}
    data: {address: "0x00158d0001a2b3c4", code: "0123", day: "2027-01-01"}
  - delay: 90
"""


def errors_of(text, **options):
    with pytest.raises(FlowError) as caught:
        load_text("garden", text, file="flows/garden.yaml", **options)
    return str(caught.value)


def pasted(first_line, indent):
    return first_line + "".join(indent + line for line in GARDEN.splitlines(keepends=True))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + GARDEN,
        GARDEN.replace("\n", "\r\n"),
        "---\n# Watering\n" + GARDEN.replace("\n", "  \n\n") + "---\n",
        GARDEN.replace('"on"', "on").replace('"22:30"', "22:30").replace('"1.10"', "1.10"),
        GARDEN.replace('"0x00158d0001a2b3c4"', "0x00158d0001a2b3c4").replace('"0123"', "0123"),
        GARDEN.replace('"2027-01-01"', "2027-01-01"),
        pasted("-\n", "  "),
        pasted("garden:\n", "  "),
        GARDEN.replace("trigger:", "platform:").replace("triggers:", "trigger:"),
        GARDEN.replace("action:", "service:").replace("sequence:", "action:"),
        GARDEN.replace("target: {entity_id: valve.lawn}", "entity_id: valve.lawn"),
        GARDEN.replace("data:", "metadata: {}\n    note: hello\n    data_template:"),
        GARDEN.replace("delay: 90", "delay: 1m30s"),
        GARDEN.replace("delay: 90", "delay: {minutes: 1.5}\n    enabled: yes"),
        GARDEN.replace(
            '- "{{ minutes > 0 }}"',
            "condition: template\n  value_template: >\n    {{ minutes > 0 }}",
        ),
        "mode: single\ntrace: {stored_traces: 9}\ndescription: ''\nbudget: {}\n" + GARDEN,
        GARDEN.replace("alias: Città\n", "") + "alias: Città\n",
        GARDEN.replace('code: "0123", day: "2027-01-01"', 'day: "2027-01-01", <<: {code: "0123"}'),
    ],
)
def test_a_flow_as_people_save_it_is_the_same_flow(saved, tmp_path):
    (tmp_path / "garden.yml").write_bytes(saved.encode())
    assert load_file(tmp_path / "garden.yml") == load_text("garden", GARDEN)


@pytest.mark.parametrize(
    "edited",
    [
        GARDEN.replace("90", "91"),
        GARDEN + "budget: {max_transitions: 5}\n",
        GARDEN + "budget: {max_transitions: null}\n",
        GARDEN.replace("minutes: 5", "minutes: '5'"),
        GARDEN.replace("  minutes: 5\n", "").replace("sequence:", "  minutes: 5\nsequence:"),
    ],
)
def test_a_change_of_meaning_changes_the_hash(edited):
    assert load_text("garden", edited).hash != load_text("garden", GARDEN).hash


def test_a_selector_with_no_space_after_its_colon_is_still_that_selector():
    text = "fields: {quiet: {selector: {boolean:%s}}}\nsequence: []"
    assert load_text("flow", text % "") == load_text("flow", text % " ")


def test_the_hash_is_the_same_in_every_release():
    definition = load_text("nap", "sequence: {delay: 1m}")
    assert definition.document == '{"sequence":[{"delay":60}]}'
    assert definition.hash == "79f4030989f6a27889e988512f68a41990f47422aae8fca9b19041f1b0f0b34c"


EVERY_STEP = """
fields: {n: {default: "2", selector: {number: }}}
trigger:
  - triggers: {platform: cron, cron: "30  7 * * thu", catch_up: 1h}
  - {trigger: mqtt, options: {topic: a/#}}
sequence:
  - {id: top, variables: {sure: no, code: !secret code}}
  - {condition: trigger, id: 0, alias: Scheduled}
  - {or: ["{{ a }}", {condition: state, entity_id: a.b, state: on}], enabled: "{{ n }}"}
  - {if: "{{ a }}", then: {goto: top}, else: {stop: }}
  - choose: {conditions: [], sequence: {approval: Water now?}}
    default:
  - repeat: {count: "3", sequence: {wait_for_signal: go}}
  - parallel: [[{delay: 1}, {wait_template: "{{ a }}"}], {scene: scene.evening}]
  - for_each: {items: [1], as: bed, until: 1, sequence: {call: soak, undo: {event: soaked}}}
  - wait_for_trigger: {platform: event, event_type: a}
  - {device_id: abc, domain: light, type: turn_on}
  - {start_flows: {flow: a}, retry: {backoff: 2s}}
  - wait_for_flows: "{{ ids }}"
  - run_flow: a
finally: {write: {topic: valve/set, payload: off}}
"""


def test_a_stored_definition_comes_back_whole_and_holds_no_secret():
    definition = load_text("all", EVERY_STEP, secrets={"code": "hunter2"})
    again = Definition.from_document("all", definition.document)
    assert (again, again.flow) == (definition, definition.flow)
    assert load_text("all", definition.document).document == definition.document
    assert "hunter2" not in definition.document
    assert json.loads(definition.document)["sequence"][:2] == [
        {"id": "top", "variables": {"sure": False, "code": {"!secret": "code"}}},
        {"alias": "Scheduled", "condition": {"condition": "trigger", "id": ["0"]}},
    ]


def test_a_stored_definition_is_read_without_the_heavy_libraries():
    program = (
        "import sys; from ripresa.language.definition import Definition;"
        "Definition.from_document('a', sys.argv[1]);"
        "print(sorted({'ruamel.yaml', 'croniter', 'jinja2'} & set(sys.modules)))"
    )
    document = load_text("all", EVERY_STEP).document
    assert subprocess.check_output([sys.executable, "-c", program, document], text=True) == "[]\n"


def test_an_error_gives_file_line_and_a_suggestion():
    assert errors_of(GARDEN.replace("delay", "dealy")) == (
        "flows/garden.yaml:17: unknown key 'dealy'. Did you mean 'delay'?"
    )


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("sequence", "sequnce", 13, "Did you mean 'sequence'?"),
        ("target", "traget", 15, "Did you mean 'target'?"),
        ("- trigger: state", "- triger: state", 4, "Did you mean 'trigger'?"),
        ("90", "\n      minuts: 1", 18, "Did you mean 'minutes'?"),
        ("90", "{{ seconds }}", 17, "must be in quotes"),
        ("90", "{{ minutes }}:00", 17, "must be in quotes"),
        ("90", "{% if a %}1{% endif %}", 17, "must be in quotes"),
        ("90", "10:00", 17, 'Write "00:10:00" or "10:00:00"'),
        ("90", "soon", 17, "'soon' is not a duration"),
        ("90", "!include wait.yaml", 17, "ripresa import"),
        ("90", "!secret wiat", 17, "Did you mean 'wait'?"),
        ("90", "*pause", 17, "no anchor '&pause'"),
        ("90", '"90', 17, "never closed"),
        ("  - delay", "\t- delay", 17, "tab"),
        ("  - delay", "\xa0\xa0- delay", 17, "non-breaking"),
        ("alias: ", "alias:\xa0", 1, "non-breaking"),
        ("delay: ", "delay:\xa0", 17, "non-breaking"),
        ("alias: ", "```yaml\nalias: ", 1, "Markdown"),
        ("  - delay", "    delay", 17, "both 'action' and 'delay'"),
        ("  - delay: 90", "    action: a.b", 17, "already given on line 14"),
        ("delay: 90", "light.turn_on", 17, "is not a step"),
        ("delay: 90", "alias: Wait", 17, "does nothing"),
        ("delay: 90", "if: '{{ a }}'", 17, "'then' is missing"),
        ("delay: 90", "repeat: {sequence: []}", 17, "exactly one of"),
        ("delay: 90", "for_each: {items: 3, sequence: []}", 17, "expected a list"),
        ("delay: 90", "wait_for_signal: {name: []}", 17, "'name' cannot be empty"),
        ("delay: 90", "{stop: a, error: yes, response_variable: b}", 17, "not both"),
        ("delay: 90", "{id: a, delay: 1}\n  - delay: 1\n    id: a", 19, "already has the id"),
        ("delay: 90", "{id: start, delay: 1}\n  - goto: strat", 18, "Did you mean 'start'?"),
        ("delay: 90", "sequence: {id: a, delay: 1}\n  - goto: a", 18, "cannot reach"),
        ("delay: 90", "{id: a, delay: 1}\n  - parallel: {goto: a}", 18, "cannot reach"),
        ("minutes * 60", "minutes * ", 12, "invalid template"),
        ('"{{ minutes > 0 }}"', "minutes > 0", 9, "goes inside {{ }}"),
        ("alias: Città", "mode: restrat", 1, "Did you mean 'restart'?"),
        ("alias: Città", "max: many", 1, "'max' must be a whole number, not 'many'"),
        ("alias: Città", "budget: {max_transitions: -1}", 1, "greater than or equal to 0"),
        ("alias: Città", "actions: []", 1, "mean the same"),
        ("alias: Città", "fields:\n  a:\n    defualt: 1", 3, "Did you mean 'default'?"),
        ('time, at: "22:30"', "cron, cron: 0 0 31 2 *", 7, "never comes"),
        ('time, at: "22:30"', "cron, cron: R 7 * * *", 7, "random"),
        ('time, at: "22:30"', "cron, cron: 0 7 * * * *", 7, "five fields"),
        ('time, at: "22:30"', "cron, cron: 0 25 * * *", 7, "not a cron schedule"),
        ('time, at: "22:30"', "mqtt, topic: a/#/b", 7, "whole level"),
        ('time, at: "22:30"', "mqtt, topic: a, paylod: b", 7, "Did you mean 'payload'?"),
    ],
)
def test_a_mistake_is_named_on_its_own_line(old, new, line, says):
    assert old in GARDEN
    [error] = errors_of(GARDEN.replace(old, new), secrets={"wait": 1}).splitlines()
    assert error.startswith(f"flows/garden.yaml:{line}: ")
    assert says in error


def test_every_mistake_is_found_also_under_old_spellings():
    text = (
        "action:\n  - choose:\n      conditions: []\n      sequence:\n        dealy: 1\n  - stpo:"
    )
    assert [line.split(":")[1] for line in errors_of(text).splitlines()] == ["5", "6"]


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
ALIAS_TOWER = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "empty"),
        (b"- delay: 1\n- delay: 2", "under 'sequence:'"),
        (b"- {trigger: [], action: []}\n- {trigger: [], action: []}", "ripresa import"),
        (b"sequence: []\n---\nsequence: []", "second YAML document"),
        (GARDEN.encode("cp1252"), "UTF-8"),
        (GARDEN.encode("utf-16"), "UTF-8"),
        (b"sequence: \x00", "control character"),
        (b"#" * (256 * 1024 + 1), "larger than 256 KiB"),
        (ALIAS_BOMB.encode(), "passes 1024 KiB"),
        (ALIAS_TOWER.encode(), "100 levels"),
        (b"a: &a [*a]", "no anchor"),
        (b"- " * 50_000, "100 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_flow_is_refused_with_its_cause(content, says, tmp_path):
    (tmp_path / "garden.yaml").write_bytes(content)
    with pytest.raises(FlowError, match=says):
        load_file(tmp_path / "garden.yaml")


def test_the_deepest_flow_that_is_allowed_loads():
    text = "sequence: " + "{sequence: " * 98 + "{delay: 1}" + "}" * 98
    definition = load_text("deep", text)
    assert Definition.from_document("deep", definition.document) == definition
