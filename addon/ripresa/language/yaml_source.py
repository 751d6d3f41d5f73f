"""YAML as plain JSON data that remembers its lines.

The tree is built from ruamel's events, so that limits apply before anything is expanded, and so
that an unquoted scalar means what a Home Assistant user meant: `on`, `22:30` and `0123` are text.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from ripresa.language.errors import FlowError, Problem
from ripresa.language.values import SECRET

MAX_FILE_BYTES = 256 * 1024
MAX_DEPTH = 100
# With every alias expanded, as a multiple of the largest file. Each value counts as 20 characters.
_MAX_EXPANSION = 4
_VALUE_WEIGHT = 20

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# Longer hexadecimal is a Zigbee address, more leading zeros make a code, and seven digits after a
# plus make a phone number.
_INTEGER = re.compile(r"(?!\+[0-9]{7})[-+]?(?:0?[0-9]|[1-9][0-9_]{0,99}|0x[0-9a-fA-F]{1,8})")
_FLOAT = re.compile(r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9](?=[eE]))(?:[eE][-+][0-9]+)?")
_MINUTES_OR_HOURS = re.compile(r"[1-9][0-9]*:[0-5]?[0-9]")
_DURATION_KEYS = {"delay", "timeout", "for", "late_after", "attention_timeout", "give_up_after"}
_LABEL_KEYS = {"version", "alias"}
# To a device, `07` and `1.10` are not `7` and `1.1`.
_HAS_PAYLOAD = (("write",), ("off",), ("query",))
_UNQUOTED_TEMPLATE = re.compile(r"(?:^|[:,\[-])\s*\{[{%]")
_QUOTE_IT = 'a template that starts a value must be in quotes: "{{ ... }}".'
_PASTED_SPACE = re.compile(r"^[ -]*\xa0|:\xa0")
_RETYPE_IT = "this line has non-breaking spaces, as text from a web page does. Type plain ones."

Where = tuple[str | int, ...]
# Given a tag such as `!include` and its text, returns the value. Raises ValueError to refuse.
# With one, the file is Home Assistant's own, and what is ambiguous is read as it is read there.
TagHandler = Callable[[str, str], Any]


@dataclass(slots=True)
class Source:
    file: str
    data: Any = None
    # For each mapping and list, by identity, the line of each key or index.
    lines: dict[int, dict[Any, int]] = field(default_factory=dict)
    secrets_used: dict[str, int] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)

    def line_of(self, parent: Any, key: Any) -> int | None:
        return self.lines.get(id(parent), {}).get(key)


def read_yaml(
    path: Path, *, max_bytes: int = MAX_FILE_BYTES, tags: TagHandler | None = None
) -> Source:
    try:
        with path.open("rb") as stream:
            content = stream.read(max_bytes + 1)
        _allow_size(len(content), str(path), max_bytes)
        return parse_yaml(content.decode("utf-8-sig"), str(path), max_bytes=max_bytes, tags=tags)
    except OSError as error:
        raise FlowError(Problem(str(path), 1, f"cannot be read: {error.strerror}.")) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FlowError(Problem(str(path), line, "this is not UTF-8. Save it as UTF-8.")) from None


def parse_yaml(
    text: str, file: str, *, max_bytes: int = MAX_FILE_BYTES, tags: TagHandler | None = None
) -> Source:
    _allow_size(len(text), file, max_bytes)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    builder = _Builder(Source(file), YAML(typ="safe").parse(text), max_bytes, tags)
    try:
        return builder.build()
    except YAMLError as error:
        raise FlowError(_explain(error, text, file)) from None


def _allow_size(size: int, file: str, max_bytes: int) -> None:
    if size > max_bytes:
        raise FlowError(Problem(file, 1, f"the file is larger than {max_bytes // 1024} KiB."))


def _explain(error: YAMLError, text: str, file: str) -> Problem:
    lines = text.split("\n")
    mark, opened = getattr(error, "problem_mark", None), getattr(error, "context_mark", None)
    if mark is None:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        return Problem(file, line, "there is a control character here. Is this a text file?")
    problem, context = getattr(error, "problem", ""), getattr(error, "context", None) or ""
    written = lines[min(mark.line, len(lines) - 1)]
    if "\t" in written[: mark.column + 1]:
        return Problem(file, mark.line + 1, "there is a tab here. YAML needs spaces.")
    if written.startswith("```"):
        return Problem(file, mark.line + 1, "this ``` line is Markdown, not YAML. Remove it.")
    for number in range(max(mark.line - 1, 0), min(mark.line + 1, len(lines))):
        if _PASTED_SPACE.search(lines[number]):
            return Problem(file, number + 1, _RETYPE_IT)
    if opened and "quoted scalar" in context:
        return Problem(file, opened.line + 1, "a quote that opens here is never closed.")
    if _UNQUOTED_TEMPLATE.search(re.sub(r'"[^"]*"|\'[^\']*\'', '""', written)):
        return Problem(file, mark.line + 1, _QUOTE_IT)
    if "mapping values" in problem:
        advice = "Check the indentation, and put text that holds ': ' in quotes."
    elif "alias" in context or re.search(r"cron: *\*", written):
        advice = "Text that starts with '*' goes in quotes."
    else:
        advice = "Check the indentation, quotes and brackets."
    return Problem(file, mark.line + 1, f"this is not valid YAML ({problem}). {advice}")


class _Builder:
    def __init__(
        self, source: Source, stream: Iterable[Any], max_bytes: int, tags: TagHandler | None
    ) -> None:
        self._source = source
        self._events: Iterator[Any] = iter(stream)
        self._tags = tags
        self._allowance = max_bytes * _MAX_EXPANSION
        self._weight = 0
        self._deepest = 0
        # Each anchor's value, weight and height.
        self._anchors: dict[str, tuple[Any, int, int]] = {}

    def build(self) -> Source:
        for event in self._events:
            if isinstance(event, events.NodeEvent):
                data = self._node(event, ())
                if data is not None:
                    if self._source.data is not None:
                        self._refuse(event, "a second YAML document starts here. Keep one.")
                    self._source.data = data
        return self._source

    def _refuse(self, event: Any, message: str) -> NoReturn:
        raise FlowError(Problem(self._source.file, _line(event), message))

    def _charge(self, event: Any, weight: int, depth: int) -> None:
        self._weight += weight
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            self._refuse(event, f"this is nested more than {MAX_DEPTH} levels deep.")
        if self._weight > self._allowance:
            limit_kib = self._allowance // 1024
            self._refuse(event, f"with its aliases expanded, the file passes {limit_kib} KiB.")

    def _node(self, event: Any, where: Where) -> Any:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                self._refuse(
                    event,
                    f"no anchor '&{event.anchor}' comes before this. "
                    "Text that starts with '*' goes in quotes.",
                )
            value, weight, height = self._anchors[event.anchor]
            self._charge(event, weight, len(where) + height)
            return value
        weight_before, deepest_before, self._deepest = self._weight, self._deepest, 0
        self._charge(event, _VALUE_WEIGHT + len(getattr(event, "value", "")), len(where))
        if isinstance(event, events.ScalarEvent):
            value = self._scalar(event, where)
        elif event.tag:
            self._refuse(event, f"the tag '{event.tag}' is not supported here.")
        elif isinstance(event, events.MappingStartEvent):
            value = self._mapping(where)
        else:
            value = self._list(where)
        if event.anchor:
            height = self._deepest - len(where)
            self._anchors[event.anchor] = (value, self._weight - weight_before, height)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _list(self, where: Where) -> list[Any]:
        items: list[Any] = []
        lines = self._source.lines[id(items)] = {}
        while not isinstance(event := next(self._events), events.SequenceEndEvent):
            lines[len(items)] = _line(event)
            items.append(self._node(event, (*where, len(items))))
        return items

    def _mapping(self, where: Where) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        lines = self._source.lines[id(mapping)] = {}
        written: set[str] = set()
        while not isinstance(event := next(self._events), events.MappingEndEvent):
            key = self._key(event, where)
            value_event = next(self._events)
            value = self._node(value_event, (*where, key))
            if value is None and not _has_colon(event, value_event):
                key = self._key_alone(event, key)
            if key == "<<" and not event.style:
                for merged in value if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        self._refuse(event, "'<<' merges mappings, and this is not one.")
                    for name in merged:
                        mapping.setdefault(name, merged[name])
                        lines.setdefault(name, self._source.line_of(merged, name) or _line(event))
                continue
            if key in written and mapping[key] != value and self._tags is None:
                self._refuse(
                    event, f"'{key}' was already given on line {lines[key]}. Is a '- ' missing?"
                )
            written.add(key)
            mapping[key], lines[key] = value, _line(event)
        return mapping

    def _key(self, event: Any, where: Where) -> str:
        if isinstance(event, events.MappingStartEvent):
            self._refuse(event, _QUOTE_IT)
        # Read as a label, so that it keeps its spelling.
        key = self._node(event, (*where, "alias"))
        if isinstance(key, dict | list):
            self._refuse(event, "a key must be plain text.")
        return str(getattr(event, "value", key))

    def _key_alone(self, event: Any, key: str) -> str:
        """YAML reads `{state:ON}`, `{boolean:}` and the end of `{degrees: 21,5}` as bare keys."""
        if not key.endswith(":") and self._tags is None:
            self._refuse(
                event,
                f"'{key}' has no value. Put a space after each ':', a '.' in a number, and "
                "quotes around text that holds a ','.",
            )
        return key.removesuffix(":")

    def _scalar(self, event: Any, where: Where) -> Any:
        text: str = event.value
        if not text.isascii():
            # JSON spells an emoji as two escapes, which YAML leaves as two halves.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if event.tag:
            return self._tagged(event, text)
        if event.style:
            return text
        if text.startswith("\xa0") or re.match(r"\w+:\xa0", text):
            self._refuse(event, _RETYPE_IT)
        key = where[-1] if where else None
        if key == "payload" and where[-2:-1] in _HAS_PAYLOAD and _WORDS.get(text, "") is not None:
            return text
        if text in _WORDS:
            return _WORDS[text]
        if key in _LABEL_KEYS and (len(where) <= 2 or key == "alias"):
            return text
        if _INTEGER.fullmatch(text):
            return int(text.replace("_", ""), 16 if "x" in text else 10)
        if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
            return float(text)
        if key in _DURATION_KEYS and "data" not in where and _MINUTES_OR_HOURS.fullmatch(text):
            if self._tags:
                return f"00:{text}"
            self._refuse(
                event,
                f"Home Assistant reads {text} as minutes and seconds, but in quotes as hours and "
                f'minutes. Write "00:{text}" or "{text}:00".',
            )
        if where[-2:-1] == ("variables",):
            return self._variable(event, text)
        return text

    def _variable(self, event: Any, text: str) -> str | bool:
        """No schema says what a variable is, and the text "no" would count as true."""
        if text.lower() in ("yes", "no"):
            return text.lower() == "yes"
        if text.lower() in ("on", "off"):
            if self._tags:
                return text.lower() == "on"
            message = f'{text} is text here, and a boolean in Home Assistant. Write "{text}", true '
            self._source.warnings.append(
                Problem(self._source.file, _line(event), f"{message}or false.")
            )
        return text

    def _tagged(self, event: Any, text: str) -> Any:
        tag = str(event.tag)
        if tag == SECRET:
            self._source.secrets_used.setdefault(text, _line(event))
            return {SECRET: text}
        if tag == "tag:yaml.org,2002:str":
            return text
        if self._tags is None:
            hint = (
                " `ripresa import` fills it in." if tag.startswith(("!include", "!input")) else ""
            )
            self._refuse(event, f"'{tag}' is not supported in a flow, only '!secret' is.{hint}")
        try:
            return self._tags(tag, text)
        except ValueError as error:
            self._refuse(event, str(error))


def _has_colon(key: Any, value: Any) -> bool:
    return ":" in key.end_mark.buffer[key.end_mark.pointer : value.end_mark.pointer]


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
