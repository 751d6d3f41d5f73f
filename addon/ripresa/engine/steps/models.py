"""The `transcribe` and `generate` steps, and the pricing of one question to a model."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import to_json

from ripresa.engine import ledger, sending
from ripresa.engine.compatibility import DEPENDENCIES, Dependency
from ripresa.engine.cursor import Charge, Cursor, handles
from ripresa.engine.effect import Order, Phase
from ripresa.engine.errors import StepError
from ripresa.engine.references import is_reference
from ripresa.engine.steps.files import FILE_ROOTS, perform_and_finish, resumable, setting
from ripresa.language.errors import brief
from ripresa.language.steps.models import GenerateStep, ModelChoice, TranscribeStep

DEFAULT_ANSWER_TOKENS = 1024
# With less room than this, a call is not worth its price.
MIN_ANSWER_TOKENS = 32
# What a server's chat template may wrap around the messages, and around the list of tools.
WRAPPING_TOKENS = 128
# What is sent goes into the journal, with every attempt.
MAX_PROMPT_BYTES = 1 << 20


@dataclass(slots=True)
class Prompt:
    messages: list[dict[str, Any]]
    schema: dict[str, Any] | None = None
    tools: list[dict[str, Any]] = field(default_factory=list)
    attachments: list[dict[str, Any]] = field(default_factory=list)


def ask_model(
    cursor: Cursor, choice: ModelChoice, compose: Callable[[], Prompt]
) -> ledger.Result | None:
    """As `sending.perform`. Each attempt is worded and priced anew, from how the last one went."""
    effect = ledger.effect_of(cursor)
    if effect and effect.phase is Phase.READY:
        request, tokens = _attempt(cursor, choice, effect.order.request, effect.progress or {})
        effect.order = replace(effect.order, request=request, tokens=tokens)

    def describe() -> Order:
        prompt = compose()
        request = {
            "model": choice.model,
            "messages": prompt.messages,
            "schema": prompt.schema,
            "tools": prompt.tools,
            "attach": [reference["artifact"] for reference in prompt.attachments],
            "attached_bytes": sum(reference["size_bytes"] for reference in prompt.attachments),
        }
        request, tokens = _attempt(cursor, choice, request, {})
        label = f"model {choice.model}" if choice.model else "the model"
        return Order("generate", "read", request, label, timeout_s=None, tokens=tokens)

    return sending.perform(cursor, describe)


def _attempt(
    cursor: Cursor, choice: ModelChoice, request: dict[str, Any], last: dict[str, Any]
) -> tuple[dict[str, Any], int]:
    """The request, and the most tokens that it can use."""
    hint = ""
    if "fault" in last:
        hint = f"An earlier answer was refused because {last['fault']}. Avoid that."
    elif "cut_off_at" in last:
        hint = "An earlier answer was too long. Be brief."
    # Only the server knows its tokenizer, but no token stands for less than a byte.
    prompt_tokens = len(to_json([request["messages"], request["tools"], hint]))
    prompt_tokens += request["attached_bytes"] + WRAPPING_TOKENS * (2 if request["tools"] else 1)
    if prompt_tokens > MAX_PROMPT_BYTES:
        message = f"The prompt is longer than {MAX_PROMPT_BYTES:,} bytes."
        raise StepError("too_large", message, fatal=True)
    wanted = choice.max_tokens or max(DEFAULT_ANSWER_TOKENS, 2 * last.get("cut_off_at", 0))
    room = _tokens_left(cursor) - prompt_tokens
    answer_tokens = int(min(wanted, max(room, MIN_ANSWER_TOKENS)))
    return request | {"hint": hint, "max_tokens": answer_tokens}, prompt_tokens + answer_tokens


def _tokens_left(cursor: Cursor) -> float:
    left = [float("inf")]
    if (limit := cursor.limits.max_tokens) is not None:
        left.append(limit - cursor.run.usage.tokens)
    if (limit := cursor.world.policy.daily_tokens) is not None and not cursor.exempt:
        left.append(limit - cursor.world.today().tokens)
    return min(left)


def model_dependencies(choice: ModelChoice) -> list[Dependency]:
    if choice.model and choice.model.partition(".")[0] == "ai_task":
        return []
    return [
        setting("model_url", "model_changed"),
        *([] if choice.model else [setting("model", "model_changed")]),
        setting("model_api_key", "credentials_changed"),
    ]


@handles(GenerateStep, charge=Charge.RESERVED)
def generate(cursor: Cursor, step: GenerateStep) -> None:
    def compose() -> Prompt:
        text, schema = cursor.render(step.generate.prompt), step.generate.structure
        if schema:
            # Some servers enforce no schema, and none tells the model what its fields mean.
            text += f"\n\nAnswer only with JSON that fits this schema: {json.dumps(schema)}"
        attachments = [cursor.render(each) for each in step.generate.attach]
        for each in attachments:
            if not is_reference(each):
                message = f"'attach' takes artifacts, such as a transcript, not {brief(each)}."
                raise StepError("invalid_input", message, fatal=True)
        return Prompt([{"role": "user", "content": text}], schema, attachments=attachments)

    if result := ask_model(cursor, step.generate, compose):
        cursor.finish(result.report() | (result.value or {}))


@handles(TranscribeStep, charge=Charge.RESERVED)
def transcribe(cursor: Cursor, step: TranscribeStep) -> None:
    def describe() -> Order:
        recording = step.transcribe
        file = cursor.render(recording.file).strip()
        language = cursor.render(recording.language) if recording.language else ""
        request = {
            "file": file,
            # Whisper knows "en", and fails on "en-GB".
            "language": language.replace("_", "-").partition("-")[0].strip().lower() or None,
            "stable_for_s": cursor.render(recording.stable_for),
        }
        return resumable("transcribe", request, f"transcribe {file}")

    perform_and_finish(cursor, describe)


DEPENDENCIES[GenerateStep] = lambda step: model_dependencies(step.generate)
DEPENDENCIES[TranscribeStep] = lambda _: [
    FILE_ROOTS,
    setting("speech_url", "model_changed"),
    setting("speech_model", "model_changed"),
    setting("speech_api_key", "credentials_changed"),
]
