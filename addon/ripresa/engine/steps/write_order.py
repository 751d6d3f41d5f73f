"""Turns a `write` step into an order: the request, what it targets, and whether it switches."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

from ripresa.engine.effect import Order
from ripresa.language.steps.write import Confirm, Write, WriteStep
from ripresa.language.steps.write_values import DeviceValue, switch_word, topic_fault
from ripresa.language.values import TemplateError

# Renders a value in the step's scope, with some more variables on top.
Render = Callable[[Any, Mapping[str, Any]], Any]
Variables = Callable[[Iterable[str]], dict[str, Any]]

DEFAULT_TIMEOUT_S = 10.0
# What the driver gives to the templates that judge a report.
REPORT_NAMES = frozenset(
    {"value", "value_json", "topic", "correlation_id", "nonce", "witness", "witness_before"}
)
# Keys whose values say which part of a device is meant, or which attribute.
CHANNEL_KEY = re.compile(
    "relay|channel|ch|zone|id|index|idx|output|outlet|port|pin|gpio|valve|station|circuit|endpoint"
    "|node|nodeid|unit|device|device_id|entity|entity_id|name|room|target|switch|socket"
)
VERB_KEY = re.compile("command|cmd|action|method|op|operation|type|attribute|property")
# Keys that say how to write, and are not themselves written.
MANNER_KEY = re.compile(
    "transition|duration|time|timer|timeout|on_time.*|off_wait_time|toggle_after|seconds|minutes"
    "|src|source|origin|timestamp|ts|token"
)
# Keys under which a boolean switches. Elsewhere it is just a setting.
POWER_KEY = re.compile("on|state|power|open|value|status|turn|enabled|running")


def describe(render: Render, step: WriteStep, correlation_id: str, variables: Variables) -> Order:
    """Raises TemplateError for a value, a topic or a timeout that cannot be used."""
    write = step.write
    scope = {}
    if write.given or write.wanted:
        scope = {"given": _typed(render, write.given), "wanted": _typed(render, write.wanted)}
    topic = _topic(render, write.topic, scope)
    payload = render(write.payload, scope)
    confirm = write.confirm
    timeout_s = render(confirm.timeout, scope) if confirm else DEFAULT_TIMEOUT_S
    if not 0 < timeout_s < math.inf:
        raise TemplateError("The timeout of 'confirm' must be more than 0 seconds.")

    targets, positions = _read_payload(topic, payload, correlation_id)
    label = topic
    if write.target:
        label = render(write.target, scope)
        targets = [label]
    if write.wanted:
        positions = _wanted_positions(write, scope["wanted"]) or positions
    switches = write.switches or ("on" if write.for_ else _switches(positions))
    effect_class = step.effect or write.effect or "once"
    safe = write.safe if step.safe is None else step.safe
    if safe is None:
        safe = switches == "off" and effect_class == "set"

    return Order(
        kind="mqtt",
        link="mqtt",
        effect_class=effect_class,
        request={
            "topic": topic,
            "payload": encode_payload(payload),
            "confirm": confirm and _confirm(render, confirm, scope, variables),
        },
        label=label,
        targets=targets,
        readable=confirm is not None,
        has_witness=confirm is not None and confirm.witness is not None,
        witness_reliable=confirm is not None and confirm.witness_reliable,
        timeout_s=timeout_s,
        switches=switches,
        safe=safe,
        risky=True if write.risky and render(write.risky, scope) else None,
    )


def encode_payload(payload: Any) -> str:
    """Text goes as it is, nothing as an empty message, and all else as JSON."""
    if payload is None or isinstance(payload, str):
        return payload or ""
    return json.dumps(payload, ensure_ascii=False, separators=(",", ":"))


def _typed(render: Render, values: dict[str, DeviceValue]) -> dict[str, Any]:
    try:
        return {name: item.convert(name, render(item.value, {})) for name, item in values.items()}
    except ValueError as error:
        raise TemplateError(str(error)) from error


def _topic(render: Render, value: Any, scope: dict[str, Any], *, is_filter: bool = False) -> str:
    topic: str = render(value, scope)
    # Only an author may write a wildcard, so none may come out of a template.
    fault = topic_fault(topic, is_filter=is_filter and value.is_constant)
    if fault:
        raise TemplateError(f"Cannot write: {fault}.")
    return topic


def _confirm(
    render: Render, confirm: Confirm, scope: dict[str, Any], variables: Variables
) -> dict[str, Any]:
    """All that the driver needs to judge reports, long after the step's scope is gone."""
    query = confirm.query
    templates = {
        "until": confirm.until,
        "witness": confirm.witness,
        "when": confirm.when,
        "refused": confirm.refused,
        "query_payload": query.payload if query else None,
    }
    present = {key: value for key, value in templates.items() if value is not None}
    names = {name for value in present.values() for name in value.names} - REPORT_NAMES
    request: dict[str, Any] = {key: value.source for key, value in present.items()}
    request |= {
        "topics": [_topic(render, topic, scope, is_filter=True) for topic in confirm.topic],
        "availability": [
            _topic(render, topic, scope, is_filter=True) for topic in confirm.availability
        ],
        "variables": variables(sorted(names - scope.keys())) | scope,
        "settle_s": render(confirm.settle, scope) if confirm.settle else 0,
        "silent_when_unchanged": confirm.silent_when_unchanged,
        "cached": confirm.cached,
    }
    if query:
        request["query"] = {
            "topic": _topic(render, query.topic, scope),
            "after_s": render(query.after, scope) if query.after else None,
        }
    return request


def _wanted_positions(write: Write, wanted: dict[str, Any]) -> list[bool]:
    return [wanted[name] for name, item in write.wanted.items() if item.type == "switch"]


def _switches(positions: list[bool]) -> Literal["on", "off"] | None:
    if not positions:
        return None
    return "on" if any(positions) else "off"


def _read_payload(topic: str, payload: Any, correlation_id: str) -> tuple[list[str], list[bool]]:
    """What a payload writes to, and the on (true) and off (false) positions that it asks for."""
    if isinstance(payload, str) and payload.lstrip().startswith("{"):
        try:
            payload = json.loads(payload)
        except (ValueError, RecursionError):
            return [topic], []
    if not isinstance(payload, dict):
        position = switch_word(payload)
        return [topic], [] if position is None else [position]

    channels: list[str] = []
    written: list[str] = []
    switched: dict[str, bool] = {}
    for path, key, value in _leaves(payload):
        if MANNER_KEY.fullmatch(key) or correlation_id in str(value):
            continue
        position = _position(key, value)
        if position is not None:
            switched[path] = position
        elif CHANNEL_KEY.fullmatch(key) or VERB_KEY.fullmatch(key):
            channels.append(f"{path}={value}")
        else:
            written.append(path)
    # A write that switches answers for its switch alone. So an off displaces the on before it,
    # whatever else that set, and a write of another key displaces neither.
    keys = list(switched) or written
    thing = " ".join([topic, *sorted(channels)])
    return [f"{thing} {key}" for key in sorted(keys)] or [thing], list(switched.values())


def _leaves(mapping: dict[Any, Any], above: str = "") -> Iterator[tuple[str, str, Any]]:
    for key, value in mapping.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{above}{key}.")
        else:
            yield f"{above}{key}", str(key).lower(), value


def _position(key: str, value: Any) -> bool | None:
    stem = key.rstrip("0123456789_")
    if isinstance(value, bool):
        return value if POWER_KEY.fullmatch(stem) or CHANNEL_KEY.fullmatch(stem) else None
    if isinstance(value, int):
        # `value: 0` is as likely a level, and `relay: 1` names a relay.
        return bool(value) if value in (0, 1) and stem in ("on", "state", "power") else None
    return switch_word(value)
