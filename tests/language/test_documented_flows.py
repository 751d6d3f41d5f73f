"""Every flow that the manual shows, and every example, loads and passes the editor's schema."""

import re
import textwrap
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from ripresa.language.definition import load_text
from ripresa.language.names import is_flow_file
from ripresa.language.schema import flow_schema
from ripresa.language.steps.base import markers
from ripresa.language.templates import functions, time_functions
from ripresa.language.values import is_secret
from ripresa.language.yaml_source import parse_yaml

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^( *)```ya?ml\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def documented():
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]):
        text = page.read_text(encoding="utf-8")
        for block in BLOCK.finditer(text):
            flow = textwrap.dedent(block[2])
            first_keys = re.match(r"(?:#.*\n)*- \{?(\w+):", flow)
            if first_keys and first_keys[1] in (*markers(), "id"):
                flow = f"sequence:\n{flow}"
            if re.search(r"^(sequence:|actions:\s*[-[])", flow, re.MULTILINE):
                line = text.count("\n", 0, block.start()) + 1
                yield pytest.param(flow, None, id=f"{page.relative_to(ROOT)}:{line}")
    for path in sorted(ROOT.glob("flows/*")):
        if is_flow_file(path.name):
            yield pytest.param(path.read_text(encoding="utf-8"), path.parent, id=path.name)


def as_an_editor_sees_it(node):
    if isinstance(node, dict):
        return "secret" if is_secret(node) else {k: as_an_editor_sees_it(node[k]) for k in node}
    return [as_an_editor_sees_it(item) for item in node] if isinstance(node, list) else node


@pytest.mark.parametrize(("text", "folder"), list(documented()))
def test_a_documented_flow_loads(text, folder):
    load_text("example", text, folder=folder)
    Draft7Validator(flow_schema()).validate(as_an_editor_sees_it(parse_yaml(text, "example").data))


def test_the_manual_names_every_function_that_is_evaluated_locally():
    manual = (ROOT / "docs/flows.md").read_text(encoding="utf-8")
    table = manual.partition("| Evaluated locally |")[2].partition("\n\n")[0]
    tables = [(each.GLOBALS, each.FILTERS, each.TESTS) for each in (functions, time_functions)]
    assert set(re.findall(r"`(\w+)`", table)) == set().union(*tables[0], *tables[1])
