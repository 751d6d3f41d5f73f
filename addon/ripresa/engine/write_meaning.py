"""What a write's topic and payload show: what it targets, and whether it switches or opens."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ripresa.language.steps.write_values import switch_word

_PARTS = (
    "relay|channel|ch|zone|output|outlet|port|pin|gpio|valve|station|circuit|switch|socket|plug"
    "|sprinkler"
)
# Under these a number is a level, and not which of several is meant.
_LOADS = "pump|heater|boiler|fan|light|lamp|motor|siren"
_NUMBERED = "_?(id|no|nr|num|number|index|name)s?"
# Keys whose values say which part of a device is meant, or which attribute.
_CHANNEL_KEY = re.compile(
    f"({_PARTS}|id|index|idx|endpoint|node|unit|device|entity|name|room|area|group|bed|line|target"
    f"|address|addr|mac|slave)(e?s|{_NUMBERED})?|({_LOADS}){_NUMBERED}"
    "|command|cmd|action|method|op|operation|type|attribute|property"
)
# Keys that say how to write, and are not themselves written.
_MANNER_KEY = re.compile(
    "transition|duration|time|timer|timeout|on_time.*|off_wait_time|toggle_after|seconds|minutes"
    "|src|source|origin|timestamp|ts|token"
)
_DOORS = ("door", "gate", "garage", "cover", "shutter", "blind", "window")
# Under any other key a boolean is just a setting.
_POWER_KEY = re.compile(
    f"{_PARTS}|{_LOADS}|{'|'.join(_DOORS)}"
    "|on|state|power|open|value|status|turn|enabled?|active|running"
)
# `value: 0` is as likely a level, and `relay: 1` names a relay.
_BINARY_KEYS = ("on", "state", "power")
_BINARY_TOPIC = re.compile(
    r"(?:^|/)(?:on|state|power|relay|switch|valve|pump)[/_]?\d*(?:/(?:set|command|cmd))?$", re.I
)
_BINARY = {"0": False, "1": True}
_OPENING_WORDS = ("open", "unlock", "unlatch", "disarm", "disarmed")
_WORD = re.compile("[a-z]+")


@dataclass(slots=True)
class Meaning:
    targets: list[str]
    # The positions that it asks for: true is on, which a toggle may come to.
    positions: list[bool] = field(default_factory=list)
    # It opens a lock, a cover or a valve, or disarms an alarm.
    opens: bool = False
    # A door must not close by itself when its controller comes back tomorrow.
    closes_door: bool = False


def read_meaning(topic: str, payload: Any, correlation_id: str) -> Meaning:
    if isinstance(payload, str) and payload.lstrip().startswith(("{", "[")):
        try:
            payload = json.loads(payload)
        except (ValueError, RecursionError):
            return Meaning([topic])
    if not _has_keys(payload):
        position = switch_word(payload)
        if position is None and _BINARY_TOPIC.search(topic):
            position = _BINARY.get(str(payload))
        return _meaning([topic], {} if position is None else {"": position}, {"": payload})

    channels: list[str] = []
    written: list[str] = []
    switched: dict[str, bool] = {}
    values: dict[str, Any] = {}
    for path, key, value in _leaves(payload):
        if _MANNER_KEY.fullmatch(key) or correlation_id in str(value):
            continue
        values[key] = value
        position = _position(key, value)
        if position is not None:
            switched[path] = position
        elif _CHANNEL_KEY.fullmatch(key):
            channels.append(f"{path}={value}")
        else:
            written.append(path)
    # A write that switches answers for its switch alone. So an off displaces the on before it,
    # whatever else that set, and a write of another key displaces neither.
    thing = " ".join([topic, *sorted(channels)])
    targets = [f"{thing} {key}" for key in sorted(switched or written)]
    return _meaning(targets or [thing], switched, values)


def _meaning(targets: list[str], switched: dict[str, bool], values: dict[str, Any]) -> Meaning:
    if not values:
        return Meaning(targets)
    said = {value.strip().lower() for value in values.values() if isinstance(value, str)}
    names = {word.removesuffix("s") for word in _WORD.findall(" ".join(targets).lower())}
    is_on = any(switched.values())
    # "garage/light OFF" moves no door, but "garage/set CLOSE" and `{door: false}` do.
    is_moved = not said.isdisjoint(("close", "closed"))
    is_door = any(door in values or (is_moved and door in names) for door in _DOORS)
    is_raised = values.get("open") is True or values.get("position") not in (None, 0, "0")
    toggles = "toggle" in values or any(word.rpartition(".")[2] == "toggle" for word in said)
    return Meaning(
        targets,
        list(switched.values()) or ([True] if toggles else []),
        opens=not said.isdisjoint(_OPENING_WORDS)
        or is_raised
        or (is_on and (is_door or "valve" in names)),
        closes_door=is_door and not is_on and "valve" not in names,
    )


def _has_keys(value: Any) -> bool:
    return isinstance(value, dict) or (
        isinstance(value, list) and any(isinstance(item, dict) for item in value)
    )


def _leaves(tree: Any, above: str = "") -> Iterator[tuple[str, str, Any]]:
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if _has_keys(value):
            yield from _leaves(value, f"{above}{key}.")
        else:
            yield f"{above}{key}", str(key).lower(), value


def _position(key: str, value: Any) -> bool | None:
    stem = key.rstrip("0123456789_")
    if isinstance(value, bool):
        return value if _POWER_KEY.fullmatch(stem) else None
    position = switch_word(value)
    return _BINARY.get(str(value)) if position is None and stem in _BINARY_KEYS else position
