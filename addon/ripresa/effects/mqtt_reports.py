"""What one message from a device says about one write."""

import contextlib
import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ripresa.connections.broker import Message
from ripresa.engine.effect import Effect, Outcome, Reading
from ripresa.engine.steps.write_order import encode_payload
from ripresa.language.steps.base import AnyValue
from ripresa.language.values import Condition, Context, Exact, TemplateError

MAX_REPORT_BYTES = 256 * 1024
DETAIL_LENGTH = 200
# A new device reports "no last ID yet" as null, and that is knowledge. None would mean unknown.
NULL_WITNESS = {"witness": None}

_LONE_EXPRESSION = re.compile(r"\{\{-?([^{}]*?)-?\}\}")
_AVAILABILITY_WORDS = {
    **dict.fromkeys(("online", "true", "1", "on", "ready", "connected", "alive"), True),
    **dict.fromkeys(
        ("offline", "false", "0", "off", "lost", "disconnected", "init", "sleeping", "dead"), False
    ),
}


def says_online(message: Message | None) -> bool | None:
    """Reads an availability message: a word, alone or under `state`, `value` or `status`."""
    if message is None:
        return None
    fields = _parse(message)
    word = fields.get("value_json", fields.get("value"))
    if isinstance(word, dict):
        word = next((word[key] for key in ("state", "value", "status") if key in word), None)
    return _AVAILABILITY_WORDS.get(str(word).strip().lower())


def _parse(message: Message) -> dict[str, Any]:
    return (
        {} if len(message.payload) > MAX_REPORT_BYTES else _fields(message.topic, message.payload)
    )


# Every write that watches a topic is given the same message in turn.
@lru_cache(maxsize=1)
def _fields(topic: str, payload: bytes) -> dict[str, Any]:
    text = payload.decode(errors="replace")
    fields = {"topic": topic, "value": text}
    with contextlib.suppress(ValueError, RecursionError):
        fields["value_json"] = json.loads(text)
    return fields


def _names(text: str, correlation_id: str) -> bool:
    # The tenth effect of a run has an ID that starts with that of the first.
    return any(not rest[:1].isdigit() for rest in text.split(correlation_id)[1:])


_parsed_text = lru_cache(maxsize=512)(lambda kind, source: kind(source))


def _parsed(kind: Callable[[Any], AnyValue], source: Any) -> AnyValue:
    # Nearly all are one template, and the same one for write after write.
    parsed: AnyValue = _parsed_text(kind, source) if isinstance(source, str) else kind(source)
    return parsed


class Judge:
    """The templates of one `confirm`."""

    def __init__(self, confirm: dict[str, Any], context: Callable[[], Context]) -> None:
        self._confirm = confirm
        self._context = context
        self._until = _parsed(Condition, confirm["until"])
        self._when = _parsed(Condition, confirm["when"]) if "when" in confirm else None
        self._refused = _parsed(Condition, confirm["refused"]) if "refused" in confirm else None
        self._witness = _parsed(Exact, confirm["witness"]) if "witness" in confirm else None

    def query_payload(self, effect: Effect, nonce: str) -> bytes:
        template = _parsed(Exact, self._confirm["query_payload"])
        return encode_payload(template.render(self._scope(effect, nonce), self._context())).encode()

    def judge(
        self, effect: Effect, message: Message, nonce: str, *, fresh: bool
    ) -> Reading | Outcome | None:
        """None for a message about something else, which is any that a template fails on."""
        # The broker echoes our own write and query, and they are not the device's word.
        asked = self._confirm.get("query", {}).get("topic")
        if message.topic in (effect.order.request["topic"], asked):
            return None
        fields = _parse(message)
        if not fields:
            return None
        try:
            return self._judge(effect, message, self._scope(effect, nonce) | fields, fresh)
        except TemplateError:
            return None

    def _scope(self, effect: Effect, nonce: str) -> dict[str, Any]:
        variables: dict[str, Any] = self._confirm["variables"]
        return variables | {"correlation_id": effect.correlation_id, "nonce": nonce}

    def _judge(
        self, effect: Effect, message: Message, scope: dict[str, Any], fresh: bool
    ) -> Reading | Outcome | None:
        context = self._context()
        detail = scope["value"][:DETAIL_LENGTH]
        if fresh and effect.sends and self._is_refusal(scope, context):
            return Outcome(
                "failed",
                code="refused",
                message=f"{effect.order.label} refused the write: {detail}",
                transient=effect.order.effect_class != "once",
            )
        if self._when and not self._when.render(scope, context):
            return None

        witness, before = self._read_witness(scope, context), effect.witness_before
        scope["witness"] = None if witness == NULL_WITNESS else witness
        scope["witness_before"] = None if before == NULL_WITNESS else before
        names_us = (
            _names(scope["value"], effect.correlation_id)
            or message.correlation_data == effect.correlation_id.encode()
        )
        # Anything differs from an unknown witness, so a comparison with one proves nothing.
        lacks_witness = witness is None and "witness" in self._until.names
        lacks_before = before is None and "witness_before" in self._until.names and not names_us
        can_tell = effect.sends > 0 and not lacks_witness and not lacks_before
        landed = can_tell and bool(self._until.render(scope, context))
        if self._witness and witness is None and not landed:
            return None
        moved = effect.sends > 0 and before is not None and witness != before
        return Reading(
            fresh=fresh,
            landed=landed,
            witness=witness,
            names_us=names_us,
            changed_by_other=fresh and moved and not landed and not names_us,
            detail=detail,
        )

    def _is_refusal(self, scope: dict[str, Any], context: Context) -> bool:
        try:
            return bool(self._refused and self._refused.render(scope, context))
        except TemplateError:
            return False

    def _read_witness(self, scope: dict[str, Any], context: Context) -> Any:
        if self._witness is None:
            return None
        witness = self._witness.render(scope, context)
        if witness == "":
            # A missing key renders as empty too, but only an empty value says something.
            lone = _LONE_EXPRESSION.fullmatch(str(self._confirm["witness"]))
            is_there = lone and Condition(f"{{{{ ({lone[1]}) is defined }}}}").render(
                scope, context
            )
            return "" if is_there else None
        return NULL_WITNESS if witness is None else witness
