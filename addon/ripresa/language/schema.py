"""A JSON Schema of the language, for editors. It is drawn from the models.

It takes every spelling that the loader takes. The loader checks more than a schema can.
"""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from ripresa.language.fields import FIELD_KEYS
from ripresa.language.flow import IGNORED_KEYS, OTHER_SPELLINGS, Flow
from ripresa.language.scalars import UNIT_SECONDS
from ripresa.language.steps.base import KINDS, Model, Step, Steps
from ripresa.language.triggers import COMMON_KEYS, OWN_KEYS
from ripresa.language.values import Condition, Duration, Text

Schema = dict[str, Any]

# Keys that a model folds away before it is validated.
_FOLDED_KEYS = {
    "Flow": IGNORED_KEYS,
    "ActionStep": ("metadata",),
    "EventStep": ("event_data_template",),
    "SequenceStep": ("metadata",),
}
_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_NULL: Schema = {"type": "null"}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _closed(keys: Any) -> Schema:
    return {
        "type": "object",
        "properties": {key: {} for key in keys},
        "additionalProperties": False,
    }


def _one_or_more(item: Schema) -> Schema:
    return {"anyOf": [{"type": "array", "items": item}, item, _NULL]}


_TYPES: dict[Any, Schema] = {
    NoneType: _NULL,
    bool: _SCALAR,
    int: {"type": ["integer", "string"]},
    float: {"type": ["number", "string"]},
    str: _SCALAR,
    Text: _SCALAR,
    Duration: _ref("Duration"),
    Condition: _ref("Conditions"),
    Steps: _ref("Steps"),
}


def flow_schema() -> Schema:
    definitions: dict[str, Schema] = {
        "Duration": {"anyOf": [{"type": ["string", "number"]}, _closed(UNIT_SECONDS)]},
        "Conditions": _one_or_more({"type": ["object", "string", "boolean"]}),
        "Steps": _one_or_more(_ref("Step")),
        "Triggers": _one_or_more(_trigger()),
    }
    definitions["Step"] = {"anyOf": [_describe(kind, definitions) for kind in KINDS.values()]}
    flow = _describe(Flow, definitions)
    keys = definitions["Flow"]["properties"]
    keys["triggers"] = _ref("Triggers")
    keys["max_exceeded"] = {"type": "string"}
    keys["fields"]["additionalProperties"] = {"anyOf": [_closed(FIELD_KEYS), _NULL]}
    keys["budget"] = {"anyOf": [keys["budget"], _NULL]}
    keys |= {other: keys[key] for other, key in OTHER_SPELLINGS.items()}
    del definitions["Flow"]["required"]
    definitions["Flow"]["anyOf"] = [
        {"required": [key]} for key in ("sequence", "actions", "action")
    ]
    definitions["WaitForTriggerStep"]["properties"]["wait_for_trigger"] = _ref("Triggers")
    branch = {"anyOf": [_ref("Step"), {"type": "array", "items": _ref("Step")}]}
    definitions["ParallelStep"]["properties"]["parallel"] = _one_or_more(branch)
    # The other keys of these two are Home Assistant's and the device profile's to judge.
    definitions["ConditionStep"]["additionalProperties"] = True
    definitions["ConditionStep"]["properties"]["id"] = {}
    by_profile = {"type": "object", "properties": {"device": _SCALAR}, "required": ["device"]}
    definitions["WriteStep"]["properties"]["write"] = {"anyOf": [_ref("Write"), by_profile]}
    # A tool has its step's keys beside its own, and most have no need of a name.
    definitions["Tool"] |= {"additionalProperties": True, "required": []}
    agent = definitions["Agent"]["properties"]
    agent["approve"] = {"anyOf": [agent["approve"], {"type": "string"}]}
    pasted_automation = {"type": "array", "items": flow, "minItems": 1, "maxItems": 1}
    pasted_script = {"type": "object", "additionalProperties": flow, "maxProperties": 1}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Ripresa flow",
        "anyOf": [flow, pasted_automation, pasted_script | {"minProperties": 1}],
        "definitions": definitions,
    }


def _trigger() -> Schema:
    return {
        "type": "object",
        "properties": {key: {} for key in COMMON_KEYS},
        "anyOf": [{"required": [key]} for key in ("trigger", "platform", "triggers")],
        "allOf": [
            {
                "if": {"properties": {"trigger": {"const": kind}}, "required": ["trigger"]},
                "then": _closed([*COMMON_KEYS, *keys, "note", "options"]),
            }
            for kind, keys in OWN_KEYS.items()
        ],
    }


def _describe(annotation: Any, definitions: dict[str, Schema]) -> Schema:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _describe(arguments[0], definitions)
    if annotation in _TYPES:
        return dict(_TYPES[annotation])
    if origin in (Union, UnionType):
        return {"anyOf": [_describe(each, definitions) for each in arguments]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is tuple:
        return _one_or_more(_describe(arguments[0], definitions))
    if origin is dict:
        return {"type": ["object", "null"]}
    if isinstance(annotation, type) and issubclass(annotation, Model):
        name = annotation.__name__
        if name not in definitions:
            # Entered first, since a model may hold another of its own kind.
            definitions[name] = {}
            definitions[name] = _model(annotation, definitions)
        needs_no_key = not any(field.is_required() for field in annotation.model_fields.values())
        bare = ["string", "array"] if annotation.shorthand else ["boolean"] if needs_no_key else []
        return {"anyOf": [_ref(name), {"type": bare}]} if bare else _ref(name)
    return {}


def _model(model: type[Model], definitions: dict[str, Schema]) -> Schema:
    model.model_rebuild()
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    schema = _closed(["note", *_FOLDED_KEYS.get(model.__name__, ())])
    keys = schema["properties"]
    keys |= {key: _describe(field.annotation, definitions) for key, field in fields.items()}
    schema["additionalProperties"] = model.model_config["extra"] != "forbid"
    schema["required"] = [key for key, field in fields.items() if field.is_required()]
    if issubclass(model, Step) and model.other_markers:
        keys |= dict.fromkeys(model.other_markers, keys[model.kind])
        schema["required"].remove(model.kind)
        schema["anyOf"] = [{"required": [key]} for key in (model.kind, *model.other_markers)]
    return schema
