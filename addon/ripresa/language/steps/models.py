"""Steps that ask a model once: for a transcript, or for an answer."""

from typing import Annotated, Any

from pydantic import BeforeValidator, PositiveInt, field_validator

from ripresa.language.steps.base import EffectStep, Model
from ripresa.language.steps.files import STABLE_FOR_S
from ripresa.language.structure import as_schema
from ripresa.language.values import Duration, Exact, Text, is_template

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
    # A model at `model_url`, or an `ai_task` entity.
    model: str | None = None
    # For one answer. Without it, an answer that was cut off is asked for again with more room.
    max_tokens: PositiveInt | None = None

    @field_validator("model")
    @classmethod
    def _is_fixed(cls, model: str | None) -> str | None:
        if is_template(model):
            raise ValueError("'model' cannot be a template, because a run is pinned to its model")
        return model


class Generate(ModelChoice):
    shorthand = "prompt"
    prompt: Text
    structure: Structure | None = None
    # Artifacts whose whole text follows the prompt.
    attach: tuple[Exact, ...] = ()


class GenerateStep(EffectStep):
    kind = "generate"
    generate: Generate
