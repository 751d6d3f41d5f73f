"""Whatever is rendered locally must come out as it does in a real Home Assistant Core."""

import json
import re
import time
from zoneinfo import ZoneInfo

import pytest

from rig.home_assistant_client import Refused
from rig.waiting import wait_until
from ripresa.language.templates import Result
from ripresa.language.templates.sandbox import SANDBOX
from ripresa.language.templates.template import Template
from ripresa.language.values import Condition, Context, TemplateError, Text, Value

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]

ROME = ZoneInfo("Europe/Rome")
SUBJECTS = r"""
0; 1; -3; 255; 2.5; 3.5; -0.125; 1e20; 1.5e-7; 1798887600; true; none; missing; []; {}; (1, 2);
''; '7'; '1.50'; '0x1f'; '1e3'; 'nan'; 'inf'; 'on'; 'No'; 'é'; 'aGk='; '7:30'; '25:00'; 'NaN';
' Città <b>alta</b> 12 '; [3, 1, 2]; ['b', 'A', [1, [2]]]; [{'a': 2}, {'a': 1}];
{'b': {'c': 'è'}, 'a': none, 3: [1.0]}; '{"a": [1, 2.0, null]}';
'2027-01-02'; '2027-01'; '2027-1-2 3:04'; '2027-03-28T01:30:00Z'; '2027-10-31 02:30:00.25+0100';
'20270102T030405+01'; '2027-01-02T24:00:00+00:00'; '2027-02-30T00:00:00';
as_datetime('2027-07-01T10:00:00+00:00'); strptime('2027-07-01', '%Y-%m-%d').date();
timedelta(hours=30)
""".split(";")  # noqa: SIM905
# Every function, filter and test is called on every subject: bare, and with these arguments.
ARGUMENTS = {
    "as_datetime as_timestamp bool cos float": ["'x'", "default=0"],
    "default d from_json sin sqrt tan trim join timestamp_local timestamp_utc": ["'x'"],
    "batch slice center indent divisibleby format": ["2"],
    "bitwise_and bitwise_or bitwise_xor range": ["6"],
    "eq ne lt le gt ge equalto greaterthan lessthan": ["1"],
    "attr groupby selectattr rejectattr": ["'a'"],
    "add multiply log average": ["2", "2, 'x'"],
    "min max": ["2", "attribute='a'"],
    "match search regex_match": ["'[0-9]+'", "'O', true"],
    "regex_search regex_findall": ["'([0-9])(.)'", "'O', ignorecase=true"],
    "base64_decode": ["none"],
    "clamp": ["0, '3'"],
    "combine": ["{'b': {'d': 1}}", "{'b': {'d': 1}}, recursive=true"],
    "contains": ["1", "'a'"],
    "flatten": ["0", "levels=1"],
    "iif": ["'y', 'n'", "'y', 'n', if_none='?'"],
    "in": ["[1, 'on']"],
    "int": ["-1", "default=-1, base=16"],
    "map": ["'int', 0", "attribute='a'"],
    "regex_findall_index": ["'[0-9]', 1"],
    "regex_replace": ["'([0-9])', '<\\\\1>'", "find='O', replace='0', ignorecase=true"],
    "reject": ["'number'"],
    "replace": ["'1', 'x'"],
    "round": ["1", "-1", "1, 'ceil'", "1, 'floor'", "1, 'half'", "0, 'half'", "default='x'"],
    "sameas": ["none"],
    "select": ["'is_number'"],
    "strptime": ["'%Y-%m-%d'", "'%H:%M', 'x'"],
    "timestamp_custom": ["'%H:%M %Z'", "'%H', false", "default='x'"],
    "to_json": ["pretty_print=true, sort_keys=true", "ensure_ascii=true"],
    "truncate": ["9"],
    "wordwrap": ["12"],
    "zip": ["'ab'"],
}
# These have no fixed answer, so WHOLE_TEMPLATES asks questions about them that do.
UNSTEADY = {"random", "now", "utcnow", "today_at", "set", "cycler", "joiner"}
LAZY = re.compile("batch|items|map|(reject|select)(attr)?|reverse|slice|unique|zip")
WHOLE_TEMPLATES = [
    "{{ pi }} {{ e }} {{ tau }}",
    "{{ [4] | random }} {{ (range(9) | random) in range(9) }}",
    "{{ [] | random }}",
    "{{ now().tzinfo }} {{ utcnow().tzinfo }} {{ (now() - utcnow()).total_seconds() | abs < 5 }}",
    "{{ today_at().time() }} {{ ('7:30:05' | today_at).time() }} {{ today_at('23:00').tzinfo }}",
    "{{ today_at('7') }}",
    "{{ today_at('25:00') }}",
    "{{ set([1, 1]) }} {{ set('a') is set }}",
    "{% set c = cycler(1, 2) %}{% set j = joiner('+') %}{{ j() }}{{ c.next() }}{{ j() }}",
    "{% for n in range(5) if n %}{% if n > 2 %}{% break %}{% endif %}{{ loop.length }}{% endfor %}",
    "{% for a, b in {'x': 1}.items() %}{{ a ~ b ~ none ~ missing }}{% endfor %}",
    "{% for n in [1, [2]] recursive %}{{ loop(n) if n is list else n }}{% endfor %}",
    "{% set ns = namespace(_n=1) %}{% set ns._n = ns._n * 2 ** 3 % 5 %}{{ ns._n }}",
    "{% macro m(a=1) %}[{{ a }}, {{ caller() }}]{% endmacro %}{% call m() %}2{% endcall %}",
    "{% set text | upper %} a {% endset %}{{ text }}|{% filter trim %} b {% endfilter %}",
    "{{ '%05.1f' % 2 }} {{ '{:>4}'.format(2) }} {{ '-'.join(['a', 'b']) }} {{ 'a'.zfill(3) }}",
    "{{ {'items': 1}.items is callable }} {{ {'a': 1}.b }}",
    "{{ missing.key }}",
    "{% set l = [] %}{% do l.append(1) %}",
    "{# nothing #}",
    "{{ 1 / 3 }}",
    "{{ 10.0 ** 22 }}",
    "{{ [as_datetime(0)] }}",
    "{{ [1, missing] }}",
    *(f"{{{{ {text!r} }}}}" for text in ("007", "+1", "-0", "1.", ".5", "1.10", "1e3", "1_0", "٣")),
    *(f"{{{{ {text!r} }}}}" for text in ("0x10", "True", "true", "None", "1,2", "(1)", "'a'", "-")),
    *(f"{{{{ {text!r} }}}}" for text in ("1j", "[1,]", "{'a':(1,)}", '{"a":true}', "'a',1")),
]


def calls(name, table):
    more = next((lists for names, lists in ARGUMENTS.items() if name in names.split()), [])
    for subject in map(str.strip, SUBJECTS):
        for arguments in ["", *more]:
            call = {
                "globals": f"{name}({subject}, {arguments})",
                "filters": f"({subject}) | {name}({arguments})",
                "tests": f"({subject}) is {name}({arguments})",
            }[table]
            yield f"{{{{ {call}{' | list' if LAZY.fullmatch(name) else ''} }}}}"


class Core:
    def __init__(self, house):
        self.client = house.admin

    async def render_template(self, template, variables):
        try:
            events = self.client.subscribe(
                "render_template", template=template, variables=variables, report_errors=True
            )
        except Refused as refusal:
            raise TemplateError(str(refusal)) from None

        def answers():
            return [event for event in events if event.get("level") != "WARNING"]

        wait_until(answers, f"Core to render {template}")
        if "error" in answers()[0]:
            raise TemplateError(answers()[0]["error"])
        return answers()[0]["result"]

    async def test_condition(self, condition, variables):
        try:
            reply = self.client.command("test_condition", condition=condition, variables=variables)
        except Refused as refusal:
            raise TemplateError(str(refusal)) from None
        return reply["result"]

    def text(self, source):
        try:
            reply = self.client.command(
                "execute_script",
                sequence=[
                    {"variables": {"reply": {"text": f"text:{source}"}}},
                    {"stop": "", "response_variable": "reply"},
                ],
            )
        except Refused:
            return "error"
        return reply["response"]["text"]


def here(value, variables=None):
    assert value.is_local, value
    try:
        return value.render(variables or {}, Context(time.time(), ROME))
    except TemplateError:
        return "error"


async def there(rendering):
    try:
        return await rendering
    except TemplateError:
        return "error"


def steady(text):
    """Without memory addresses, and with 1e-07 spelt 1e-7, as Core's JSON library spells it."""
    return re.sub(r" at 0x[0-9a-f]+|(?<=\de-)0", "", text)


def test_every_local_function_answers_as_cores_does(make_house, monkeypatch):
    # Core reads a time without a zone in its process's zone, which an installation sets so.
    monkeypatch.setenv("TZ", ROME.key)
    core, differences = Core(make_house()), []
    for table in ("globals", "filters", "tests"):
        for name, function in sorted(getattr(SANDBOX, table).items()):
            if not name.isidentifier() or not callable(function) or name in UNSTEADY:
                continue
            answers = {source: here(Text(f"text:{source}")) for source in calls(name, table)}
            assert set(answers.values()) != {"error"}, f"{name} needs an entry in ARGUMENTS"
            differences += [
                f"{source}: {answer!r}, but Core gives {theirs!r}"
                for source, answer in answers.items()
                if steady(answer) != steady(theirs := core.text(source))
            ]
    assert not differences, "\n".join(differences)


async def test_whole_templates_give_cores_values_and_types(house):
    core = Core(house)
    for source in WHOLE_TEMPLATES:
        theirs = await there(core.render_template(source, {}))
        assert json.dumps(here(Value(source))) == json.dumps(theirs), source


@pytest.mark.parametrize("result", Result)
async def test_a_template_gives_the_same_wherever_it_is_rendered(house, result):
    core, context = Core(house), Context(time.time(), ROME)
    for x in ["1.10", " a ", "[1]", "{{ 7 * 7 }}", 1.5e-7, 3, True, None, [], {"a": ["2", None]}]:
        for source in [
            "{{ x }}",
            "{{- x -}}",
            "{{ x }}{{ result }}",
            "{{ missing }}",
            "{{ x, 1 }}",
        ]:
            template = Template(source)
            local = template.render({"x": x, "result": 1}, context, result)
            remote = await template.render_remotely({"x": x, "result": 1}, core, result)
            assert json.dumps(local) == json.dumps(remote), (source, x)


async def test_a_real_triggers_times_work_here_and_in_core(house):
    core, context = Core(house), Context(time.time(), ROME)
    house.set_state("sensor.template_door", "closed")
    watched = {"trigger": "state", "entity_id": "sensor.template_door", "for": {"milliseconds": 50}}
    events = house.admin.subscribe("subscribe_trigger", trigger=watched | {"to": "open"})
    house.set_state("sensor.template_door", "open", friendly_name="{{ Door }}")
    wait_until(lambda: events, "the trigger")
    variables = events[0]["variables"]
    check = "trigger.to_state.last_changed > trigger.from_state.last_changed - timedelta(0)"
    text = f"{{{{ {check} }}}} {{{{ trigger.for.microseconds }}}} {{{{ trigger.to_state.name }}}}"
    assert here(Text(text), variables) == "True 50000 {{ Door }}"
    remote = Text(text + " {{ states(trigger.entity_id) }}")
    assert await remote.render_remotely(variables, context, core) == "True 50000 {{ Door }} open"
    condition = Condition([f"{{{{ {check} and has_value(trigger.entity_id) }}}}"])
    assert await condition.render_remotely(variables, context, core) is True


async def test_conditions_hold_as_in_core(house):
    core, variables = Core(house), {"trigger": {"id": "dusk"}}
    leaves = [
        "{{ true }}",
        "{{ 'yes' }}",
        "{{ missing.key }}",
        {"condition": "trigger", "id": "dusk"},
        {"condition": "template", "value_template": "{{ false }}", "enabled": False},
        {"condition": "template", "value_template": False, "enabled": "{{ trigger is defined }}"},
    ]
    pairs = [[first, second] for first in leaves for second in leaves]
    for written in leaves + [{kind: pair} for kind in ("and", "or", "not") for pair in pairs]:
        condition = Condition(written)
        sent = condition.for_home_assistant(variables, Context(0))
        assert here(condition, variables) == await there(core.test_condition(*sent)), written


async def test_a_room_is_found_by_its_number_in_core_too(house):
    rooms = {"rooms": Value({1: "kitchen"}).render({}, Context(0))}
    lookups = Value("{{ rooms[states('sensor.none') | int(1)], rooms.get('1'), 1 in rooms }}")
    found = await lookups.render_remotely(rooms, Context(0), Core(house))
    assert found == ["kitchen", "kitchen", True]
