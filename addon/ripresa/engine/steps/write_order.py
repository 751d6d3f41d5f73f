"""Turns a `write` step into an order: the request, what it targets, and whether it switches."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from ripresa.engine.effect import Order
from ripresa.engine.write_meaning import Meaning, read_meaning
from ripresa.language.steps.write import Confirm, Write, WriteStep
from ripresa.language.steps.write_values import DeviceValue
from ripresa.language.topics import check_topic
from ripresa.language.values import TemplateError

# Renders a value in the step's scope, with some more variables on top.
Render = Callable[[Any, Mapping[str, Any]], Any]
Variables = Callable[[Iterable[str]], dict[str, Any]]

DEFAULT_TIMEOUT_S = 10.0
# What the driver gives to the templates that judge a report.
REPORT_NAMES = frozenset(
    {"value", "value_json", "topic", "correlation_id", "nonce", "witness", "witness_before"}
)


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

    meaning = read_meaning(topic, payload, correlation_id)
    label = topic
    if write.target:
        label = render(write.target, scope)
        meaning.targets = [label]
    switches = write.switches or ("on" if write.for_ else _switches(write, scope, meaning))
    effect_class = step.effect or write.effect or "once"
    safe = write.safe if step.safe is None else step.safe
    if safe is None:
        safe = switches == "off" and effect_class == "set" and not meaning.closes_door
    is_risky = render(write.risky, scope) if write.risky else meaning.opens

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
        # A question changes nothing, and so must not displace a pending "off".
        targets=[] if effect_class == "read" else meaning.targets,
        readable=confirm is not None,
        has_witness=confirm is not None and confirm.witness is not None,
        witness_reliable=confirm is not None and confirm.witness_reliable,
        timeout_s=timeout_s,
        switches=switches,
        safe=safe,
        risky=True if is_risky else None,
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


def _topic(render: Render, value: Any, scope: dict[str, Any]) -> str:
    topic: str = render(value, scope)
    if not value.is_constant:
        # Only an author may write a wildcard, so none may come out of a template.
        try:
            check_topic(topic)
        except ValueError as error:
            raise TemplateError(f"Cannot write: {error}") from None
    return topic


def _confirm(
    render: Render, confirm: Confirm, scope: dict[str, Any], variables: Variables
) -> dict[str, Any]:
    """All that the driver needs to judge reports, long after the step's scope is gone."""
    query = confirm.query
    sources, names = confirm.judges
    request = sources | {
        "topics": [_topic(render, topic, scope) for topic in confirm.topic],
        "availability": [_topic(render, topic, scope) for topic in confirm.availability],
        "variables": variables(sorted(names - REPORT_NAMES - scope.keys())) | scope,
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


def _switches(write: Write, scope: dict[str, Any], meaning: Meaning) -> Literal["on", "off"] | None:
    positions = [
        scope["wanted"][name]
        for name, item in write.wanted.items()
        if item.type in ("switch", "setting") and isinstance(scope["wanted"][name], bool)
    ] or meaning.positions
    if not positions:
        return None
    return "on" if any(positions) else "off"
