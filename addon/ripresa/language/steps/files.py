"""The step that copies files."""

from typing import Any

from pydantic import Field, field_validator

from ripresa.language.scalars import as_boolean
from ripresa.language.steps.base import Boolean, EffectStep, Model
from ripresa.language.values import Duration, Exact, Text

# How long a source must have been left alone to count as complete.
STABLE_FOR_S = 5


class Copy(Model):
    # A path, or a template that gives an artifact.
    from_: Exact = Field(alias="from")
    to: Text
    move: Boolean = False
    overwrite: Boolean = False
    stable_for: Duration = Duration(STABLE_FOR_S)
    # True: any share or other disk. A path: that mount point.
    require_mount: bool | str = True

    @field_validator("require_mount", mode="before")
    @classmethod
    def _switch_or_path(cls, raw: Any) -> Any:
        return raw if isinstance(raw, str) and raw.startswith("/") else as_boolean(raw)


class CopyStep(EffectStep):
    kind = "copy"
    copy_: Copy = Field(alias="copy")
