"""From what a template produced to plain JSON."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable
from typing import Any

from jinja2 import Undefined

from ripresa.language.errors import TemplateError
from ripresa.language.templates.limits import allow

# The journal reads back 200 levels, its own included.
MAX_DEPTH = 100
# No leading zero and no exponent: "007" and "1e3" stay text.
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)")
_WORDS = {"True": True, "False": False, "None": None}
_MAY_BE_A_CONTAINER = re.compile(r"[\[{(]|set\(\)|(?:[-+.'\"0-9]|True|False|None)[^,]*,")


def parse(text: str) -> Any:
    """Read rendered text as Home Assistant does: as a Python literal, unless that is a string."""
    if text in _WORDS:
        return _WORDS[text]
    try:
        if _NUMBER.fullmatch(text):
            return plain(float(text)) if "." in text else int(text)
        if _MAY_BE_A_CONTAINER.match(text):
            value = literal(text)
            if isinstance(value, list | dict | tuple | set):
                return plain(value)
    except ValueError:
        pass
    return text


def literal(text: str) -> Any:
    """The Python literal that the text spells, else the text."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text


def is_plain(value: Any) -> bool:
    kind = type(value)
    if kind is list:
        return all(map(is_plain, value))
    if kind is dict:
        return all(type(key) is str and is_plain(item) for key, item in value.items())
    return value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value))


def plain(value: Any, depth: int = 0) -> Any:
    """A copy as JSON. Whatever JSON has no type for becomes the text that it prints as."""
    kind = type(value)
    if value is None or kind is int or kind is bool:
        return value
    if kind is str:
        # Half of a surrogate pair could not be stored.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if kind is float:
        return value if math.isfinite(value) else str(value)
    if depth >= MAX_DEPTH:
        raise TemplateError(f"it makes a value nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict):
        return {as_key(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, Undefined):
        return None
    if isinstance(value, set):
        # A set's own order differs from one process to the next.
        return sorted(map(plain, value), key=repr)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        items = [plain(item, depth + 1) for item in value]
        allow(len(items))
        return items
    return "".join(str(value))


def as_key(key: Any) -> str:
    key = plain(key)
    return key if isinstance(key, str) else json.dumps(key)
