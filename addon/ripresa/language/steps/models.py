"""Steps that ask a model once: for a transcript, or for an answer."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt

from ripresa.language.steps.base import EffectStep, Model
from ripresa.language.steps.files import STABLE_FOR_S
from ripresa.language.structure import as_schema
from ripresa.language.values import Duration, Exact, Text

Structure = Annotated[dict[str, Any], BeforeValidator(as_schema)]


class Transcribe(Model):
    shorthand = "file"
    file: Text
    language: Text | None = None
    stable_for: Duration = Duration(STABLE_FOR_S)


class TranscribeStep(EffectStep):
    kind = "transcribe"
    transcribe: Transcribe


class ModelChoice(Model):
    # A model at `model_url`, or an `ai_task` entity. Never a template: a run is pinned to it.
    model: str | None = Field(default=None, pattern=r"^[^{}]+$")
    # For one answer. Without it, an answer that was cut off is asked for again with more room.
    max_tokens: PositiveInt | None = None


class Generate(ModelChoice):
    shorthand = "prompt"
    prompt: Text
    structure: Structure | None = None
    # Artifacts whose whole text follows the prompt.
    attach: tuple[Exact, ...] = ()


class GenerateStep(EffectStep):
    kind = "generate"
    generate: Generate
