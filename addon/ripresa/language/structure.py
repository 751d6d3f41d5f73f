"""The shape that a model's answer, or a tool's arguments, must have.

It is written as Home Assistant's `ai_task` writes it (fields with selectors) or as JSON Schema, and
is kept as JSON Schema. A keyword that would not be enforced is refused when the flow loads.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]

_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "null": (type(None),),
}
_BOUNDS = {
    "number": ("minimum", "maximum"),
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
}
_KEYWORDS: dict[str, tuple[type, ...]] = {
    "type": (str, list),
    "title": (str,),
    "description": (str,),
    "enum": (list,),
    "properties": (dict,),
    "required": (list,),
    "additionalProperties": (bool,),
    "items": (dict,),
} | {keyword: (int, float) for pair in _BOUNDS.values() for keyword in pair}
_MAX_DEPTH = 32
_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


def as_schema(structure: Any) -> Schema:
    if not isinstance(structure, dict):
        raise ValueError("expected fields with selectors, or a JSON Schema")
    if not isinstance(structure.get("type"), str):
        structure = {
            "type": "object",
            "properties": {name: _from_field(name, field) for name, field in structure.items()},
            "required": [name for name, field in structure.items() if field.get("required")],
        }
    return _checked(structure)


def _from_field(name: str, field: Any) -> Schema:
    selector = field.get("selector") if isinstance(field, dict) else None
    if not isinstance(selector, dict) or len(selector) != 1:
        raise ValueError(f"'{name}' needs one selector, such as 'selector: {{text: }}'")
    if unknown := field.keys() - {"selector", "description", "required"}:
        raise ValueError(f"'{name}' has the unknown key '{min(unknown)}'")
    [(kind, options)] = selector.items()
    options = options if isinstance(options, dict) else {}
    schema: Schema
    if kind == "number":
        schema = {"type": "number"}
        schema |= {f"{end}imum": options[end] for end in ("min", "max") if end in options}
    elif kind == "select":
        choices = options.get("options")
        if not choices or not isinstance(choices, list):
            raise ValueError(f"the select of '{name}' needs a list of options")
        schema = {"enum": [c.get("value") if isinstance(c, dict) else c for c in choices]}
        if all(isinstance(choice, str) for choice in schema["enum"]):
            schema["type"] = "string"
    elif kind in ("text", "boolean"):
        schema = {"type": "string" if kind == "text" else kind}
    else:
        raise ValueError(
            f"'{name}' has a {kind} selector. Use text, number, boolean or select, or write the "
            "whole structure as JSON Schema"
        )
    if options.get("multiple"):
        schema = {"type": "array", "items": schema}
    return schema | {key: field[key] for key in ("description",) if key in field}


def _checked(schema: Any) -> Schema:
    if not isinstance(schema, dict):
        raise ValueError(f"expected a JSON Schema, such as {{type: string}}, not {schema!r}")
    for keyword, value in schema.items():
        if keyword not in _KEYWORDS:
            raise ValueError(f"'{keyword}' is not supported. These are: {', '.join(_KEYWORDS)}")
        if not isinstance(value, _KEYWORDS[keyword]):
            raise ValueError(f"{value!r} is not a valid '{keyword}'")
    for name in _type_names(schema):
        if not isinstance(name, str) or name not in _TYPES:
            raise ValueError(f"{name!r} is not a type. These are: {', '.join(_TYPES)}")
    checked = dict(schema)
    if "properties" in schema:
        checked["properties"] = {name: _checked(s) for name, s in schema["properties"].items()}
        checked.setdefault("additionalProperties", False)
        for name in schema.get("required", ()):
            if not isinstance(name, str) or name not in schema["properties"]:
                raise ValueError(f"{name!r} is required, but is not one of the properties")
    if "items" in schema:
        checked["items"] = _checked(schema["items"])
    return checked


def _type_names(schema: Schema) -> list[str]:
    names = schema.get("type", [])
    return names if isinstance(names, list) else [names]


def problems(value: Any, schema: Schema, where: str = "the answer") -> Iterator[str]:
    """Each way in which a value breaks a schema, in words that a model can act on."""
    names = _type_names(schema)
    if names and not any(type(value) in _TYPES[name] for name in names):
        yield f"{where} must be of type {' or '.join(names)}"
        return
    if "enum" in schema and not any(
        # To Python, True is 1.
        value == choice and isinstance(value, bool) == isinstance(choice, bool)
        for choice in schema["enum"]
    ):
        yield f"{where} must be one of {json.dumps(schema['enum'], ensure_ascii=False)}"
    for name, (lowest, highest) in _BOUNDS.items():
        if type(value) in _TYPES[name]:
            size = value if name == "number" else len(value)
            what = where if name == "number" else f"the length of {where}"
            if size < schema.get(lowest, -math.inf):
                yield f"{what} must be at least {schema[lowest]}"
            if size > schema.get(highest, math.inf):
                yield f"{what} must be at most {schema[highest]}"
    if isinstance(value, list):
        for item in value:
            yield from problems(item, schema.get("items", {}), f"each item of {where}")
    if isinstance(value, dict):
        properties = schema.get("properties", {})
        yield from (f"'{key}' is missing" for key in schema.get("required", ()) if key not in value)
        for key, item in value.items():
            if key in properties:
                yield from problems(item, properties[key], f"'{key}'")
            elif not schema.get("additionalProperties", True):
                yield f"'{key[:60]}' is not allowed"


def parse_json(text: str) -> Any:
    """A model's JSON, with or without a code fence. Raises ValueError for what cannot be stored."""
    text = text.strip()
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1]
    try:
        value = _tidied(json.loads(text), 0)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    return value


def _tidied(value: Any, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _tidied(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_tidied(item, depth + 1) for item in value]
    # In JSON, 2.0 is an integer.
    return int(value) if isinstance(value, float) and value.is_integer() else value
