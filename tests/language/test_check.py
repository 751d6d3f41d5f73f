import json

import pytest
from click.testing import CliRunner

from ripresa.cli.main import main
from ripresa.language.definition import load_text

GARDEN = """\
version: garden.v1
mode: restart
sequence:
  - write: {topic: garden/valve/set, payload: "ON", effect: set}
  - wait_for_signal: soaked
  - write: {topic: garden/valve/set, payload: "OFF", effect: set}
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    def run(*arguments, **files):
        for name, text in files.items():
            (tmp_path / f"flows/{name}.yaml").write_text(text)
        return CliRunner().invoke(main, ["check", *arguments], catch_exceptions=False)

    (tmp_path / "flows").mkdir()
    monkeypatch.chdir(tmp_path)
    return run


def test_one_broken_flow_fails_the_check_and_the_others_are_still_reported(check):
    result = check("flows", "--json", garden=GARDEN, nap="sequence:\n  - dealy: 1", secrets="a: b")
    assert result.exit_code == 1
    garden, nap = json.loads(result.stdout)
    assert garden == {
        "file": "flows/garden.yaml",
        "flow": "garden",
        "definition_version": "garden.v1",
        "definition_hash": load_text("garden", GARDEN).hash,
        "errors": [],
        "warnings": [
            "flows/garden.yaml:5: this wait has no 'timeout', "
            "and garden/valve/set stays on until it ends."
        ],
        "owes": ["off for garden/valve/set"],
    }
    assert nap["errors"] == ["flows/nap.yaml:2: unknown key 'dealy'. Did you mean 'delay'?"]
    assert nap["definition_hash"] is None


def test_warnings_alone_pass(check):
    result = check("flows/garden.yaml", "flows/secrets.yaml", garden=GARDEN, secrets="a: b")
    assert result.exit_code == 0
    assert "owes: off for garden/valve/set" in result.stdout
    assert "warning: flows/garden.yaml:5:" in result.stdout


ON, WAIT, OFF = (line[4:] for line in GARDEN.splitlines()[3:])


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (GARDEN.replace("soaked", "{name: soaked, timeout: 1h}"), None),
        (GARDEN + "timeout: 1h", None),
        (f"mode: restart\nsequence: [{ON}, {OFF}, {WAIT}]", None),
        (f"mode: restart\nsequence: [{ON}, {WAIT}]", None),
        (f"mode: restart\nsequence: {{if: [], then: [{ON}], else: [{WAIT}, {OFF}]}}", None),
        (f"mode: restart\nsequence: [{{if: [], then: [{ON}]}}, {WAIT}]\nfinally: [{OFF}]", "on"),
        (f"sequence: [{WAIT}]", "mode: single"),
        ("sequence: {run_flow: gardn}", "Did you mean 'garden'?"),
        ("sequence: {variables: {lamp: off}}", "boolean in Home Assistant"),
    ],
)
def test_what_is_warned_about(check, text, warning):
    [report] = json.loads(check("--json", "flows/garden.yaml", garden=text).stdout)
    assert report["errors"] == []
    assert [warning in each for each in report["warnings"]] == ([True] if warning else [])


@pytest.mark.parametrize(("path", "says"), [("flows", "no .yaml file"), ("a.yaml", "No such file")])
def test_checking_nothing_is_not_a_pass(check, path, says):
    result = check(path)
    assert (result.exit_code, says in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("steps", "owes"),
    [
        (["{topic: log, payload: Starting}", "{topic: log, payload: Done}"], []),
        (["{topic: pump, payload: 'OFF'}", "{topic: pump, payload: 'ON'}"], []),
        (["{topic: '{{ t }}', payload: 'ON'}", "{topic: '{{ t }}', payload: 'OFF'}"], ["{{ t }}"]),
        (["{device: tasmota/pump, set: {power: 'ON'}, for: 5m}"], ["pump"]),
    ],
)
def test_a_flow_owes_only_what_it_switches_on_and_later_off(check, steps, owes):
    text = "sequence:\n" + "".join(f"  - write: {step}\n" for step in steps)
    [report] = json.loads(check("--json", "flows", garden=text).stdout)
    assert report["errors"] == []
    assert all(name in owed for name, owed in zip(owes, report["owes"], strict=True))
