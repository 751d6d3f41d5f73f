"""Home Assistant's many spellings of a condition, brought to one.

The canonical form is a template, a boolean, or a mapping with a `condition` key. Only at the top
may it also be a list, all of which must hold.
"""

from collections.abc import Callable, Iterator
from typing import Any

from ripresa.language.errors import Mistake, brief, refuse_unknown_keys, suggestion
from ripresa.language.scalars import as_boolean, as_list
from ripresa.language.templates import is_template

GROUPS = ("and", "or", "not")
# The conditions that we evaluate, each with its own key. Home Assistant judges all others.
OWN_KEYS = {"template": "value_template", "trigger": "id", **dict.fromkeys(GROUPS, "conditions")}
# Gives an entity's state, or None if that is not known.
StateOf = Callable[[str], str | None]


def normalise_conditions(raw: Any) -> Any:
    parts = [_normalise(part) for part in as_list(raw)]
    while len(parts) == 1 and _is_bare(parts[0], "and"):
        parts = parts[0]["conditions"]
    return parts[0] if len(parts) == 1 else parts


def normalise_enabled(raw: Any) -> Any:
    return raw if is_template(raw) else as_boolean(raw)


def _is_bare(condition: Any, kind: str) -> bool:
    return isinstance(condition, dict) and condition["condition"] == kind and len(condition) == 2


def _normalise(raw: Any) -> Any:
    if isinstance(raw, bool) or is_template(raw):
        return raw
    if raw in ("true", "True", "false", "False"):
        return bool(raw.lower() == "true")
    if not isinstance(raw, dict):
        raise Mistake(f"{brief(raw)} is not a condition. A template goes inside {{{{ }}}}.", raw)
    condition = _spell_out({key: value for key, value in raw.items() if key != "note"})
    kind = condition["condition"]
    if (enabled := normalise_enabled(condition.pop("enabled", True))) is not True:
        condition["enabled"] = enabled
    if key := OWN_KEYS.get(kind):
        refuse_unknown_keys(condition, ("condition", "alias", "enabled", key))
        if key not in condition:
            raise Mistake(f"a '{kind}' condition needs '{key}'.", kind)
        if kind in GROUPS:
            condition[key] = [_normalise(part) for part in as_list(condition[key])]
        elif kind == "trigger":
            condition[key] = [str(name) for name in as_list(condition[key])]
        elif isinstance(condition[key], dict | list):
            raise Mistake(f"'{key}' is a template, written out in quotes.", key)
        elif not is_template(condition[key]):
            condition[key] = str(condition[key]).strip().lower() == "true"
    return condition["value_template"] if _is_bare(condition, "template") else condition


def _spell_out(condition: dict[str, Any]) -> dict[str, Any]:
    kind = condition.pop("condition", None)
    if isinstance(kind, list):
        return {"condition": "and", "conditions": kind, **condition}
    if isinstance(kind, bool) or is_template(kind):
        return {"condition": "template", "value_template": kind, **condition}
    if isinstance(kind, str):
        return {"condition": kind, **condition}
    for group in GROUPS:
        if group in condition:
            return {"condition": group, "conditions": condition.pop(group), **condition}
    for key in condition:
        if hint := suggestion(key, ["condition"]):
            raise Mistake(f"unknown key '{key}'.{hint}", key)
    raise Mistake("a condition needs one of 'condition', 'and', 'or' and 'not'.")


def mappings(condition: Any) -> Iterator[dict[str, Any]]:
    """Every part of a canonical condition that is neither a template nor a boolean."""
    for part in as_list(condition):
        if isinstance(part, dict):
            yield part
            if part["condition"] in GROUPS:
                yield from mappings(part["conditions"])


def is_plain_state(part: dict[str, Any]) -> bool:
    """It only compares states with fixed texts. To Home Assistant, `input_text.x` is not one."""
    names, wanted = as_list(part.get("entity_id")), as_list(part.get("state"))
    return (
        part["condition"] == "state"
        and part.keys() <= {"condition", "alias", "entity_id", "state", "match"}
        and part.get("match", "all") in ("all", "any")
        and bool(names and wanted)
        and all(isinstance(text, str) for text in (*names, *wanted))
        and not any(text.startswith("input_") or is_template(text) for text in wanted)
    )


def with_states(condition: Any, state_of: StateOf) -> Any:
    """With a boolean in place of each plain `state` condition whose entities are all known."""
    if isinstance(condition, list):
        return [with_states(part, state_of) for part in condition]
    if not isinstance(condition, dict):
        return condition
    if condition["condition"] in GROUPS:
        return {**condition, "conditions": with_states(condition["conditions"], state_of)}
    if is_plain_state(condition):
        states = [state_of(name) for name in as_list(condition["entity_id"])]
        if None not in states:
            match = any if condition.get("match") == "any" else all
            return match(state in as_list(condition["state"]) for state in states)
    return condition


def in_full(condition: Any, prelude: str) -> dict[str, Any]:
    """The condition as Home Assistant's websocket takes it, with `prelude` before each template."""
    if isinstance(condition, list):
        return in_full({"condition": "and", "conditions": condition}, prelude)
    if not isinstance(condition, dict):
        return in_full({"condition": "template", "value_template": condition}, prelude)
    if condition["condition"] in GROUPS:
        return {**condition, "conditions": [in_full(c, prelude) for c in condition["conditions"]]}
    if "value_template" in condition:
        return {**condition, "value_template": f"{prelude}{condition['value_template']}"}
    return condition
