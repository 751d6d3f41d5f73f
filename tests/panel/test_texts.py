"""The panel has every text that it asks for, in every language."""

import json
import re
from pathlib import Path

from ripresa.engine import questions
from ripresa.engine.run import Status
from ripresa.interfaces import panel
from ripresa.language.steps.base import KINDS

STATIC = Path(panel.__file__).with_name("static")
TEXTS = json.loads((STATIC / "texts.json").read_text())
SCRIPTS = "\n".join(path.read_text() for path in STATIC.glob("*.js"))


def test_each_text_has_three_languages_with_the_same_blanks():
    for key, versions in TEXTS.items():
        blanks = {frozenset(re.findall(r"\{\w+\}", text)) for text in versions}
        assert (len(versions), len(blanks)) == (3, 1), key


def test_no_text_is_missing():
    choices = {choice for offered in questions.CHOICES.values() for choice in offered}
    wanted = {
        *re.findall(r'\bt\("([\w.]+)"', SCRIPTS),
        *(f"status.{status}" for status in Status),
        *(f"kind.{kind}" for kind in KINDS),
        *(f"means.{choice}" for choice in choices),
    }
    assert wanted - TEXTS.keys() == set()


def test_nothing_is_ever_parsed_as_markup():
    assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|DOMParser|\beval\(", SCRIPTS)
