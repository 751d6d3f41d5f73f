"""Works out what a device must report, from the templates by which a write judges its reports."""

import json
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from itertools import combinations, islice, product
from typing import Any

from jinja2 import nodes

from ripresa.connections.broker import Message
from ripresa.drill.devices.device import as_mapping, encode
from ripresa.effects.mqtt_reports import Judge
from ripresa.engine.effect import Effect, Reading
from ripresa.language.templates.sandbox import SANDBOX
from ripresa.language.values import Context

# The keys that lead to a value in a report. None at all stand for the whole report.
Slot = tuple[str, ...]

MAX_TRIES = 3000
_AT_REST: tuple[Any, ...] = (0, "", False, [], True, 1)
NOTHING = object()


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def _path(node: nodes.Node, variables: dict[str, Any]) -> Slot | None:
    """A variable's name, and the keys that are looked up in it."""
    key: Any = NOTHING
    match node:
        case nodes.Name(name=name):
            return (name,)
        case (
            nodes.Call(
                node=nodes.Getattr(node=inner, attr="get"), args=[nodes.Const(value=key), *_]
            )
            | nodes.Getattr(node=inner, attr=key)
            | nodes.Getitem(node=inner, arg=nodes.Const(value=key))
        ):
            pass
        case nodes.Getitem(node=inner, arg=arg) if path := _path(arg, variables):
            key = _at(variables, path)
    above = None if key in (NOTHING, "get") else _path(inner, variables)
    return above and (*above, str(key))


@lru_cache(maxsize=256)
def _nodes(template: str) -> list[nodes.Node]:
    return list(SANDBOX.parse(template).find_all(nodes.Node))


def _clues(confirm: dict[str, Any]) -> tuple[list[Slot], list[Any]]:
    """The parts of a report that the templates read, and the constants in them."""
    sources = leaves([confirm.get(key) for key in ("until", "witness", "when")])
    every = [node for source in sources if isinstance(source, str) for node in _nodes(source)]
    paths = (_path(node, confirm["variables"]) for node in every)
    read = {path[1:] for path in paths if path and path[0] == "value_json"}
    slots = [a for a in sorted(read) if not any(a != b and a == b[: len(a)] for b in read)]
    return slots or [()], [node.value for node in every if isinstance(node, nodes.Const)]


def _at(report: Any, slot: Slot) -> Any:
    for key in slot:
        report = report.get(key, NOTHING) if isinstance(report, dict) else NOTHING
    return report


def _with(report: Any, values: Iterable[tuple[Slot, Any]]) -> Any:
    top = {"": deepcopy(report)}
    for slot, value in values:
        *above, last = ("", *slot)
        inner = top
        for key in above:
            if not isinstance(inner.get(key), dict):
                inner[key] = {}
            inner = inner[key]
        inner[last] = value
    return top[""]


class Reports:
    """Tries likely values in each slot, and lets the engine's own judge say which will do."""

    def __init__(self, effect: Effect, context: Context) -> None:
        self._effect = replace(effect, sends=1)
        self._confirm = confirm = effect.order.request["confirm"]
        self._judge = Judge(confirm, lambda: context)
        self.topic: str = confirm["topics"][0].replace("+", "any").replace("#", "any")
        self._slots, self._constants = _clues(confirm)

    def read(self, topic: str, payload: bytes, before: Any, nonce: str = "") -> Reading | None:
        effect = replace(self._effect, witness_before=before)
        verdict = self._judge.judge(effect, Message(topic, payload), nonce, fresh=True)
        return verdict if isinstance(verdict, Reading) else None

    def query(self, nonce: str) -> bytes:
        return self._judge.query_payload(self._effect, nonce)

    def _witness(self, report: Any) -> Any:
        reading = self.read(self.topic, encode(report), None)
        return reading and reading.witness

    def at_rest(self, report: Any) -> Any:
        """The report with whatever it lacks, as it stands before this write."""
        absent = [slot for slot in self._slots if _at(report, slot) is NOTHING]
        if not absent:
            return report
        report = None if report is NOTHING else report
        for values in islice(product(_AT_REST, repeat=len(absent)), MAX_TRIES):
            tried = _with(report, zip(absent, values, strict=True))
            reading = self.read(self.topic, encode(tried), self._witness(tried))
            if reading and not reading.landed:
                return tried
        return _with(report, ((slot, 0) for slot in absent))

    def after_write(self, report: Any) -> Any:
        """The least change to the report that shows the write, or NOTHING."""
        before = self._witness(report)
        must_move = self._effect.order.effect_class == "once" and before is not None
        fallback = NOTHING
        for tried in islice(self._changes(report), MAX_TRIES):
            reading = self.read(self.topic, encode(tried), before)
            if reading and reading.landed:
                if not must_move or reading.witness != before or reading.names_us:
                    return tried
                fallback = tried if fallback is NOTHING else fallback
        return fallback

    def _changes(self, report: Any) -> Iterator[Any]:
        yield report
        text = self._effect.order.request["payload"]
        if self._effect.order.effect_class == "set" and (echo := as_mapping(text)):
            yield (report if isinstance(report, dict) else {}) | echo
        for count in range(1, len(self._slots) + 1):
            for slots in combinations(self._slots, count):
                for values in product(*(self._values(_at(report, slot)) for slot in slots)):
                    yield _with(report, zip(slots, values, strict=True))

    def _values(self, now: Any) -> list[Any]:
        text, correlation_id = self._effect.order.request["payload"], self._effect.correlation_id
        known = [*leaves(as_mapping(text) or text), *self._constants]
        known += leaves(self._confirm["variables"])
        numbers = [value for value in known if type(value) in (int, float)]
        values = [now + step for step in (1, *numbers)] if type(now) in (int, float) else []
        values += [correlation_id, *known, *(n + step for n in numbers for step in (1, -1))]
        values += [True, False, [*(now if isinstance(now, list) else ()), correlation_id]]
        return list({json.dumps(value): value for value in values}.values())
