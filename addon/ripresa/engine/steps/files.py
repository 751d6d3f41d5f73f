"""The `copy` step."""

from collections.abc import Callable
from typing import Any

from ripresa.engine import sending
from ripresa.engine.compatibility import DEPENDENCIES, Dependency
from ripresa.engine.cursor import Charge, Cursor, handles
from ripresa.engine.effect import Order
from ripresa.engine.errors import StepError
from ripresa.engine.references import is_reference
from ripresa.language.errors import brief
from ripresa.language.steps.files import CopyStep


def setting(name: str, cause: str) -> Dependency:
    return Dependency(f"setting:{name}", cause, f"The setting {name}")


FILE_ROOTS = setting("file_roots", "permissions_changed")


def resumable(kind: str, request: dict[str, Any], label: str) -> Order:
    """Work that its driver picks up where it stopped, so sending it again repeats nothing."""
    return Order(kind, "deduplicated", request, label, timeout_s=None, resumable=True)


def perform_and_finish(cursor: Cursor, describe: Callable[[], Order]) -> None:
    if result := sending.perform(cursor, describe):
        cursor.finish(result.report() | (result.value or {}))


def _describe(cursor: Cursor, step: CopyStep) -> Order:
    copy = step.copy_
    source, to = cursor.render(copy.from_), cursor.render(copy.to).strip()
    if is_reference(source):
        name = f"artifact {source['artifact'][:12]}"
        source = {key: source[key] for key in ("artifact", "media_type")}
    elif isinstance(source, str):
        name = source = source.strip()
    else:
        message = f"'from' must be a path or an artifact, not {brief(source)}."
        raise StepError("invalid_input", message, fatal=True)
    request = {
        "from": source,
        "to": to,
        "move": copy.move,
        "overwrite": copy.overwrite,
        "stable_for_s": cursor.render(copy.stable_for),
        "require_mount": copy.require_mount,
    }
    return resumable("copy", request, f"{'move' if copy.move else 'copy'} {name} to {to}")


@handles(CopyStep, charge=Charge.RESERVED)
def copy(cursor: Cursor, step: CopyStep) -> None:
    perform_and_finish(cursor, lambda: _describe(cursor, step))


DEPENDENCIES[CopyStep] = lambda _: [FILE_ROOTS]
