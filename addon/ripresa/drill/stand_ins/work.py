"""Models, speech and files. No file is read or written, but for artifacts in the drill's folder."""

import asyncio
import json
from hashlib import sha256
from math import ceil
from pathlib import PurePosixPath
from typing import Any

from ripresa.connections.chat import Answer, Question
from ripresa.drill.stand_ins.stage import Stage
from ripresa.effects.driver import Driver
from ripresa.effects.generate import GenerateDriver
from ripresa.effects.long_work import LongWork, Notes, inline
from ripresa.engine.effect import Effect, Outcome
from ripresa.journal.artifacts import Artifacts
from ripresa.language.structure import Schema

WORK_S = 2.0
FILE_SIZE_BYTES = 1_000_000
BYTES_PER_TOKEN = 4


def example(schema: Schema) -> Any:
    """A value that fits."""
    if "enum" in schema:
        return schema["enum"][0]
    kind = schema.get("type", "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            return {name: example(inner) for name, inner in schema.get("properties", {}).items()}
        case "array":
            count = min(max(schema.get("minItems", 1), 1), schema.get("maxItems", 1 << 10))
            return [example(schema.get("items", {}))] * int(count)
        case "number" | "integer":
            return ceil(
                schema["minimum"] if "minimum" in schema else min(1, schema.get("maximum", 1))
            )
        case "boolean":
            return True
        case "null":
            return None
    text = "example".ljust(int(schema.get("minLength", 0)), ".")
    return text[: int(schema.get("maxLength", len(text)))]


class Work:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.artifacts = Artifacts(stage.home.flows.parent / "artifacts")
        # The correlation IDs of the questions, so that one that is repeated gets the same answer.
        self.questions: list[str] = []

    def drivers(self) -> dict[str, Driver]:
        return {"copy": _Copy(self), "transcribe": _Transcribe(self), "generate": _Generate(self)}


class _Driver(LongWork):
    def __init__(self, work: Work) -> None:
        super().__init__()
        self._work, self._stage = work, work.stage

    async def tidy(self, effect: Effect) -> None:
        self._work.artifacts.settle(effect.correlation_id)


class _Copy(_Driver):
    """As the real one, it dies with the engine, and finds a finished copy in place."""

    async def perform(self, effect: Effect, notes: Notes) -> Outcome:
        source, to = effect.order.request["from"], effect.order.request["to"]
        is_artifact = isinstance(source, dict)
        digest = source["artifact"] if is_artifact else sha256(source.encode()).hexdigest()
        if to.endswith("/"):
            to += digest[:12] if is_artifact else PurePosixPath(source).name
        await asyncio.sleep(WORK_S / 2)
        notes.tell("Copied half.", synced_bytes=FILE_SIZE_BYTES // 2)
        await asyncio.sleep(WORK_S / 2)
        self._stage.leave(to, f"a copy of {digest[:12] if is_artifact else source}")
        self._stage.succeed(effect.correlation_id)
        sizes = dict.fromkeys(("size_bytes", "written_bytes"), FILE_SIZE_BYTES)
        return Outcome("done", {"path": to, "sha256": digest, "files": 1} | sizes)


class _Transcribe(_Driver):
    async def perform(self, effect: Effect, notes: Notes) -> Outcome:
        await asyncio.sleep(WORK_S)
        text = self._stage.scenario.transcript
        reference = self._work.artifacts.put(text.encode(), "text/plain", effect.correlation_id)
        self._stage.succeed(effect.correlation_id)
        return Outcome("done", inline(text) | reference | {"duration_s": 60.0})


class _Generate(_Driver):
    """The real driver checks and stores the answers of a simulated model."""

    async def perform(self, effect: Effect, notes: Notes) -> Outcome:
        if effect.correlation_id not in self._work.questions:
            self._work.questions.append(effect.correlation_id)
        model = _Model(self._stage, effect, self._work.questions.index(effect.correlation_id))
        return await GenerateDriver(self._work.artifacts, model, None, model).perform(effect, notes)


class _Model:
    def __init__(self, stage: Stage, effect: Effect, number: int) -> None:
        self._stage, self._effect, self._number = stage, effect, number

    async def ask(self, question: Question) -> Answer:
        await asyncio.sleep(WORK_S)
        answer = self._answer(question)
        words = json.dumps([question.messages, question.tools, answer.text, answer.calls])
        answer.tokens = len(words) // BYTES_PER_TOKEN
        self._stage.succeed(self._effect.correlation_id)
        return answer

    def _answer(self, question: Question) -> Answer:
        """The scenario's next answer. Past its last: one that fits, or each tool once."""
        scripted = self._stage.scenario.model
        if self._number < len(scripted):
            given = scripted[self._number]
            text = given.text if given.data is None else json.dumps(given.data)
            return Answer(text, [_call(call.name, call.arguments) for call in given.calls])
        if question.tools and not any(one["role"] == "assistant" for one in question.messages):
            tools = [tool["function"] for tool in question.tools]
            return Answer("", [_call(tool["name"], example(tool["parameters"])) for tool in tools])
        return Answer(json.dumps(example(question.schema)) if question.schema else "An answer.")


def _call(name: str, arguments: Any) -> dict[str, str]:
    return {"name": name, "arguments": json.dumps(arguments)}
