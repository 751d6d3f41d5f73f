import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from ripresa.cli.main import main
from ripresa.language.definition import load_file
from ripresa.language.importing.yaml_writer import to_yaml
from ripresa.language.yaml_source import parse_yaml

AUTOMATIONS = """\
- id: '1700000000001'
  alias: Porch / Città
  trigger: {platform: state, entity_id: binary_sensor.porch, to: 'on'}
  action:
    - &lamp {service: light.turn_on, entity_id: light.porch}
    - delay: 10:00
    - service: script.good_night
    - set_conversation_response: Done
- id: '1700000000002'
  alias: Porch / Città
  triggers: []
  actions: [*lamp, !include common/alarm.yaml]
- {id: '3', alias: Hall, use_blueprint: {path: mine/motion.yaml, input: {lamp: light.hall}}}
"""
BLUEPRINT = """\
blueprint:
  name: Motion
  domain: automation
  input: {lamp: , more: {name: More, input: {seconds: {default: 120}}}}
triggers: {trigger: event, event_type: motion}
actions:
  - {action: light.turn_on, target: {entity_id: !input lamp}}
  - delay: !input seconds
"""


@pytest.fixture
def config(tmp_path):
    files = {
        "configuration.yaml": "automation: !include automations.yaml\n"
        "sensor: !include not_here.yaml\n"
        "homeassistant: {packages: !include_dir_named packages}\n",
        "packages/night.yaml": "script: !include ../scripts.yaml",
        "automations.yaml": AUTOMATIONS,
        "scripts.yaml": "good_night: {variables: {loud: off}, sequence: {delay: 1}}",
        "common/alarm.yaml": "{action: alarm.arm, data: {code: !secret alarm_code}}",
        "blueprints/automation/mine/motion.yaml": BLUEPRINT,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path


def run_import(config, *arguments):
    arguments = [str(config / each) if each.endswith(".yaml") else each for each in arguments]
    return CliRunner().invoke(main, ["import", "--flows", str(config / "flows"), *arguments])


def stored(path):
    return json.loads(load_file(path, secrets={"alarm_code": 1}).document)


def test_a_whole_configuration_becomes_flows_that_mean_the_same(config):
    result = run_import(config, "configuration.yaml")
    assert result.exit_code == 0, result.output
    flows = {path.stem: stored(path) for path in (config / "flows").iterdir()}
    assert set(flows) == {"porch_città", "porch_città_2", "hall", "good_night"}
    assert flows["porch_città"]["sequence"][1] == {"delay": 600}
    assert flows["good_night"]["variables"] == {"loud": False}
    assert flows["porch_città_2"]["sequence"][1]["data"] == {"code": {"!secret": "alarm_code"}}
    assert flows["hall"]["sequence"] == [
        {"action": "light.turn_on", "target": {"entity_id": "light.hall"}},
        {"delay": 120},
    ]
    for warning in ("calls script.good_night", "voice reply", "Add alarm_code", "Switch off"):
        assert warning in result.output


def test_nothing_is_overwritten(config):
    (config / "flows").mkdir()
    (config / "flows/Good_Night.yml").write_text("mine")
    result = run_import(config, "scripts.yaml", "--json")
    assert [each["status"] for each in json.loads(result.stdout)] == ["exists"]
    assert [path.read_text() for path in (config / "flows").iterdir()] == ["mine"]


def test_a_dry_run_writes_nothing_and_one_can_be_chosen(config):
    result = run_import(config, "automations.yaml", "--dry-run", "--json", "--only", "hall")
    assert [(each["flow"], each["status"]) for each in json.loads(result.stdout)] == [
        ("hall", "ready")
    ]
    assert not (config / "flows").exists()
    assert "Did you mean 'hall'?" in run_import(config, "automations.yaml", "--only", "hal").output


def test_one_that_cannot_be_imported_stops_no_other(config):
    (config / "common/alarm.yaml").write_text("!include alarm.yaml")
    (config / "blueprints/automation/mine/motion.yaml").unlink()
    result = run_import(config, "automations.yaml")
    assert result.exit_code == 1
    assert "includes itself" in result.output
    assert "blueprint 'mine/motion.yaml'" in result.output
    assert [path.name for path in (config / "flows").iterdir()] == ["porch_città.yaml"]


TEXTS = st.text() | st.text("ab :#\n-'\"") | st.sampled_from(["on", "No", "010", "1:30", "<<", "~"])


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.recursive(
        TEXTS | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
        max_leaves=6,
    )
)
def test_what_is_written_reads_back_the_same(data):
    assert repr(parse_yaml(to_yaml({"data": data}), "flow.yaml").data) == repr({"data": data})


@pytest.mark.full
@pytest.mark.xdist_group("home_assistant")
def test_import_from_a_running_home_assistant(house, tmp_path):
    def run(*arguments, **environment):
        command = [sys.executable, "-m", "ripresa", "import", "--flows", tmp_path, *arguments]
        environment = house.environment | environment
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    house.admin.command(
        "blueprint/save",
        domain="automation",
        path="motion.yaml",
        yaml=BLUEPRINT,
        allow_override=True,
    )
    use = {"path": "motion.yaml", "input": {"lamp": "light.hall"}}
    house.admin.rest(
        "POST", "/api/config/automation/config/moved", {"alias": "Moved hall", "use_blueprint": use}
    )
    house.admin.rest("POST", "/api/config/script/config/moved_nap", {"sequence": [{"delay": 5}]})
    house.wait_for_state("script.moved_nap", "off")
    house.wait_for_state("automation.moved_hall", "on")
    house.call("automation.turn_off", "automation.moved_hall")

    result = run("--only", "automation.moved_hall", "--only", "moved_nap")
    assert result.returncode == 0, result.stdout + result.stderr
    assert stored(tmp_path / "moved_nap.yaml") == {"sequence": [{"delay": 5}]}
    hall = stored(tmp_path / "moved_hall.yaml")
    assert (hall["sequence"][1], hall["initial_state"]) == ({"delay": 120}, False)

    refused = run(RIPRESA_HOME_ASSISTANT_TOKEN="wrong")
    assert refused.returncode == 1
    assert "refused the token" in refused.stderr
