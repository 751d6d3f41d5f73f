"""From originals to flow files, with word of what will not survive a restart."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ripresa.language.definition import Definition, load_text
from ripresa.language.errors import FlowError
from ripresa.language.importing.originals import Original
from ripresa.language.importing.yaml_writer import to_yaml
from ripresa.language.loader import read_secrets
from ripresa.language.names import flow_name, is_flow_file
from ripresa.language.scalars import as_list
from ripresa.language.steps.home_assistant import ActionStep, ConversationResponseStep

SWITCH_OFF = (
    "Switch off each imported automation in Home Assistant, or it and its flow will both run. "
    "Whatever calls an imported script still calls the original, until it starts the flow instead."
)
_NOT_SCRIPTS = {"script.turn_off", "script.reload"}


@dataclass(slots=True)
class Conversion:
    kind: str
    original: str
    flow: str
    # `ready` becomes `imported` when it is saved. `exists` means that the name is taken.
    status: Literal["ready", "imported", "exists", "failed"] = "ready"
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    text: str = ""


def convert(originals: list[Original], folder: Path) -> list[Conversion]:
    """Work out what each would become in the flows folder. Nothing is written."""
    files = os.listdir(folder) if folder.is_dir() else []
    existing = {flow_name(Path(file)).lower() for file in files if is_flow_file(file)}
    secrets = read_secrets(folder)
    conversions: dict[str, Conversion] = {}
    # A file of this name is not a flow.
    uses = {"secrets": 1}
    for original in originals:
        name = stem = re.sub(r"[\W_]+", "_", original.name.lower()).strip("_")[:60] or original.kind
        while name in conversions or name == "secrets":
            uses[stem] = uses.get(stem, 1) + 1
            name = f"{stem}_{uses[stem]}"
        conversions[name] = conversion = _convert(original, name, set(secrets))
        if name in existing:
            conversion.status = "exists"
    return list(conversions.values())


def _convert(original: Original, name: str, secrets: set[str]) -> Conversion:
    conversion = Conversion(original.kind, original.name, name)
    if original.error:
        conversion.status, conversion.error = "failed", original.error
        return conversion
    body = to_yaml(original.config)
    try:
        definition = load_text(name, body)
    except FlowError as error:
        conversion.status = "failed"
        conversion.error = " ".join(problem.message for problem in error.problems)
        return conversion
    conversion.notes = list(dict.fromkeys(_what_will_not_survive(definition)))
    if missing := sorted(definition.secret_names - secrets):
        conversion.notes.append(f"Add {', '.join(missing)} to secrets.yaml in the flows folder.")
    header = [f"Imported from a Home Assistant {original.kind}.", *conversion.notes]
    conversion.text = "".join(f"# {' '.join(line.split())}\n" for line in header) + body
    if not definition.flow.initial_state:
        conversion.notes.append("Its triggers are off, as the original's. See 'initial_state'.")
    return conversion


def _what_will_not_survive(definition: Definition) -> Iterator[str]:
    for _, step in definition.flow.steps():
        if isinstance(step, ConversationResponseStep):
            yield "Its voice reply is not spoken: a run outlives the conversation."
        elif isinstance(step, ActionStep) and isinstance(action := step.action.source, str):
            if action == "scene.create":
                yield "A scene made by scene.create is lost when Home Assistant restarts."
            for called in _called(action, step.target.source if step.target else None):
                yield (
                    f"It calls {called}, which still runs in Home Assistant and ends if that "
                    "restarts. Import it too, and use 'run_flow'."
                )


def _called(action: str, target: Any) -> list[str]:
    if action in ("script.turn_on", "script.toggle", "automation.trigger"):
        named = as_list(target.get("entity_id")) if isinstance(target, dict) else []
        return [str(entity) for entity in named] or [action]
    return [action] if action.startswith("script.") and action not in _NOT_SCRIPTS else []


def save(conversion: Conversion, folder: Path) -> None:
    """Write a `ready` flow, whole or not at all, and never over another file. Raises OSError."""
    if conversion.status != "ready":
        return
    folder.mkdir(parents=True, exist_ok=True)
    try:
        stream = (path := folder / f"{conversion.flow}.yaml").open("x", encoding="utf-8")
    except FileExistsError:
        conversion.status = "exists"
        return
    try:
        with stream:
            stream.write(conversion.text)
    except OSError:
        # Half a flow can be a valid one.
        path.unlink()
        raise
    conversion.status = "imported"
