"""Gives back to variables what the trip through JSON took, such as times and numeric keys.

Times are revived only where Home Assistant itself puts them. A device's payload that happens to
look like a time stays text.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Any

REVIVED_NAMES = frozenset({"trigger", "wait", "this"})
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]*")


@dataclass(frozen=True, slots=True)
class _Leaf:
    # Jinja that restores the value at `{}`.
    remote: str


_TIME = _Leaf("as_datetime({})")
_LOCAL_TIME = _Leaf("as_local(as_datetime({}))")
_SPAN = _Leaf("timedelta(seconds={})")
_STATE = {"last_changed": _TIME, "last_updated": _TIME, "last_reported": _TIME}
_TRIGGER = {
    "from_state": _STATE,
    "to_state": _STATE,
    "zone": _STATE,
    "event": {"time_fired": _TIME, "data": {"old_state": _STATE, "new_state": _STATE}},
    "now": _LOCAL_TIME,
    "for": _SPAN,
    "offset": _SPAN,
}
_SHAPES: dict[str, Any] = {
    "trigger": _TRIGGER,
    "wait": {"trigger": _TRIGGER},
    "this": {**_STATE, "attributes": {"last_triggered": _TIME}},
}


def revive(name: str, value: Any, zone: tzinfo) -> Any:
    """The variable as a local template sees it."""
    return _revive(_SHAPES[name], value, zone)


def _revive(shape: Any, value: Any, zone: tzinfo) -> Any:
    if isinstance(shape, _Leaf):
        restored = _restore(shape, value)
        if restored is None:
            return value
        return restored.astimezone(zone) if shape is _LOCAL_TIME else restored
    if not isinstance(value, dict):
        return value
    revived = {key: _revive(shape[key], value[key], zone) for key in shape if key in value}
    return {**_properties(shape, value), **value, **revived}


def _restore(leaf: _Leaf, value: Any) -> Any:
    try:
        if leaf is _SPAN:
            return timedelta(seconds=value["total_seconds"] if isinstance(value, dict) else value)
        return datetime.fromisoformat(value)
    except (ValueError, TypeError, KeyError, OverflowError):
        return None


def _properties(shape: Any, state: dict[str, Any]) -> dict[str, Any]:
    if "last_changed" not in shape or not isinstance(state.get("entity_id"), str):
        return {}
    domain, _, object_id = state["entity_id"].partition(".")
    attributes = state.get("attributes")
    name = attributes.get("friendly_name") if isinstance(attributes, dict) else None
    return {"domain": domain, "object_id": object_id, "name": name or object_id.replace("_", " ")}


def for_home_assistant(
    names: frozenset[str], only_looked_in: frozenset[str], variables: Mapping[str, Any]
) -> tuple[str, dict[str, Any]]:
    """The variables to send, and Jinja to put before a template so that it sees them revived.

    That Jinja holds only names and the paths above. The data itself travels as variables.
    """
    sent = {name: variables[name] for name in sorted(names) if name in variables}
    prelude = ""
    for name in sorted(REVIVED_NAMES.intersection(sent)):
        sent[name], expression = _prepare(_SHAPES[name], sent[name], name)
        if expression != name:
            prelude += f"{{% set {name} = {expression} %}}"
    for name in sorted(only_looked_in.intersection(sent)):
        if isinstance(sent[name], dict) and all(map(_WHOLE_NUMBER.fullmatch, sent[name])):
            # Its keys may have been numbers. Nothing loops over it, so it can have both kinds.
            numbered = f"zip({name} | map('int'), {name}.values())"
            prelude += f"{{% set {name} = dict({numbered}, **{name}) %}}"
    return prelude, sent


def _prepare(shape: Any, value: Any, path: str) -> tuple[Any, str]:
    if isinstance(shape, _Leaf):
        restored = _restore(shape, value)
        if restored is None:
            return value, path
        return restored.total_seconds() if shape is _SPAN else value, shape.remote.format(path)
    if not isinstance(value, dict):
        return value, path
    value = {**_properties(shape, value), **value}
    changes = ", ".join(_prepare_keys(shape, value, path))
    return value, f"dict({path}, **{{{changes}}})" if changes else path


def _prepare_keys(shape: Any, value: dict[str, Any], path: str) -> Iterator[str]:
    for key in shape:
        if key in value:
            inner = f"{path}[{json.dumps(key)}]"
            value[key], expression = _prepare(shape[key], value[key], inner)
            if expression != inner:
                yield f"{json.dumps(key)}: {expression}"
