"""What is learnt from an action's file without running it."""

import pytest
from click.testing import CliRunner

from ripresa.cli import check
from ripresa.language.action_folder import ActionFolder
from ripresa.runtime.python_actions import PythonActions

FILE = '''\
import json
from pydantic import BaseModel
from ripresa import action

GRAMS = 40
LIMITS = {}
LIMITS["cat"] = 3

class Meal(BaseModel):
    portions: int = 1

def grams(meal):
    return meal.portions * GRAMS

@action(effect="once")
def feed(meal: "Meal") -> str:
    """Feeds the cat."""
    return f"{grams(meal):>3} g"

@action(effect="read")
def report():
    return json.dumps(1)
'''


def folder_with(flows, content, name="cat"):
    (flows / "actions").mkdir(exist_ok=True)
    content = content.encode() if isinstance(content, str) else content
    (flows / "actions" / f"{name}.py").write_bytes(content)
    folder = ActionFolder(flows)
    folder.refresh()
    return folder


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("GRAMS = 40", "# A scoop, già pesato.\nGRAMS = (\n  40\n)", False),
        ("Feeds the cat.", "Feeds her.", False),
        ('"once"', "'once'", False),
        ("\n", "\r\n", False),
        ("import json", "\ufeffimport os, json", False),
        ("json.dumps(1)", "json.dumps(2)", False),
        ("def report", "def report(): ...\nclass Toy: ...\n@action\ndef play", False),
        ("json.dumps(1)", "1\nif __name__ == '__main__':\n    feed(Meal())", False),
        ("GRAMS = 40", "GRAMS = 400", True),
        ("portions: int = 1", "portions: int = 0", True),
        ("portions: int", "portions: float", True),
        ("portions * GRAMS", "portions + GRAMS", True),
        ("-> str", "-> bytes", True),
        ('"once"', '"set"', True),
        ('["cat"] = 3', '["cat"] = 4', True),
    ],
)
def test_the_fingerprint_follows_an_actions_code_and_models_and_nothing_else(
    tmp_path, old, new, changes
):
    before = folder_with(tmp_path, FILE).actions["feed"].digest
    assert old in FILE
    after = folder_with(tmp_path, FILE.replace(old, new)).actions["feed"].digest
    assert (after != before) == changes


def test_the_fingerprint_is_the_same_in_every_release_and_python(tmp_path):
    """A new value here would quarantine every waiting run at an upgrade."""
    assert folder_with(tmp_path, FILE).actions["feed"].digest == "be24042f31f7b2d4"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            "@action(cost_units=0)\ndef a(): ...",
            "cat.py:1: action 'a': cost_units: Input should be",
        ),
        (
            "\n@action(efect='set')\ndef a(): ...",
            "cat.py:2: action 'a': unknown option 'efect'. Did",
        ),
        ("@action(effect='twice')\ndef a(): ...", "effect: Input should be"),
        ("@action(cost_units=PRICE)\ndef a(): ...", "write 'cost_units' as a plain value"),
        ("@action('feed')\ndef a(): ...", "give each option by name"),
        ("\n\ndef a(:", "cat.py:3:"),
        (b"name = 'caff\xe8'", "cat.py:1:"),
        ("x = 1" + " + 1" * 50_000, "cat.py:1:"),
        ("#" * 300_000, "over 256 KiB"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_wrong_file_is_explained_and_leaves_its_neighbours_alone(tmp_path, content, words):
    folder_with(tmp_path, "import ripresa as r\n@r.action\nasync def bark(): ...", "dog")
    folder = folder_with(tmp_path, content)
    assert words in folder.errors["cat.py"]
    assert list(folder.actions) == ["bark"]


def test_two_actions_of_one_name_are_both_refused(tmp_path):
    folder_with(tmp_path, FILE, "cat copy")
    folder = folder_with(tmp_path, FILE)
    assert not folder.actions
    assert "cat.py also has an action 'feed'" in folder.why_missing("feed")


def test_check_finds_an_unknown_action_and_runs_no_code(tmp_path):
    folder_with(tmp_path, f"open({str(tmp_path / 'ran')!r}, 'w')\n{FILE}")
    (tmp_path / "meal.yaml").write_text("sequence:\n  - call: feed\n  - call: fead\n")
    result = CliRunner().invoke(check.command, [str(tmp_path)])
    assert (
        "meal.yaml:3: There is no Python action 'fead' in actions/. Did you mean 'feed'?"
        in result.output
    )
    assert (result.exit_code, result.output.count("warning")) == (0, 1)
    folder_with(tmp_path, "def a(:", "dog")
    result = CliRunner().invoke(check.command, [str(tmp_path)])
    assert (result.exit_code, "dog.py:1:" in result.output) == (1, True)
    assert not (tmp_path / "ran").exists()


def test_only_a_real_edit_holds_a_waiting_run_and_undoing_it_lets_the_run_go_on(home):
    home.plugs.append(lambda runtime, _: PythonActions(runtime))
    folder_with(home.flows, FILE)
    run = home.run_flow("sequence: [{delay: 1h}, {call: feed}]")
    edits = [(f"{FILE}# A note.", None), ("def half_saved(", None)]
    edits += [(FILE.replace("40", "400"), "action_changed"), (FILE, None), ("", "action_changed")]
    for content, cause in edits:
        folder_with(home.flows, content)
        home.wait(3)
        assert home.cause(run) == cause
    folder_with(home.flows, FILE)
    home.restart()
    assert home.status(run) == "waiting"
