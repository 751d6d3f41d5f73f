"""A flow's `fields`, and the checking of a run's input against them."""

import copy
import math
import re
from collections.abc import Callable
from datetime import date, datetime, time
from typing import TYPE_CHECKING, Any

from ripresa.language.errors import InputError, Mistake, brief, refuse_unknown_keys, suggestion
from ripresa.language.scalars import UNIT_SECONDS, as_boolean, as_list, as_seconds
from ripresa.language.values import Value

if TYPE_CHECKING:
    from ripresa.language.flow import Flow

FIELD_KEYS = ("name", "description", "example", "required", "advanced", "default", "selector")
Options = dict[str, Any]
_ENTITY = re.compile(r"[a-z0-9_]+\.[a-z0-9_]+|[0-9a-f]{32}")


def check_input(flow: "Flow", input: dict[str, Any]) -> dict[str, Any]:
    """The input with defaults added and selectors applied. Undeclared input passes as it is."""
    checked = dict(input)
    for name, field in flow.fields.items():
        if input.get(name) is not None:
            try:
                checked[name] = _convert(field, input[name])
            except ValueError as error:
                raise InputError(f"'{name}' {error}, not {brief(input[name])}.") from None
        elif "default" in field:
            checked[name] = copy.deepcopy(field["default"])
        elif field.get("required"):
            given = next((key for key in input if key != name and suggestion(key, [name])), None)
            hint = f" The input has '{given}'." if given else ""
            raise InputError(f"'{name}' is required.{hint}")
    return checked


def check_fields(raw: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """`fields` in canonical spelling."""
    return {name: _check_field(name, field or {}) for name, field in raw.items()}


def _check_field(name: str, raw: Any) -> dict[str, Any]:
    if not isinstance(raw, dict):
        raise Mistake(f"the field '{name}' is a mapping, such as {{default: {brief(raw)}}}.", name)
    try:
        refuse_unknown_keys(raw, FIELD_KEYS)
        field = {key: value for key, value in raw.items() if key not in ("required", "advanced")}
        field |= {key: True for key in ("required", "advanced") if as_boolean(raw.get(key, False))}
        if Value(field.get("default")).secret_names:
            raise Mistake("a default cannot be a secret. Set it under 'variables'.", "default")
        if "selector" in field:
            field["selector"] = _check_selector(field["selector"])
    except Mistake as mistake:
        raise Mistake(str(mistake), mistake.culprit, name) from None
    try:
        if field.get("default") is not None:
            field["default"] = _convert(field, field["default"])
    except ValueError:
        # Home Assistant allows it, and authors use a default such as "" or -1 for "not given".
        pass
    return field


def _check_selector(selector: Any) -> dict[str, Options]:
    if isinstance(selector, dict) and len(selector) == 1:
        [(kind, options)] = selector.items()
        options = options or {}
        # Home Assistant has many more kinds, so only a near miss of one of ours is a mistake.
        if kind not in _SELECTORS and (hint := suggestion(kind, ["number", "boolean", "select"])):
            raise Mistake(f"unknown selector '{kind}'.{hint}", kind)
        if isinstance(options, dict):
            if kind == "number":
                options = options | {
                    end: _bound(options, end) for end in {"min", "max"} & {*options}
                }
            if kind == "select" and not isinstance(options.get("options"), list):
                raise Mistake("a 'select' selector needs a list of 'options'.", kind)
            return {kind: options}
    raise Mistake("a selector is one kind and its options: {number: {min: 1}}.", "selector")


def _bound(options: Options, end: str) -> float:
    try:
        return _number({}, options[end])
    except ValueError as error:
        raise Mistake(f"'{end}' {error}.", end) from None


def _convert(field: dict[str, Any], value: Any) -> Any:
    for kind, options in field.get("selector", {}).items():
        if convert := _SELECTORS.get(kind):
            if as_boolean(options.get("multiple", False)):
                return [convert(options, item) for item in as_list(value)]
            return convert(options, value)
    return value


def _number(options: Options, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("must be a number")
    if number < options.get("min", -math.inf):
        raise ValueError(f"must be at least {options['min']}")
    if number > options.get("max", math.inf):
        raise ValueError(f"must be at most {options['max']}")
    if isinstance(value, int):
        return value
    return int(number) if number.is_integer() else number


def _boolean(options: Options, value: Any) -> bool:
    try:
        return as_boolean(value)
    except Mistake:
        raise ValueError("must be true or false") from None


def _text(options: Options, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("must be text")
    return str(value)


def _select(options: Options, value: Any) -> str:
    choices = [str(o.get("value") if isinstance(o, dict) else o) for o in options["options"]]
    if _text(options, value) not in choices and not options.get("custom_value"):
        raise ValueError(f"must be one of {', '.join(choices)}")
    return str(value)


def _entity(options: Options, value: Any) -> str:
    entity = _text(options, value).strip().lower()
    if not _ENTITY.fullmatch(entity):
        raise ValueError("must be an entity ID, such as light.porch")
    filters = as_list(options.get("filter")) or [options]
    allowed = [as_list(each.get("domain")) for each in filters if isinstance(each, dict)]
    domains = [str(domain) for each in allowed for domain in each]
    if "." in entity and domains and all(allowed) and entity.partition(".")[0] not in domains:
        raise ValueError(f"must be an entity of {' or '.join(domains)}")
    if entity in as_list(options.get("exclude_entities")) or entity not in as_list(
        options.get("include_entities") or entity
    ):
        raise ValueError("must be one of the entities that the field allows")
    return entity


def _duration(options: Options, value: Any) -> dict[str, float]:
    try:
        if isinstance(value, dict) and value.keys() <= UNIT_SECONDS.keys():
            amounts = {unit: _number({}, amount) for unit, amount in value.items()}
            if not options.get("allow_negative"):
                as_seconds(amounts)
            return amounts
        minutes, seconds = divmod(_number({}, as_seconds(value)), 60)
    except ValueError:
        raise ValueError('must be a duration, such as "00:05:00" or {"minutes": 5}') from None
    return {"hours": int(minutes // 60), "minutes": int(minutes % 60), "seconds": seconds}


def _moment(parse: Callable[[str], object], example: str) -> Callable[[Options, Any], str]:
    def convert(options: Options, value: Any) -> str:
        text = _text(options, value).strip()
        try:
            parse(text)
        except ValueError:
            raise ValueError(f"must look like {example}") from None
        return text

    return convert


def _clock_time(text: str) -> time:
    hour, minute, second = map(int, (text if text.count(":") == 2 else f"{text}:0").split(":"))
    return time(min(hour, 99), min(minute, 99), min(second, 99))


def _colour(options: Options, value: Any) -> list[float]:
    if not isinstance(value, list) or len(value) != 3:
        raise ValueError("must be a list of red, green and blue")
    return [_number({"min": 0, "max": 255}, part) for part in value]


def _mapping(options: Options, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("must be a mapping")
    return value


_SELECTORS: dict[str, Callable[[Options, Any], Any]] = {
    "boolean": _boolean,
    "color_rgb": _colour,
    "date": _moment(date.fromisoformat, "2027-01-31"),
    "datetime": _moment(datetime.fromisoformat, "2027-01-31 07:30:00"),
    "duration": _duration,
    "entity": _entity,
    "number": _number,
    "select": _select,
    "target": _mapping,
    "time": _moment(_clock_time, "07:30"),
    **dict.fromkeys(("text", "area", "device", "floor", "label", "icon", "template"), _text),
}
