import json

import pytest
from click.testing import CliRunner
from jsonschema import Draft7Validator

from ripresa.cli.main import main
from ripresa.language.definition import load_text
from ripresa.language.errors import FlowError
from ripresa.language.yaml_source import parse_yaml


@pytest.fixture(scope="module")
def editor():
    schema = json.loads(CliRunner().invoke(main, ["schema"]).stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@pytest.mark.parametrize(
    "text",
    [
        "- {trigger: {platform: sun}, condition: [], action: {service: a.b, metadata: {}}}",
        "good_night: {sequence: {delay: {minutes: 1}}, trace: {}}",
        "sequence: {parallel: [[{delay: 1}], {or: ['{{ a }}'], enabled: no}]}",
        "sequence: [{approval: Water now?}, {wait_for_signal: [a, b]}, {stop: }]",
        "sequence: [{condition: trigger, id: [a]}, {device_id: a, domain: b, type: c}]",
        "sequence: [{action: a.b, confirm: true}, {write: {device: tasmota/a, set: {power: on}}}]",
    ],
)
def test_the_editor_takes_what_the_loader_takes(editor, text):
    load_text("flow", text)
    editor.validate(parse_yaml(text, "flow.yaml").data)


@pytest.mark.parametrize(
    "text",
    [
        "alias: No steps",
        "{sequence: [], mode: restrat}",
        "{sequence: [], budget: {max_cost: 1}}",
        "{sequence: [], fields: {a: {defualt: 1}}}",
        "{sequence: [], triggers: [{trigger: cron, corn: '* * * * *'}]}",
        "sequence: [{dealy: 1}]",
        "sequence: [{delay: {minuts: 1}}]",
        "sequence: [{repeat: {count: 2, sequence: [{approval: {mesage: a}}]}}]",
        "sequence: [{write: {topic: a, effect: twice}}]",
    ],
)
def test_the_editor_marks_a_slip_that_the_loader_refuses(editor, text):
    with pytest.raises(FlowError):
        load_text("flow", text)
    assert not editor.is_valid(parse_yaml(text, "flow.yaml").data)
