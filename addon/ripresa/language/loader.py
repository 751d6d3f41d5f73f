"""From YAML to a definition, or to errors that say where and what to do."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ripresa.language.definition import Definition
from ripresa.language.errors import FlowError, Problem, brief, suggestion
from ripresa.language.flow import OTHER_SPELLINGS, Flow
from ripresa.language.names import SECRETS_FILE, flow_name, is_safe_name
from ripresa.language.values import is_secret, is_template
from ripresa.language.yaml_source import Source, read_yaml

_MAX_PROBLEMS = 10
_WRITTEN_AS = {
    "action": ["service", "service_template"],
    "data": ["data_template"],
    **{
        k: [o for o in OTHER_SPELLINGS if OTHER_SPELLINGS[o] == k] for k in OTHER_SPELLINGS.values()
    },
}
_EXPECTED = {
    "string_type": "text",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "tuple_type": "a list",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
}


def load_path(path: Path, secrets: Mapping[str, Any] | None = None) -> tuple[Definition, Source]:
    name = flow_name(path)
    if not is_safe_name(name):
        message = "a flow's name is part of MQTT topics. Rename the file without '+', '#' or '$'"
        raise FlowError(Problem(ascii(str(path))[1:-1], 1, f"{message}, in up to 100 characters."))
    source = read_yaml(path)
    if secrets is None and source.secrets_used:
        secrets = read_secrets(path.parent)
    return load(name, source, path.parent, secrets), source


def read_secrets(folder: Path) -> dict[str, Any]:
    path = folder / SECRETS_FILE
    try:
        values = read_yaml(path).data if path.exists() else None
    except FlowError as error:
        # The usual explanation may quote a piece of the line.
        line = error.problems[0].line
        message = (
            "this line cannot be read. Use UTF-8, plain spaces, each name once, and each secret "
            "in quotes."
        )
        raise FlowError(Problem(str(path), line, message)) from None
    if not isinstance(values, dict | None):
        raise FlowError(Problem(str(path), 1, "expected lines like 'door_code: \"1234\"'."))
    # An unquoted secret that starts with '#' is a comment, and must not be sent as null.
    return {name: value for name, value in (values or {}).items() if value is not None}


def _no_secret(name: str, secrets: Mapping[str, Any]) -> str:
    hint = suggestion(name, secrets) or " Give it a value there, in quotes."
    return f"no secret '{name}' in {SECRETS_FILE}.{hint}"


def load(
    name: str, source: Source, folder: Path | None, secrets: Mapping[str, Any] | None
) -> Definition:
    source.data = _body(source)
    problems = [
        Problem(source.file, line, _no_secret(used, secrets))
        for used, line in source.secrets_used.items()
        if secrets is not None and used not in secrets
    ]
    try:
        flow = Flow.model_validate(source.data, context={"folder": folder})
    except ValidationError as error:
        found = {detail["loc"]: detail for detail in error.errors() if _is_news(detail)}
        problems += [problem_from(source, each) for each in list(found.values())[:_MAX_PROBLEMS]]
    except Exception as error:
        # A fault in one of our validators must look like a broken file, and stop no other.
        raise FlowError(Problem(source.file, 1, f"cannot be loaded: {error!r}")) from error
    if problems:
        raise FlowError(*sorted(dict.fromkeys(problems), key=lambda problem: problem.line))
    return Definition.from_flow(name, flow)


def _body(source: Source) -> dict[str, Any]:
    """Also takes one entry as it stands in automations.yaml or scripts.yaml."""
    data = source.data
    entries = data if isinstance(data, list) else [data]
    if isinstance(data, dict) and data and data.keys().isdisjoint(Flow.model_fields):
        scripts = [each for each in data.values() if isinstance(each, dict) and "sequence" in each]
        if len(scripts) == len(data) and data.keys().isdisjoint([*OTHER_SPELLINGS, "repeat"]):
            entries = scripts
    if len(entries) == 1 and isinstance(entries[0], dict):
        return entries[0]
    if not data:
        message = "the file is empty. A flow needs at least 'sequence'."
    elif len(entries) > 1 and all(_looks_like_a_flow(entry) for entry in entries):
        message = f"a file holds one flow, and this has {len(entries)}. `ripresa import` splits it."
    else:
        message = "a flow is a mapping, with its steps under 'sequence:'."
    raise FlowError(Problem(source.file, 1, message))


def _looks_like_a_flow(entry: Any) -> bool:
    return isinstance(entry, dict) and not {"sequence", "triggers", "trigger"}.isdisjoint(entry)


def _is_news(detail: ErrorDetails) -> bool:
    # A list whose only item was refused is also reported as too short.
    return detail["type"] != "too_short" or not detail["input"]


def problem_from(source: Source, detail: ErrorDetails) -> Problem:
    cause = detail.get("ctx", {}).get("error")
    path = [*detail["loc"], *split_path(getattr(cause, "path", ""))]
    line = line_at(source, path, getattr(cause, "culprit", None))
    return Problem(source.file, line, str(cause) if cause else _message(detail))


def _message(detail: ErrorDetails) -> str:
    # Pydantic adds the names of a union's members, which are not keys.
    key = next((p for p in reversed(detail["loc"]) if re.fullmatch(r"[a-z_]+", str(p))), "it")
    given = detail["input"]
    if detail["type"] == "missing":
        return f"'{key}' is missing."
    if is_secret(given) or is_template(given):
        return f"'{key}' cannot be {'a secret' if is_secret(given) else 'a template'}."
    if detail["type"] == "too_short":
        return f"'{key}' cannot be empty."
    if detail["type"] == "literal_error":
        choices = detail["ctx"]["expected"]
        hint = suggestion(given, re.findall(r"'([^']*)'", choices))
        return f"'{key}' must be {choices}, not {brief(given)}.{hint}"
    wanted = _EXPECTED.get(detail["type"]) or detail["msg"].removeprefix("Input should be ")
    return f"'{key}' must be {wanted}, not {'empty' if given is None else brief(given)}."


def split_path(path: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in path.split("/") if part]


def line_at(source: Source, path: Iterable[str | int], culprit: object = None) -> int:
    """Follow a path in canonical spelling through the file, skipping what is spelt otherwise."""
    node = source.data
    line = min(source.lines.get(id(node), {}).values(), default=1)
    for part in path:
        for key in (part, *_WRITTEN_AS.get(str(part), ())):
            if found := source.line_of(node, key):
                node, line = node[key], found
                break
    return _search(source, node, culprit) or line


def _search(source: Source, root: Any, culprit: object) -> int | None:
    level = [root] if culprit is not None else []
    while level:
        below = []
        for node in level:
            if isinstance(node, dict | list):
                for key, item in node.items() if isinstance(node, dict) else enumerate(node):
                    is_key = isinstance(key, str) and key == culprit
                    if is_key or item == culprit or (is_template(item) and item.strip() == culprit):
                        return source.line_of(node, key)
                    below.append(item)
        level = below
    return None
