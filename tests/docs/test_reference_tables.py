"""The manual's tables name what the code has: nothing more, and where it says so, nothing less."""

import ast
import re
from functools import cache

import pytest

from rig.manual import PAGES, ROOT, code_spans, names, table
from ripresa.cli.main import main
from ripresa.drill.scenario import Scenario
from ripresa.engine.commands import VERBS, Command
from ripresa.engine.questions import CHOICES
from ripresa.engine.run import Status
from ripresa.interfaces.discovery.entities import EVENT_TYPES
from ripresa.interfaces.phone.allowance import RATES
from ripresa.interfaces.texts import TEXTS
from ripresa.language.flow import Budget, Flow
from ripresa.language.profiles import BUILT_IN
from ripresa.language.steps.base import EffectStep, markers
from ripresa.language.steps.files import Copy
from ripresa.language.steps.write import Confirm, Write
from ripresa.language.templates import functions, time_functions
from ripresa.settings import Settings, variable_of

FLOWS, MQTT, TROUBLE = "docs/flows.md", "docs/mqtt.md", "docs/troubleshooting.md"


def keys(model):
    return {field.alias or name for name, field in model.model_fields.items()}


@cache
def source_nodes():
    files = (ROOT / "addon/ripresa").rglob("*.py")
    return [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]


@cache
def source_texts():
    constants = (node.value for node in source_nodes() if isinstance(node, ast.Constant))
    return {text for text in constants if isinstance(text, str)}


def codes_given_to(*classes):
    calls = (node for node in source_nodes() if isinstance(node, ast.Call) and node.args)
    firsts = (call.args[0] for call in calls if getattr(call.func, "id", "") in classes)
    return {first.value for first in firsts if isinstance(first, ast.Constant) and first.value}


def test_keys():
    by_supervisor, by_profiles = (
        {"supervisor_url", "supervisor_token"},
        {"given", "wanted", "from_profile"},
    )
    assert names(table("docs/install.md", "Settings")) == keys(Settings) - by_supervisor
    assert names(table(FLOWS, "Flow keys", "Key")) == keys(Flow) | {"actions"}
    assert names(table(FLOWS, "Steps", "Key")) == keys(EffectStep)
    assert names(table("docs/drill.md", "Scenarios")) == keys(Scenario)
    assert names(table("docs/agents-and-files.md", "copy", "Key")) == keys(Copy)
    write = "docs/devices.md", "The generic write"
    assert names(table(*write, "Key")) == keys(Write) - by_profiles
    assert names(table(*write, "Key of `confirm`")) == keys(Confirm)


def test_budget_defaults():
    words = {"none": None, "1 MiB": 2**20}
    shown = {
        limit.strip("`"): words[default] if default in words else int(default.replace(",", ""))
        for limit, default, _ in table(FLOWS, "Budgets")
    }
    assert shown == Budget().model_dump()


def test_every_kind_of_step_and_every_profile_is_mentioned():
    spans = {span for page in PAGES for span in code_spans(page)}
    # These two are parts of Home Assistant's own spellings, which the manual does not repeat.
    assert set(markers()) - spans <= {"device_id", "service_template"}
    shown = {
        name.partition("/")[0] for name in names(table("docs/devices.md", "Profiles", "Device"))
    }
    assert shown == {path.stem for path in BUILT_IN.glob("*.yaml")}


def test_local_template_functions():
    tables = [(each.GLOBALS, each.FILTERS, each.TESTS) for each in (functions, time_functions)]
    shown = names(table("docs/templates.md", "Local templates"), 1)
    assert shown == set().union(*tables[0], *tables[1])


def test_holds():
    rows = table(FLOWS, "Holds")
    assert names(rows) == {key.removeprefix("cause.") for key in TEXTS if key.startswith("cause.")}
    for cause, choices in CHOICES.items():
        assert set(choices) <= names([row for row in rows if row[0] == f"`{cause}`"], 1)


def test_commands_and_their_keys():
    rows = table(MQTT, "Commands", "Verb")
    assert names(rows) == VERBS.keys()
    assert names(table(MQTT, "Commands", "Key")) == keys(Command)
    for row in rows:
        of_a_run = {"run_id", "idempotency_key", "flow"} if "a run" in row[1] else set()
        for verb in names([row]):
            assert names([row], 1) | of_a_run == keys(VERBS[verb]) - keys(Command), verb


def test_state_and_events(home):
    run = home.run_flow("sequence: [approval: Go on?]")
    rows = table(MQTT, "A run's state")
    assert names(rows) == home.retained(f"runs/{run}/state").keys()
    assert names([row for row in rows if row[0] == "`status`"], 1) == set(Status)
    assert names(table(MQTT, "Events")) == set(EVENT_TYPES)
    shown = {
        t.replace("<run_id>", run).replace("<flow>", "test") for t in names(table(MQTT, "State"))
    }
    assert shown == home.network.retained.keys()


def test_error_codes():
    refusals = names(table(MQTT, "Replies")) | names(
        table("docs/command-line.md", "HTTP API", "Status"), 1
    )
    failures = names(table(TROUBLE, "A run failed"))
    assert refusals | failures <= source_texts()
    # A sender never sees `duplicate`: it gets the first run in its place.
    assert codes_given_to("Refusal") - refusals == {"duplicate"}
    on_other_pages = {
        *code_spans("docs/agents-and-files.md"),
        *code_spans("docs/python-actions.md"),
    }
    assert codes_given_to("StepError", "Failure", "Cancellation") <= failures | on_other_pages


@pytest.mark.parametrize("heading", ["It does not start", "It does not connect", "It restarts"])
def test_quoted_log_messages(heading):
    for quote in names(table(TROUBLE, heading)):
        # What is left out or stands in brackets is filled in when the message is made.
        for piece in filter(None, map(str.strip, re.split(r"\.\.\.|\(.*\)", quote))):
            assert any(piece in text for text in source_texts()), piece


def test_http_routes():
    source = (ROOT / "addon/ripresa/interfaces/panel/api.py").read_text(encoding="utf-8")
    routes = {
        f"{verb} /api/{path}" for verb, path in re.findall(r'\("(GET|POST)", "(.+)",', source)
    }
    shown = names(table("docs/command-line.md", "HTTP API", "Request"))
    as_routes = {name.partition("?")[0].replace("<", "{").replace(">", "}") for name in shown}
    assert {route for route in as_routes if " /api/" in route} == routes


def test_allowances():
    rows = table("docs/approvals.md", "Outages and limits")
    assert [(int(at_once), int(a_day)) for _, at_once, a_day in rows] == list(RATES.values())


def test_every_command_is_named():
    named = {span.split()[0] for span in code_spans("docs/command-line.md")}
    assert set(main.list_commands(None)) <= named


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_files_and_variables_that_the_text_names_exist(page):
    for span in code_spans(page):
        if found := re.match(r"ripresa ([a-z]+)", span):
            command = main.get_command(None, found[1])
            assert command, span
            for one in getattr(command, "commands", {}).values() or [command]:
                flags = {flag for parameter in one.params for flag in parameter.opts}
                assert set(re.findall(r"--[\w-]+", span)) <= flags, span
        for path in re.findall(r"(?<![\w/])(?:addon|benchmarks|docs|script|tests)/[\w/.-]+", span):
            assert (ROOT / path).exists(), span
        for variable in re.findall(r"\bRIPRESA_[A-Z_]+", span):
            assert variable in map(variable_of, Settings.model_fields), span
