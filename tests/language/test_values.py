import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from ripresa.language.errors import Mistake
from ripresa.language.templates import limits
from ripresa.language.values import Condition, Context, Duration, Exact, TemplateError, Text, Value

ROME = ZoneInfo("Europe/Rome")
NOON = datetime(2027, 1, 2, 12, tzinfo=ROME).timestamp()


def render(value, **variables):
    return value.render(variables, Context(NOON, ROME, {"code": "{{ 1 + 1 }}"}, "seed"))


def same(left, right):
    return json.dumps(left) == json.dumps(right)


@pytest.mark.parametrize(
    ("x", "parsed"),
    [
        ("123", 123),
        (" 1.10 ", 1.1),
        ("007", "007"),
        ("1e3", "1e3"),
        ("True", True),
        ("true", "true"),
        ("[1, 'a']", [1, "a"]),
        ("1,2", [1, 2]),
        ("'quoted'", "'quoted'"),
        ("{{ 7 * 7 }}", "{{ 7 * 7 }}"),
        ({"rooms": ["1", None]}, {"rooms": ["1", None]}),
    ],
)
def test_a_value_is_parsed_and_an_exact_one_is_left_alone(x, parsed):
    assert same(render(Value("{{ x }}"), x=x), parsed)
    assert same(render(Exact("{{ x }}"), x=x), x)
    assert render(Text("{{ x }}"), x=x) == str(x).strip()


def test_an_exact_template_that_is_more_than_one_expression_is_text():
    assert render(Exact("{{ a }}{{ b }}"), a=1, b=2) == "12"
    assert render(Exact("{% if a %}3{% endif %}"), a=1) == "3"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ [1, 2] | map('string') }}", ["1", "2"]),
        ("{{ {1: (2, 3)} }}", {"1": [2, 3]}),
        ("{{ [missing] }}", [None]),
        ("{{ set('ba') }}", ["a", "b"]),
        ("{{ now() }}", "2027-01-02 12:00:00+01:00"),
        ("{{ 'nan' | float }}", "nan"),
        ("{{ '<' | e }}", "&lt;"),
        ("{{ 'a\\ud800' }}", "a?"),
    ],
)
def test_results_are_plain_json(template, expected):
    result = render(Exact(template))
    assert result == expected
    assert type(result) is type(expected)


def test_a_missing_variable_is_empty_until_it_is_used():
    assert render(Value("{{ missing }}")) == render(Exact("{{ missing }}")) == ""
    assert render(Value("{{ missing | default(2) }}")) == 2
    with pytest.raises(TemplateError, match="'missing' is undefined"):
        render(Value("{{ missing + 1 }}"))


def test_a_room_is_found_by_its_number_after_the_trip_through_json():
    rooms = render(Value({1: "kitchen"}))
    lookups = Value("{{ rooms[1], rooms.get(1), 1 in rooms, 2 in rooms }}")
    assert render(lookups, rooms=rooms) == ["kitchen", "kitchen", True, False]


def test_a_secret_is_data_and_stays_out_of_the_source():
    value = Value({"code": {"!secret": "code"}, "note": "{{ 1 }}"})
    assert render(value) == {"code": "{{ 1 + 1 }}", "note": 1}
    assert value.source["code"] == {"!secret": "code"}
    assert not Text({"!secret": "code"}).is_constant
    with pytest.raises(TemplateError, match="no secret 'pin'"):
        render(Value({"!secret": "pin"}))


def test_what_one_run_does_to_a_result_reaches_no_other():
    value, shopping = Value({"items": ["milk"]}), [["tea"]]
    render(value)["items"].append("eggs")
    value.source["items"].clear()
    render(Exact("{{ x }}"), x=shopping)[0].clear()
    assert render(value) == {"items": ["milk"]}
    assert shopping == [["tea"]]


@pytest.mark.parametrize(
    "value",
    [
        Value({"a": [1, " {{ b }}\n"]}),
        Exact(None),
        Text(5),
        Duration("1m"),
        Duration({"minutes": "{{ m }}"}),
        Condition({"or": ["{{ a }}", {"not": {"condition": "trigger", "id": 1}}]}),
        Condition([]),
    ],
)
def test_every_value_can_be_rebuilt_from_its_source(value):
    again = type(value)(json.loads(json.dumps(value.source)))
    assert again == value
    assert hash(again) == hash(value)


def test_one_is_not_true():
    assert Exact(1) != Exact(True)


@pytest.mark.parametrize(
    ("template", "is_local"),
    [
        ("{{ now().hour + x | int(0) }}", True),
        ("{% macro twice(n) %}{{ n * 2 }}{% endmacro %}{{ twice(2) }}", True),
        ("{{ xs | selectattr('a', 'eq', 1) | map(attribute='b') | map('float') | list }}", True),
        ("{{ states('sensor.rain') }}", False),
        ("{{ states.sensor.rain.state }}", False),
        ("{{ 'light.porch' | area_name }}", False),
        ("{{ xs | select('is_state', 'on') | list }}", False),
        ("{{ xs | map(how) | list }}", False),
        ("{{ x is has_value }}", False),
        ("{% from 'tools.jinja' import greet %}hello", False),
    ],
)
def test_only_templates_that_need_home_assistant_go_there(template, is_local):
    assert Value({"a": [template]}).is_local is is_local


def test_names_are_the_variables_and_not_the_functions():
    assert Value("{{ range(n) | list + [trigger.id] }}").names == {"n", "trigger"}
    assert Condition({"condition": "trigger", "id": "a"}).names == {"trigger"}


def test_a_seed_repeats_its_draws_and_equal_templates_draw_apart():
    colour = Value(["{{ range(99999) | random }}"] * 3)
    assert render(colour) == render(colour) != colour.render({}, Context(NOON, seed="other"))
    assert len(set(render(colour))) == 3


def test_times_in_a_trigger_are_times_and_those_in_a_payload_are_not():
    at = "2027-01-02T10:58:00+00:00"
    door = {"entity_id": "cover.big_door", "attributes": {"since": at}, "last_changed": at}
    trigger = {"to_state": door, "from_state": None, "for": 90, "now": at}
    template = Text(
        "{{ (now() - t.to_state.last_changed).seconds }} {{ t.to_state.name }} {{ t.for }} "
        "{{ t.now.hour }} {{ t.to_state.attributes.since is string }}".replace(
            "t.", "wait.trigger."
        )
    )
    assert render(template, wait={"trigger": trigger}) == "120 big door 0:01:30 11 True"
    assert door["last_changed"] == at


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        (90, 90),
        ("1.5", 1.5),
        ("00:01:30", 90),
        ("01:30", 5400),
        ("1h30m", 5400),
        ("1m 30s", 90),
        ("250ms", 0.25),
        ({"minutes": "1", "milliseconds": 500}, 60.5),
        ({"minutes": "{{ n }}"}, 120),
        ("00:0{{ n }}", 120),
        ("{{ timedelta(minutes=n) }}", 120),
    ],
)
def test_durations(written, seconds):
    assert render(Duration(written), n=2) == seconds


@pytest.mark.parametrize(
    "written", [-1, "-00:05", "soon", "5 months", "inf", "nan", True, {}, None]
)
def test_what_is_no_duration_is_refused_at_load_and_when_rendered(written):
    with pytest.raises(Mistake, match="duration"):
        Duration(written)
    with pytest.raises(TemplateError, match="duration"):
        render(Duration("{{ x }}"), x=written)


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("{{ 'TRUE' }}", True),
        ("{{ 1 }}", False),
        ("false", False),
        ([], True),
        (["{{ true }}", "{{ false }}"], False),
        ({"condition": ["{{ true }}"]}, True),
        ({"or": ["{{ missing.x }}", "{{ true }}"]}, True),
        ({"not": ["{{ false }}", "{{ true }}"]}, False),
        ({"condition": "{{ false }}", "enabled": "no"}, True),
        ({"or": [{"condition": "{{ true }}", "enabled": False}]}, False),
        ({"condition": "trigger", "id": ["dusk", 1]}, True),
        ({"condition": "trigger", "id": "dawn"}, False),
    ],
)
def test_conditions(condition, holds):
    assert render(Condition(condition), trigger={"id": "1"}) is holds


def test_a_condition_that_fails_is_not_taken_for_an_answer():
    with pytest.raises(TemplateError):
        render(Condition({"not": "{{ missing.x }}"}))


def doubling(step, start="'ab'"):
    loop = f"{{% for _ in range(99) %}}{{% set ns.v = {step} %}}{{% endfor %}}"
    return f"{{% set ns = namespace(v={start}) %}}{loop}{{{{ ns.v }}}}"


ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        (ENDLESS, "still running"),
        (
            "{% macro m(n) %}{{ n and m(n-1) ~ m(n-1) }}{% endmacro %}{{ m(60)[0] }}",
            "running|large",
        ),
        ("{{ ('a' * 60 ~ '!') is match('(a+)+$') }}", "still running"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "too deeply"),
        ("{{ range(10 ** 9) | list }}", "Range too big"),
        ("{{ 9 ** (9 ** 9) }}", "larger"),
        ("{{ 'a' * 10 ** 10 }}", "larger"),
        ("{{ [[0] * 99999] * 99999 }}", "larger"),
        ("{{ 'a' | center(9999999999) }}", "larger"),
        ("{{ 'a'.zfill(9999999999) }}", "larger"),
        ("{{ '%9999999999d' % 1 }}", "larger"),
        ("{{ '%*d' % (9999999999, 1) }}", "larger"),
        ("{{ '{:>{}}'.format(1, 9999999999) }}", "larger"),
        ("{{ range(99999) | select('in', range(99999) | list) | list }}", "still running"),
        ("{{ '{:>9999999999}'.format(1) }}", "larger"),
        ("{{ ('a' * 99999).replace('a', 'b' * 99999) }}", "larger"),
        ("{{ range(99999) | join('b' * 99999) }}", "larger"),
        ("{% for a in range(99999) %}{{ 'a' * 999 }}{% endfor %}", "larger"),
        ("{{ '{a:>9999999999}'.format_map({'a': 1}) }}", "larger"),
        ("{{ ('{0}' * 99999).format('a' * 99999) }}", "larger"),
        ("{{ ('%9999999999d'.encode() % 1) | length }}", "larger"),
        ("{{ (1).to_bytes(length=9999999999) }}", "larger"),
        ("{{ ('\t' * 99999).expandtabs(99999) }}", "larger"),
        ("{{ ('a' * 99999).translate({97: 'b' * 99999}) }}", "larger"),
        ("{{ ('\n' * 99999) | indent('b' * 99999, blank=true) }}", "larger"),
        ("{{ [[1]] | tojson(indent=9999999999) }}", "larger"),
        (r"{{ ('a' * 99999) | regex_replace('(.+)', '\\1' * 99999) }}", "larger"),
        ("{{ range(200) | map('center', 999999) | list | length }}", "larger"),
        ("{{ ('a' * 600000) | wordwrap(1) }}", "still running"),
        (doubling("ns.v ~ ns.v"), "larger"),
        (doubling("ns.v + ns.v"), "larger"),
        (doubling("[ns.v, ns.v]", "'a' * 9999"), "larger"),
        (doubling("ns.v * ns.v", "3"), "larger"),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ [1].append(2) }}", "unsafe"),
    ],
)
def test_a_runaway_template_is_stopped(template, reason, monkeypatch):
    monkeypatch.setattr(limits, "DEADLINE_S", 0.05 if "running" in reason else 1)
    with pytest.raises(TemplateError, match=reason):
        render(Value(template))


def test_the_deadline_holds_off_the_main_thread(monkeypatch):
    monkeypatch.setattr(limits, "DEADLINE_S", 0.05)
    with ThreadPoolExecutor() as pool, pytest.raises(TemplateError, match="still running"):
        pool.submit(render, Value(ENDLESS)).result()


def test_a_long_honest_loop_finishes():
    template = (
        "{% set ns = namespace(rows=[]) %}{% for n in range(1000) %}"
        "{% set ns.rows = ns.rows + [{'n': n, 'of': loop.length}] %}{% endfor %}{{ ns.rows }}"
    )
    assert render(Value(template)) == [{"n": n, "of": 1000} for n in range(1000)]


def test_a_large_number_in_formatted_text_is_not_taken_for_a_width():
    template = "{{ 'at:1798887600 {}%20000000'.format(1) }} {{ 'at:1798887600 %d' % 2**40 }}"
    assert render(Text(template)) == "at:1798887600 1%20000000 at:1798887600 1099511627776"
