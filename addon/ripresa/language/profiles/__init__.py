"""Device profiles: data files that turn `device` with `set` or `do` into a generic write.

This happens when a flow loads, so a run is pinned to the profile that it started with.
"""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

from ripresa.language.errors import Mistake, refuse_unknown_keys, suggestion
from ripresa.language.profiles.profile import Profile, read_profile
from ripresa.language.scalars import as_boolean
from ripresa.language.steps.base import Model
from ripresa.language.steps.write_values import ValueType
from ripresa.language.values import Exact

BUILT_IN = Path(__file__).parent
_KEYS = ("device", "set", "do", "for", "options", "confirm", "effect", "target")
# What a flow says under `confirm` about its "on" that holds for its "off" too.
_CONFIRM_KEYS_FOR_OFF = ("timeout", "settle", "availability")
# An attribute of unknown type is switched off in the words that it was switched on in.
_OFF_WORDS = {"on": "off", "On": "Off", "ON": "OFF"}


def expand_device(raw: dict[str, Any], flows_folder: Path | None) -> dict[str, Any]:
    refuse_unknown_keys(raw, _KEYS)
    own_confirm = raw.get("confirm")
    if not isinstance(own_confirm, dict):
        raw = raw | {"confirm": own_confirm is None or as_boolean(own_confirm)}
    kind, _, name = str(raw["device"]).strip().partition("/")
    if not name:
        raise Mistake("'device' is a profile and a name, such as tasmota/pump.", raw["device"])
    profile = read_profile(_find(kind, flows_folder, raw["device"]))
    verb, values = _wanted(raw)
    options = _options(profile, raw.get("options") or {})
    recipe, types, captured = profile.recipe_for(kind, verb, values, options)

    given = {key: _typed(key, profile.options[key], value) for key, value in options.items()}
    given |= {
        key: _typed(key, profile.options.get(key, ValueType()), value)
        for key, value in captured.items()
    }
    given["name"] = _typed("device", profile.name, name)
    base = {"effect": "set" if verb == "set" else "once", **recipe.write, "given": given}
    write = base | {key: raw[key] for key in ("effect", "target") if key in raw}
    if raw.get("for") is not None:
        switch = _switch_among(types)
        off = _OFF_WORDS.get(str(values[switch])) if types[switch].type == "absolute" else None
        if off is None:
            types[switch] = ValueType(type="switch", options=(True,))
        write |= recipe.timed if options["timer"] else {}
        write["for"] = raw["for"]
        write["off"] = expand_device(_off(raw, {switch: off or False}), flows_folder)
    write["wanted"] = {key: _typed(key, types[key], value) for key, value in values.items()}
    positions = [item["value"] for item in write["wanted"].values() if item.get("type") == "switch"]
    if True in positions and False in positions:
        # It would count as an "on", and so its "off" would be neither owed nor kept pending.
        raise Mistake("switch on in one step, and off in another.", verb)
    return _with_confirm(write, raw["confirm"])


def fingerprint(raw: dict[str, Any], write: Model, flows_folder: Path | None) -> str | None:
    """Of the parts of an expanded write that its flow chose. None with a profile of one's own."""
    file = _find(str(raw["device"]).strip().partition("/")[0], flows_folder, raw["device"])
    if file.parent != BUILT_IN:
        return None
    chosen: dict[str, Any] = {key: True for key in ("effect", "target") if key in raw}
    chosen["for_"] = True
    chosen["given"] = {key: {"value"} for key in ("name", *(raw.get("options") or ()))}
    chosen["wanted"] = {"__all__": {"value"}}
    confirm = raw.get("confirm")
    if isinstance(confirm, dict) and confirm:
        chosen["confirm"] = set(confirm)
    elif confirm not in (None, {}) and not as_boolean(confirm):
        chosen["confirm"] = True
    asked = [file.stem, "set" in raw, write.model_dump(mode="json", include=chosen)]
    return sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:16]


def _switch_among(types: dict[str, ValueType]) -> str:
    switches = [key for key, item in types.items() if item.type == "switch"]
    if not switches and len(types) == 1:
        switches = [key for key, item in types.items() if item.type in ("absolute", "setting")]
    if len(switches) != 1:
        raise Mistake("'for' needs a 'set' that switches one thing on.", "for")
    return switches[0]


def _off(raw: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    off = {key: raw[key] for key in ("device", "options", "target") if key in raw}
    confirm = raw["confirm"]
    if isinstance(confirm, dict):
        shared = () if "topic" in confirm else _CONFIRM_KEYS_FOR_OFF
        confirm = {key: confirm[key] for key in shared if key in confirm}
    return off | {"set": wanted, "confirm": confirm}


def _with_confirm(write: dict[str, Any], own: Any) -> dict[str, Any]:
    """A flow may drop the profile's `confirm`, adjust it, or name another topic to replace it."""
    if own is True:
        return write
    if isinstance(own, dict) and "topic" not in own:
        own = (write.get("confirm") or {}) | own
    return write | {"confirm": own or None}


def _find(kind: str, flows_folder: Path | None, culprit: object) -> Path:
    # A profile in the flows folder wins over ours of the same name.
    folders = [BUILT_IN, flows_folder / "profiles"] if flows_folder else [BUILT_IN]
    files = {
        path.stem.lower(): path
        for folder in folders
        for path in sorted(folder.glob("*"))
        if path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith(".")
    }
    if kind.lower() not in files:
        hint = suggestion(kind, files) or f" There are: {', '.join(sorted(files))}."
        raise Mistake(f"unknown profile '{kind}'.{hint}", culprit)
    return files[kind.lower()]


def _wanted(raw: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    verbs = [verb for verb in ("set", "do") if verb in raw]
    if len(verbs) != 1:
        raise Mistake("'device' goes with either 'set' or 'do'.", "device")
    [verb] = verbs
    values = raw[verb]
    if verb == "do" and isinstance(values, str):
        values = {values: None}
    if not isinstance(values, dict) or not values:
        raise Mistake(f"'{verb}' takes attributes and their values, such as {{power: on}}.", verb)
    return verb, values


def _options(profile: Profile, own: Any) -> dict[str, Any]:
    if not isinstance(own, dict):
        raise Mistake("'options' takes names and their values.", "options")
    refuse_unknown_keys(own, profile.options)
    options = {key: option.default for key, option in profile.options.items()} | own
    for key, value in options.items():
        if value is None:
            raise Mistake(f"this profile needs '{key}' under 'options'.", "device")
        # These choose the form of the write, which is settled before anything is rendered.
        if profile.options[key].type == "switch":
            options[key] = _converted(key, profile.options[key], value)
    return options


def _typed(name: str, kind: ValueType, value: Any) -> dict[str, Any]:
    if Exact(value).is_constant:
        value = _converted(name, kind, value)
    rules = kind.model_dump(include=set(ValueType.model_fields), exclude_defaults=True)
    return rules | {"value": value}


def _converted(name: str, kind: ValueType, value: Any) -> Any:
    try:
        return kind.convert(name, value)
    except ValueError as error:
        raise Mistake(f"{error}.", name) from None
