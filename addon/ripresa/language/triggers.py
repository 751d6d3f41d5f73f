"""Triggers in one spelling. We check `cron` and `mqtt`; Home Assistant judges all others."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationInfo

from ripresa.language.conditions import normalise_enabled
from ripresa.language.errors import Mistake, brief, refuse_unknown_keys, suggestion
from ripresa.language.scalars import as_list
from ripresa.language.topics import check_topic
from ripresa.language.values import Duration, Text, Value, is_secret

COMMON_KEYS = ("trigger", "id", "alias", "enabled", "variables")
OWN_KEYS = {
    "cron": ("cron", "catch_up"),
    "mqtt": ("topic", "payload", "value_template", "encoding", "qos"),
}
# croniter's `R` and `H` pick a time anew at each start, so an occurrence could fire twice.
_PICKED_AT_RANDOM = re.compile(r"(?<![a-z])[rh](?![a-z])", re.IGNORECASE)


def _canonical(raw: Any, info: ValidationInfo) -> list[Any]:
    return as_list(raw) if (info.context or {}).get("stored") else list(_flatten(raw))


def _flatten(raw: Any) -> Iterator[Any]:
    for item in as_list(raw):
        if isinstance(item, dict) and list(item) == ["triggers"]:
            yield from _flatten(item["triggers"])
        else:
            yield _trigger(item.source if isinstance(item, Value) else item)


def _trigger(raw: Any) -> dict[str, Any]:
    if not isinstance(raw, dict):
        raise Mistake(f"{brief(raw)} is not a trigger. One starts with '- trigger: state'.", raw)
    if "trigger" in raw and "platform" in raw:
        raise Mistake("'platform' is the old name of 'trigger'. Give only one.", "platform")
    trigger = {"trigger" if key == "platform" else key: item for key, item in raw.items()}
    trigger.pop("note", None)
    kind = trigger.get("trigger")
    if not isinstance(kind, str):
        for key in trigger.keys() - {"trigger"}:
            if hint := suggestion(key, ["trigger", "platform"]):
                raise Mistake(f"unknown key '{key}'.{hint}", key)
        raise Mistake("a trigger names its kind, as in 'trigger: cron'.", next(iter(raw), None))
    if (enabled := normalise_enabled(trigger.pop("enabled", True))) is not True:
        trigger["enabled"] = enabled
    if "id" in trigger:
        trigger["id"] = Text(trigger["id"]).source
    if not isinstance(trigger.get("variables", {}), dict):
        raise Mistake("'variables' is a mapping of names to values.", "variables")
    if kind == "mqtt" and isinstance(trigger.get("options"), dict):
        trigger.update(trigger.pop("options"))
    if kind in OWN_KEYS:
        refuse_unknown_keys(trigger, (*COMMON_KEYS, *OWN_KEYS[kind]))
        if trigger.get(OWN_KEYS[kind][0]) is None:
            raise Mistake(f"a '{kind}' trigger needs '{OWN_KEYS[kind][0]}'.", kind)
        (_check_cron if kind == "cron" else _check_mqtt)(trigger)
    elif "cron" in trigger:
        raise Mistake(f"unknown trigger '{kind}'. Did you mean 'cron'?", kind)
    return trigger


def _check_cron(trigger: dict[str, Any]) -> None:
    from croniter import croniter

    written = trigger["cron"]
    fields = str(written).split()
    expression = " ".join(fields)
    if not isinstance(written, str) or len(fields) != 5:
        raise Mistake(
            f"{brief(written)} does not have five fields: minute, hour, day, month and weekday.",
            written,
        )
    if _PICKED_AT_RANDOM.search(expression):
        raise Mistake(f"'{expression}' picks a random time. Give a fixed one.", written)
    if not croniter.is_valid(expression):
        raise Mistake(f"'{expression}' is not a cron schedule. One is '30 7 * * mon'.", written)
    if not croniter.is_valid(expression, strict=True):
        raise Mistake(f"'{expression}' names a date that never comes.", written)
    trigger["cron"] = expression
    if "catch_up" in trigger:
        try:
            trigger["catch_up"] = Duration(trigger["catch_up"]).source
        except Mistake as mistake:
            raise Mistake(str(mistake), "catch_up") from None


def _check_mqtt(trigger: dict[str, Any]) -> None:
    for key in ("topic", "payload", "value_template"):
        if key in trigger:
            if not isinstance(trigger[key], str | int | float) and not is_secret(trigger[key]):
                raise Mistake(f"'{key}' of an 'mqtt' trigger is text. Put it in quotes.", key)
            trigger[key] = Text(trigger[key]).source
    if Text(trigger["topic"]).is_constant:
        check_topic(trigger["topic"], is_filter=True)
    if "qos" in trigger:
        if str(trigger["qos"]) not in ("0", "1", "2"):
            raise Mistake("'qos' is 0, 1 or 2.", "qos")
        trigger["qos"] = int(trigger["qos"])
    try:
        "".encode(trigger.get("encoding") or "utf-8")
    except (LookupError, TypeError):
        raise Mistake(f"unknown encoding {brief(trigger['encoding'])}.", "encoding") from None


# Each is one trigger in canonical spelling: a mapping with a `trigger` key.
Triggers = Annotated[tuple[Value, ...], BeforeValidator(_canonical)]
