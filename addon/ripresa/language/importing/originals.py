"""Finds scripts and automations, in Home Assistant's files or in a running Home Assistant."""

import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ripresa.language.errors import FlowError
from ripresa.language.names import is_flow_file
from ripresa.language.scalars import as_list
from ripresa.language.yaml_source import read_yaml

MAX_FILE_BYTES = 8 * 1024 * 1024
_MAX_INCLUDES = 10_000
_SECTION = re.compile(r"(automation|script)(?: .+)?")
_BODY_KEYS = {"sequence", "actions", "action", "use_blueprint"}

Kind = Literal["automation", "script"]


@dataclass(slots=True)
class Original:
    kind: Kind
    # Its object ID where that is known, else its alias or its ID.
    name: str
    config: dict[str, Any]
    # Why it cannot be read.
    error: str | None = None


async def from_home_assistant(
    command: Callable[[dict[str, Any]], Awaitable[Any]], refusal: type[Exception]
) -> list[Original]:
    """`command` sends one websocket command, and raises `refusal` if the answer is an error."""
    originals = []
    for state in await command({"type": "get_states"}):
        kind, _, name = state["entity_id"].partition(".")
        if kind in ("automation", "script"):
            original = Original(kind, name, {})
            try:
                reply = await command({"type": f"{kind}/config", "entity_id": state["entity_id"]})
                original.config = reply["config"] or {}
            except refusal as error:
                original.error = f"Home Assistant does not give its configuration: {error}"
            if kind == "automation" and state["state"] == "off":
                original.config["initial_state"] = False
            originals.append(original)
    return originals


def from_file(path: Path) -> list[Original]:
    """Reads scripts.yaml, automations.yaml, a package or configuration.yaml. Raises FlowError."""
    originals = list(_find(_Includes().read(path), path.stem))
    for original in originals:
        try:
            if "use_blueprint" in original.config:
                original.config = _from_blueprint(original, path)
            original.config = _filled(original.config, {})
        except (ValueError, FlowError) as error:
            original.error = str(error)
    return originals


@dataclass(frozen=True, slots=True)
class _Input:
    name: str


@dataclass(frozen=True, slots=True)
class _Unreadable:
    """Stands for a bad include, which spoils only the script or automation that holds it."""

    reason: str


class _Includes:
    def __init__(self) -> None:
        self._open: list[Path] = []
        self._count = 0

    def read(self, path: Path) -> Any:
        self._count += 1
        if path.resolve() in self._open or self._count > _MAX_INCLUDES:
            return _Unreadable(f"{path} includes itself, or there are too many includes.")
        self._open.append(path.resolve())
        try:
            return read_yaml(
                path, max_bytes=MAX_FILE_BYTES, tags=lambda tag, text: self._tag(path, tag, text)
            ).data
        except FlowError as error:
            if len(self._open) == 1:
                raise
            return _Unreadable(str(error))
        finally:
            self._open.pop()

    def _tag(self, including: Path, tag: str, text: str) -> Any:
        target = including.parent / text
        if tag == "!input":
            return _Input(text)
        if tag == "!include":
            return self.read(target)
        if not tag.startswith("!include_dir_"):
            return _Unreadable(f"'{tag}' is not supported.")
        paths = [path for path in sorted(target.rglob("*.yaml")) if is_flow_file(path.name)]
        parts = [(path.stem, self.read(path)) for path in paths]
        if tag.endswith("merge_list"):
            return [item for _, part in parts for item in as_list(part)]
        if tag.endswith("list"):
            return [part for _, part in parts if part is not None]
        if tag.endswith("merge_named"):
            mappings = [part if isinstance(part, dict) else {name: part} for name, part in parts]
            return {key: item for mapping in mappings for key, item in mapping.items()}
        return dict(parts)


def _find(data: Any, name: str) -> Iterator[Original]:
    if isinstance(data, list):
        for item in data:
            yield from _find(item, name)
    elif isinstance(data, _Unreadable):
        yield Original("automation", name, {}, data.reason)
    elif not isinstance(data, dict):
        return
    elif not _BODY_KEYS.isdisjoint(data):
        is_script = "sequence" in data or ("use_blueprint" in data and "id" not in data)
        label = name if is_script else data.get("alias") or data.get("id") or name
        yield Original("script" if is_script else "automation", str(label), data)
    elif "homeassistant" in data or any(map(_SECTION.fullmatch, data)):
        yield from _in_configuration(data)
    else:
        for key, item in data.items():
            if isinstance(item, _Unreadable) or _is_script(item):
                yield from _find(item, key)


def _is_script(item: Any) -> bool:
    return isinstance(item, dict) and ("sequence" in item or "use_blueprint" in item)


def _in_configuration(data: dict[str, Any]) -> Iterator[Original]:
    for key, section in data.items():
        if match := _SECTION.fullmatch(key):
            for original in _find(section, match[1]):
                if match[1] == "automation" and original.kind == "script":
                    original.kind = "automation"
                    original.name = str(original.config.get("alias", original.name))
                yield original
    core = data.get("homeassistant")
    packages = core.get("packages") if isinstance(core, dict) else None
    for name, package in packages.items() if isinstance(packages, dict) else ():
        yield from _in_configuration(package) if isinstance(package, dict) else _find(package, name)


def _from_blueprint(original: Original, path: Path) -> dict[str, Any]:
    config = dict(original.config)
    use = config.pop("use_blueprint")
    if not isinstance(use, dict) or not isinstance(use.get("input") or {}, dict):
        raise ValueError("'use_blueprint' needs a 'path' and a mapping of 'input'.")
    candidates = [
        folder / "blueprints" / kind / str(use.get("path"))
        for folder in path.resolve().parents
        for kind in (original.kind, "automation")
    ]
    found = next(filter(Path.is_file, candidates), None)
    blueprint = _Includes().read(found) if found else None
    if not isinstance(blueprint, dict) or not isinstance(blueprint.get("blueprint"), dict):
        raise ValueError(f"its blueprint '{use.get('path')}' is not in a 'blueprints' folder here.")
    inputs = dict(_defaults(blueprint.pop("blueprint"))) | (use.get("input") or {})
    if "sequence" not in blueprint and original.kind == "script":
        original.kind, original.name = "automation", str(config.get("alias", original.name))
    return dict(_filled(blueprint, inputs)) | config


def _defaults(section: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    inputs = section.get("input")
    for name, item in inputs.items() if isinstance(inputs, dict) else ():
        if isinstance(item, dict):
            yield from [(name, item["default"])] if "default" in item else _defaults(item)


def _filled(node: Any, inputs: dict[str, Any]) -> Any:
    if isinstance(node, _Unreadable):
        raise ValueError(node.reason)
    if isinstance(node, _Input):
        if node.name not in inputs:
            raise ValueError(f"its blueprint needs the input '{node.name}'.")
        return inputs[node.name]
    if isinstance(node, dict):
        return {key: _filled(item, inputs) for key, item in node.items()}
    return [_filled(item, inputs) for item in node] if isinstance(node, list) else node
