"""The manifest, its translations, the settings and the version stay in step."""

import json
import re
import struct
import subprocess
import tomllib
from pathlib import Path
from string import Formatter

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ripresa import __version__
from ripresa.cli.first_start import prepare_flows_folder
from ripresa.interfaces.texts import TEXTS, Text, say
from ripresa.language.library import Library
from ripresa.settings import DailyBudget, Settings, SettingsError, load_settings

ROOT = Path(__file__).parents[2]
# With PyYAML, as Supervisor reads it.
MANIFEST = yaml.safe_load((ROOT / "config.yaml").read_text())
SET_BY_SUPERVISOR = {"supervisor_url", "supervisor_token"}
NOT_OPTIONS = SET_BY_SUPERVISOR | {
    *("flows", "data", "listen", "home_assistant", "home_assistant_token", "lease_timeout_s"),
    # It would need the host's network.
    "mdns",
}


def test_every_setting_is_an_option_unless_the_addon_decides_it():
    assert set(MANIFEST["schema"]) == set(Settings.model_fields) - NOT_OPTIONS
    assert set(MANIFEST["schema"]["daily_budget"]) == set(DailyBudget.model_fields)


def test_every_required_option_has_a_default_and_it_is_the_settings_own(tmp_path):
    schema = MANIFEST["schema"]
    assert set(MANIFEST["options"]) == {key for key in schema if not str(schema[key]).endswith("?")}
    environment = {"RIPRESA_DATA": str(tmp_path), "SUPERVISOR_TOKEN": "token"}
    without_options = load_settings({}, environment)
    (tmp_path / "options.json").write_text(json.dumps(MANIFEST["options"]))
    assert load_settings({}, environment).model_dump() == without_options.model_dump()


def test_secrets_are_masked_in_the_form_and_its_choices_are_valid(tmp_path):
    for name, kind in MANIFEST["schema"].items():
        assert str(kind).startswith("password") == (not Settings.model_fields[name].repr), name
        for choices in re.findall(r"^list\((.*)\)", str(kind)):
            for choice in choices.split("|"):
                assert getattr(Settings(data=tmp_path, **{name: choice}), name) == choice


@pytest.mark.parametrize("language", Text._fields)
def test_every_option_is_translated(language):
    translated = yaml.safe_load((ROOT / "translations" / f"{language}.yaml").read_text())
    options = translated["configuration"]
    assert set(options) == set(MANIFEST["schema"])
    limits = options["daily_budget"]["fields"]
    assert set(limits) == set(DailyBudget.model_fields)
    assert all(each["name"] and each["description"] for each in (options | limits).values())


def test_there_is_one_version():
    assert MANIFEST["version"] == __version__
    assert re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] == __version__


def test_no_other_file_can_be_taken_for_a_manifest():
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    files = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    manifest = re.compile(r"(^|/)(config|build|repository)\.(.*\.)?(yaml|yml|json)$")
    assert sorted(filter(manifest.search, files)) == ["config.yaml", "repository.yaml"]


def test_the_image_pins_every_dependency():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    direct = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    for wanted in map(Requirement, direct):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier


def test_the_pictures_have_the_sizes_that_the_store_shows():
    sizes = [struct.unpack(">II", (ROOT / f).read_bytes()[16:24]) for f in ("icon.png", "logo.png")]
    assert sizes == [(128, 128), (250, 100)]


def test_the_example_is_put_there_once_and_never_over_the_users_flows(tmp_path):
    settings = Settings(data=tmp_path, flows=tmp_path, supervisor_token="token")
    prepare_flows_folder(settings, first_start=True)
    library = Library(tmp_path)
    assert (library.refresh(), library.errors) == ({"welcome"}, {})

    (tmp_path / "welcome.yaml").rename(tmp_path / "mine.yaml")
    prepare_flows_folder(settings, first_start=True)
    (tmp_path / "mine.yaml").unlink()
    prepare_flows_folder(settings, first_start=False)
    assert list(tmp_path.iterdir()) == []


def test_an_old_supervisor_that_mounts_no_config_folder_is_named(tmp_path):
    settings = Settings(data=tmp_path, flows=tmp_path / "config", supervisor_token="token")
    with pytest.raises(SettingsError, match="Update Supervisor"):
        prepare_flows_folder(settings, first_start=True)


def test_translations_of_a_text_take_the_same_values():
    for key, text in TEXTS.items():
        fields = {
            frozenset(part[1] for part in Formatter().parse(each) if part[1]) for each in text
        }
        assert len(fields) == 1, key


@pytest.mark.parametrize(
    ("language", "button"),
    [
        ("it", "Approva"),
        ("es-419", "Aprobar"),
        ("en-GB", "Approve"),
        ("de", "Approve"),
        (None, "Approve"),
    ],
)
def test_buttons_follow_home_assistants_language(language, button):
    assert say("approve", language) == button


def test_braces_in_a_users_message_stay_text():
    assert say("reminder", "it", message="{flow} {{ 1 }}") == "Promemoria: {flow} {{ 1 }}"
