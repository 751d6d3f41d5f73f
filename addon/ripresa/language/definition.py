"""A flow as the journal pins it: a name, and normalised JSON with its hash."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ripresa.language.flow import Flow
from ripresa.language.steps.write import is_by_profile
from ripresa.language.values import Value

# Below these keys, later entries may read earlier ones, or a template may loop over them.
_ORDER_MATTERS = {"variables", "trigger_variables", "default", "items", "input", "inputs"}


@dataclass(frozen=True)
class Definition:
    name: str
    flow: Flow = field(compare=False, repr=False)
    # It leaves out defaults, so a key that a later release adds changes no hash.
    document: str = field(compare=False, repr=False)
    hash: str

    @cached_property
    def secret_names(self) -> frozenset[str]:
        return Value(json.loads(self.document)).secret_names

    @classmethod
    def from_flow(cls, name: str, flow: Flow) -> Self:
        tree = flow.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return cls(name, flow, _compact(tree), _hash(tree))

    @classmethod
    def from_document(cls, name: str, document: str) -> Self:
        """Needs no YAML, profile or secret. Raises ValueError if this release cannot read it."""
        tree = json.loads(document)
        return cls(name, Flow.model_validate(tree, context={"stored": True}), document, _hash(tree))


def load_text(
    name: str,
    text: str,
    *,
    file: str | None = None,
    folder: Path | None = None,
    secrets: Mapping[str, Any] | None = None,
) -> Definition:
    """Raises FlowError. `folder` holds the profiles; with `secrets`, every `!secret` must exist."""
    from ripresa.language.loader import load
    from ripresa.language.yaml_source import parse_yaml

    return load(name, parse_yaml(text, file or f"{name}.yaml"), folder, secrets)


def load_file(path: Path, *, secrets: Mapping[str, Any] | None = None) -> Definition:
    """Raises FlowError. Profiles, and unless given the secrets, come from the file's folder."""
    from ripresa.language.loader import load_path

    return load_path(Path(path), secrets)[0]


def _compact(tree: Any) -> str:
    return json.dumps(tree, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def _hash(tree: Any) -> str:
    return hashlib.sha256(_compact(_in_order(tree)).encode()).hexdigest()


def _in_order(tree: Any) -> Any:
    if isinstance(tree, list):
        return [_in_order(item) for item in tree]
    if isinstance(tree, dict):
        # How a write was asked of its profile is a spelling, and what came of it is all here.
        keys = sorted(tree.keys() - {"from_profile"} if is_by_profile(tree) else tree)
        return {k: tree[k] if _keeps_order(k, tree) else _in_order(tree[k]) for k in keys}
    return tree


def _keeps_order(key: str, parent: dict[str, Any]) -> bool:
    if key == "for_each":
        # The items of a `repeat`, as against the step of that name.
        return isinstance(parent[key], list)
    return key in _ORDER_MATTERS and not (key == "default" and "choose" in parent)
