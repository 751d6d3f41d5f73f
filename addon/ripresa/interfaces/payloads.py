"""Turns what someone sent into a command, or says exactly what is wrong with it."""

from math import isinf
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from ripresa.engine.commands import VERBS, Command
from ripresa.engine.errors import Refusal
from ripresa.language.errors import suggestion

MAX_SIZE_BYTES = 256 * 1024
MAX_DEPTH = 64


def check_size(payload: bytes) -> None:
    if len(payload) > MAX_SIZE_BYTES:
        raise Refusal("too_large", f"The payload is over {MAX_SIZE_BYTES // 1024} KiB.")


def parse_json(payload: bytes) -> Any:
    check_size(payload)
    too_deep = Refusal("too_large", f"The payload is nested more than {MAX_DEPTH} levels deep.")
    try:
        value = from_json(payload.decode("utf-8-sig"), allow_inf_nan=False)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise too_deep from error
        raise Refusal("invalid_command", f"The payload is not JSON: {error}.") from error
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        # JSON has no infinity, so 1e999 could not be stored.
        if any(isinstance(node, float) and isinf(node) for node in level):
            raise Refusal("invalid_command", "The payload holds a number that is too large.")
        nested = [node for node in level if isinstance(node, dict | list)]
        if not nested:
            return value
        level = [
            child
            for node in nested
            for child in (node.values() if isinstance(node, dict) else node)
        ]
    raise too_deep


def command_from(verb: str, fields: Any) -> Command:
    model = VERBS.get(verb)
    if model is None:
        raise Refusal("invalid_command", f"No command '{verb}'.{suggestion(verb, VERBS)}")
    if not isinstance(fields, dict):
        raise Refusal("invalid_command", "The payload must be a JSON object.")
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and is the more useful to hear of.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        key = str(problem["loc"][0])[:100] if problem["loc"] else ""
        if problem["type"] == "extra_forbidden":
            message = f"Unknown key '{key}'.{suggestion(key, model.model_fields)}"
        elif problem["type"] == "missing":
            message = f"'{verb}' needs '{key}'."
        else:
            message = f"{key or verb}: {problem['msg'].removeprefix('Value error, ')}."
        raise Refusal("invalid_command", message) from error
