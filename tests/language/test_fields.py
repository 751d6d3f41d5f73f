import pytest

from ripresa.language.definition import load_text
from ripresa.language.errors import InputError
from ripresa.language.fields import check_input

FEEDER = load_text(
    "feed",
    """
    fields:
      portions: {default: 1, selector: {number: {min: 1, max: 3}}}
      cat: {required: yes, selector: {select: {options: [Mia, {value: 2, label: Second}]}}}
      quiet: {selector: {boolean: }}
      bowls: {default: [], selector: {entity: {multiple: true, filter: {domain: switch}}}}
      soak: {selector: {duration: }}
      at: {selector: {time: }}
      note: {selector: {text: }}
      extra: {selector: {object: }}
    sequence: []
    """,
).flow


def test_defaults_fill_in_and_undeclared_input_passes():
    checked = check_input(FEEDER, {"cat": "Mia", "portions": None, "by": "Anna"})
    assert checked == {"cat": "Mia", "portions": 1, "bowls": [], "by": "Anna"}
    checked["bowls"].append("switch.left")
    assert check_input(FEEDER, {"cat": "Mia"})["bowls"] == []


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("portions", "2", 2),
        ("portions", " 2.5 ", 2.5),
        ("cat", 2, "2"),
        ("quiet", "off", False),
        ("bowls", "Switch.Left", ["switch.left"]),
        ("soak", "90s", {"hours": 0, "minutes": 1, "seconds": 30}),
        ("soak", {"minutes": "5"}, {"minutes": 5}),
        ("at", "7:30", "7:30"),
        ("note", "{{ 1 }}", "{{ 1 }}"),
        ("extra", {"a": "1"}, {"a": "1"}),
    ],
)
def test_input_is_converted_by_its_selector(name, given, expected):
    assert repr(check_input(FEEDER, {"cat": "Mia", name: given})[name]) == repr(expected)


@pytest.mark.parametrize(
    ("name", "given", "says"),
    [
        ("portions", 4, "'portions' must be at most 3, not 4."),
        ("portions", "0", "at least 1"),
        ("portions", "nan", "must be a number"),
        ("portions", "1,5", "must be a number"),
        ("portions", True, "must be a number"),
        ("cat", "Rex", "one of Mia, 2"),
        ("cat", None, "'cat' is required"),
        ("quiet", "maybe", "true or false"),
        ("bowls", ["lock.front"], "entity of switch"),
        ("soak", {"weeks": 1}, "duration"),
        ("at", "25:00", "look like 07:30"),
        ("note", {}, "must be text"),
    ],
)
def test_bad_input_is_refused_by_name(name, given, says):
    with pytest.raises(InputError, match=says):
        check_input(FEEDER, {"cat": "Mia", name: given})
