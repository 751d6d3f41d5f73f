"""Jinja templates with Home Assistant's meaning. Importing this package does not import Jinja."""

from enum import Enum, auto
from typing import Any


class Result(Enum):
    PARSED = auto()  # the text, read back as Home Assistant does
    EXACT = auto()  # a lone expression's own value, else the text
    TEXT = auto()


def is_template(value: Any) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value or "{#" in value)
