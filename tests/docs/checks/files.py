"""Examples of files: flows, and what stands beside them."""

import json
import runpy

from jsonschema import Draft7Validator

from rig.manual import ROOT
from ripresa.drill import drilling
from ripresa.drill.scenario import load_scenario, scenario_file
from ripresa.language.action_folder import ActionFolder
from ripresa.language.definition import load_text
from ripresa.language.loader import read_secrets
from ripresa.language.profiles.profile import read_profile
from ripresa.language.schema import flow_schema
from ripresa.language.values import is_secret
from ripresa.language.yaml_source import parse_yaml, read_yaml
from ripresa.settings import load_settings


def flow(example, desk):
    _try(desk.save(example.file_name or "example.yaml", example.text), desk)


def steps(example, desk):
    _try(desk.save("example.yaml", f"sequence:\n{example.text}"), desk)


def scenario(example, desk):
    load_scenario(desk.flows / example.file_name)
    _try(desk.flows / example.file_name.removeprefix("drills/"), desk)


def _try(file, desk):
    """It loads without a warning, and runs to its end in the drill's house."""
    accept(file, desk)
    own = scenario_file(file)
    # Without the crashes, which are the slow part.
    desk.patch.setattr(drilling, "_crash_points", lambda _: [])
    report = drilling.drill(file, {}, own if own.exists() else own.with_name("example.yaml"))
    assert report["verdict"] == "passed", report["missing"]


def accept(file, desk):
    """Neither `ripresa check` nor an editor with our schema finds fault with it."""
    [report] = json.loads(desk.ripresa("check", "--json", str(file)).stdout)
    assert not report["errors"] + report["warnings"], report["errors"] + report["warnings"]
    Draft7Validator(flow_schema()).validate(_as_an_editor_sees_it(read_yaml(file).data))


def _as_an_editor_sees_it(node):
    if isinstance(node, dict):
        return "secret" if is_secret(node) else {k: _as_an_editor_sees_it(node[k]) for k in node}
    return [_as_an_editor_sees_it(item) for item in node] if isinstance(node, list) else node


def _is_used(words, desk):
    """Another example then runs with it."""
    assert any(words in one.text for one in desk.examples), f"No example has '{words}'."


def profile(example, desk):
    file = desk.flows / example.file_name
    read_profile(file)
    _is_used(f"device: {file.stem}/", desk)


def secrets(example, desk):
    for name in read_secrets(desk.flows):
        _is_used(f"!secret {name}", desk)


def python_actions(example, desk):
    actions = ActionFolder(desk.flows)
    actions.refresh()
    assert not actions.errors, actions.errors
    defined = runpy.run_path(str(desk.flows / example.file_name))
    assert defined.keys() & actions.actions.keys(), "It defines no action."


def options(example, desk):
    given = parse_yaml(example.text, example.label).data
    (desk.folder / "options.json").write_text(json.dumps(given))
    load_settings({"data": desk.folder}, {})
    absent = given.keys() - read_yaml(ROOT / "config.yaml").data["schema"].keys()
    assert not absent, f"The add-on has no option {absent}."


def blueprint_call(example, desk):
    """tests/docs/test_with_core.py also makes the call in the real Home Assistant."""
    load_text("example", f"sequence:\n{example.text}")
    file = ROOT / "blueprints/script/ripresa/start_flow.yaml"
    fields = read_yaml(file, tags=lambda _tag, text: text).data["fields"]
    for step in parse_yaml(example.text, example.label).data:
        absent = step["data"].keys() - fields.keys()
        assert not absent, f"The script has no field {absent}."
