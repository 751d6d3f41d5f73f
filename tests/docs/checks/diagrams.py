"""Diagrams, whose boxes and arrows must name things that exist."""

import re

from rig.manual import ROOT
from ripresa.engine.effect import Phase

_IN_A_BOX = r"\| (\w+) \|"
_BEFORE_AN_ARROW = r"(\w+) <?-+>? "


def diagram(example, desk):
    known = {*Phase, *(path.name for path in (ROOT / "addon/ripresa").iterdir())}
    named = set(re.findall(_IN_A_BOX, example.text))
    if not named:
        named = set(
            re.findall(_BEFORE_AN_ARROW, example.text) + re.findall(r"-> (\w+)", example.text)
        )
    assert named, "It names nothing."
    assert named <= known, f"There is no layer or phase {named - known}."
