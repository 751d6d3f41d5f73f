import json
import logging
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from ripresa import logs
from ripresa.cli.options import with_settings
from ripresa.settings import SettingsError, load_settings


@pytest.fixture
def load(tmp_path):
    def load(flags=None, options=None, **variables):
        if options is not None:
            content = options if isinstance(options, bytes) else json.dumps(options).encode()
            (tmp_path / "options.json").write_bytes(content)
        return load_settings(flags, {"RIPRESA_DATA": str(tmp_path), **variables})

    return load


@pytest.fixture
def own_logging(monkeypatch):
    monkeypatch.setattr(logs, "_secrets", [])
    monkeypatch.setattr(logging.root, "handlers", [])
    yield
    logging.getLogger("ripresa").setLevel(logging.NOTSET)


def test_flags_beat_variables_which_beat_options(load):
    settings = load(
        {"prefix": "flag", "keep_days": None},
        {"prefix": "option", "keep_days": 1, "keep_runs": 1},
        RIPRESA_PREFIX="variable",
        RIPRESA_KEEP_DAYS="2",
    )
    assert (settings.prefix, settings.keep_days, settings.keep_runs) == ("flag", 2, 1)


def test_outside_the_addon_nothing_is_exposed_by_default(tmp_path):
    settings = load_settings({}, {"XDG_DATA_HOME": str(tmp_path)})
    assert settings.data == tmp_path / "ripresa"
    assert settings.listen == ("127.0.0.1", 8099)
    assert (settings.file_roots, settings.home_assistant, settings.mdns) == ((), None, False)


def test_the_addon_needs_no_configuration(load):
    settings = load(options={}, SUPERVISOR_TOKEN="from-supervisor")
    assert settings.home_assistant == "http://supervisor/core"
    assert settings.home_assistant_token == "from-supervisor"
    assert settings.file_roots == (Path("/media"), Path("/share"))


def test_a_blank_row_in_the_form_is_neither_a_folder_nor_an_approver(load):
    options = {"file_roots": ["", "/media "], "default_approvers": [" Anna", " "]}
    settings = load(options=options, SUPERVISOR_TOKEN="t")
    assert (settings.file_roots, settings.default_approvers) == ((Path("/media"),), ("Anna",))


def test_emptying_file_roots_in_the_addon_allows_no_folder(load):
    assert load(options={"file_roots": []}, SUPERVISOR_TOKEN="t").file_roots == ()


def test_supervisors_token_is_never_lent_to_another_home_assistant(load):
    with pytest.raises(SettingsError, match="home_assistant_token is missing"):
        load(options={"home_assistant": "http://other.test:8123"}, SUPERVISOR_TOKEN="t")


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("broker", "nas.test", "mqtt://nas.test"),
        ("broker", " MQTT://nas.test:1883/ ", "mqtt://nas.test:1883"),
        ("broker", "mqtts://me:p@ss/w#r?d@nas.test", "mqtts://me:p%40ss%2Fw%23r%3Fd@nas.test"),
        ("broker", "mqtt://me:p%40ss@[::1]:1883", "mqtt://me:p%40ss@[::1]:1883"),
        ("broker", "", None),
        ("prefix", "home/ripresa/", "home/ripresa"),
        ("notify", "mobile_app_pixel", "notify.mobile_app_pixel"),
        ("default_approvers", "Anna Maria, luca,", ("Anna Maria", "luca")),
        ("log_level", "DEBUG", "debug"),
        ("listen", "[::1]:80", ("::1", 80)),
        ("mdns", "yes", True),
        ("speech_url", "nas.test:10300", "tcp://nas.test:10300"),
    ],
)
def test_settings_are_understood_as_people_type_them(load, name, typed, meant):
    assert getattr(load({name: typed}), name) == meant


@pytest.mark.parametrize(
    "typed", ["max_tokens = 5, max_cost_units=0", '{"max_tokens": 5, "max_cost_units": 0}']
)
def test_daily_budget_fits_in_one_variable(load, typed):
    budget = load(RIPRESA_DAILY_BUDGET=typed).daily_budget
    assert (budget.max_tokens, budget.max_cost_units) == (5, 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_options_saved_by_any_editor_are_read(load, encoding):
    options = '{\r\n"default_approvers": ["Niccolò"], "notify": null}'.encode(encoding)
    assert load(options=options).default_approvers == ("Niccolò",)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"broker": "http://me:hunter2@nas.test"}, "Setting broker (from options.json) is wrong"),
        ({"broker": "mqtt://me:hunter2"}, "Setting broker"),
        ({"model_api_key": "hunter2 pasted twice"}, "Setting model_api_key"),
        ({"prefix": "home/#"}, "without spaces or wildcards"),
        ({"timezone": "Europe"}, "like Europe/Rome"),
        ({"keep_days": 0}, "keep_days (from options.json) is wrong: it should be greater"),
        ({"daily_budget": {"max_token": 5}}, "Did you mean 'max_tokens'?"),
        ({"daily_budget": "500"}, "like max_cost_units=500"),
        ({"notifi": "x"}, "Did you mean 'notify'?"),
        (b'{"prefix": }', "line 1 column 12"),
        (b"[]", "one JSON object"),
    ],
)
def test_a_wrong_option_gives_one_line_that_names_it(load, options, said):
    with pytest.raises(SettingsError) as raised:
        load(options=options)
    message = str(raised.value)
    assert said in message
    assert "\n" not in message
    assert "hunter2" not in message


def test_a_misspelt_variable_does_not_silently_drop_the_approvers(load):
    assert load(RIPRESA_SERVICE_PORT="80").default_approvers == ()
    with pytest.raises(SettingsError, match="Did you mean RIPRESA_DEFAULT_APPROVERS"):
        load(RIPRESA_DEFAULT_APPROVER="anna")


@click.command()
@with_settings()
def chatty(settings):
    log = logging.getLogger("ripresa.test")
    log.info("mdns=%s, payload %s", settings.mdns, "one\nERROR two")
    try:
        raise OSError({"token": settings.model_api_key})
    except OSError:
        log.exception("Cannot reach %s or %s", settings.broker, "http://me:unlisted@cam.test/")


def test_a_wrong_flag_exits_2_without_a_traceback(tmp_path):
    result = CliRunner().invoke(chatty, ["--data", str(tmp_path), "--listen", "8099"])
    assert result.exit_code == 2
    assert result.output == (
        "Error: Setting listen (from --listen) is wrong: write it like 127.0.0.1:8099.\n"
    )


def test_the_log_has_no_secrets_and_no_forged_lines(tmp_path, own_logging):
    result = CliRunner().invoke(
        chatty,
        ["--data", str(tmp_path), "--broker", "me:p#ssword@nas.test"],
        env={"RIPRESA_MODEL_API_KEY": "sk\\12345", "RIPRESA_MDNS": "on"},
    )
    assert "INFO mdns=True, payload one\\nERROR two\n" in result.output
    assert "Cannot reach mqtt://me:***@nas.test or http://me:***@cam.test/" in result.output
    assert "OSError: {'token': '***'}" in result.output
