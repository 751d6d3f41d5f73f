"""Asks a language model once, and checks the answer."""

import asyncio
import json
from typing import Any

from ripresa.connections.chat import AI_TASK, Answer, Chat, Question
from ripresa.connections.endpoint import Broken, Refused, Unavailable
from ripresa.effects.long_work import LongWork, Notes, inline
from ripresa.engine.effect import Effect, Outcome
from ripresa.journal.artifacts import ArtifactError, Artifacts
from ripresa.language.structure import parse_json, problems

# A server at home answers one question at a time, and the rest would time out in its queue.
QUESTIONS_AT_ONCE = 4
_MAX_PROBLEMS = 5


class GenerateDriver(LongWork):
    """`model` is for steps that name none. With no `server`, Home Assistant's `ai_task` answers."""

    def __init__(
        self, artifacts: Artifacts, server: Chat | None, model: str | None, ai_task: Chat | None
    ) -> None:
        super().__init__()
        self._artifacts = artifacts
        self._server, self._model, self._ai_task = server, model, ai_task
        self._turns = {chat: asyncio.Semaphore(QUESTIONS_AT_ONCE) for chat in (server, ai_task)}
        self._waited_s: dict[str, float] = {}

    async def perform(self, effect: Effect, notes: Notes) -> Outcome:
        request = effect.order.request
        model = request["model"] or self._model or (None if self._server else AI_TASK)
        chat = self._ai_task if model and model.partition(".")[0] == AI_TASK else self._server
        if chat is None:
            message = "Set model_url to a model server, or connect Home Assistant for its ai_task."
            return Outcome("failed", code="no_model", message=message, tokens=0)
        try:
            async with self._turns[chat]:
                messages = await self._messages(request)
                question = Question(
                    model, messages, request["max_tokens"], request["schema"], request["tools"]
                )
                answer = await chat.ask(question)
        except ArtifactError as error:
            return Outcome("failed", code="file_changed", message=str(error), tokens=0)
        except Unavailable as error:
            waited_s = self._waited_s.get(effect.correlation_id, 0.0)
            rest_s = notes.rest_s(str(error), waited_s, error.retry_after_s)
            self._waited_s[effect.correlation_id] = waited_s + rest_s
            return Outcome("not_sent", message=str(error), retry_after_s=rest_s, tokens=0)
        except Refused as refusal:
            return Outcome("failed", code=refusal.code, message=str(refusal), tokens=0)
        except Broken as error:
            # It may have used every token that was reserved.
            return Outcome("failed", code="model_error", message=str(error), transient=True)
        return await self._judge(effect, notes, answer)

    async def _messages(self, request: dict[str, Any]) -> list[dict[str, Any]]:
        *others, last = request["messages"]
        texts = [last["content"]]
        for sha256 in request["attach"]:
            content = await asyncio.to_thread(self._artifacts.read, sha256)
            texts.append(content.decode(errors="replace"))
        return [*others, last | {"content": "\n\n".join(filter(None, [*texts, request["hint"]]))}]

    async def _judge(self, effect: Effect, notes: Notes, answer: Answer) -> Outcome:
        request = effect.order.request

        def reject(code: str, message: str, **note: Any) -> Outcome:
            # The engine words the next attempt from this note.
            notes.tell(message, **note)
            return Outcome("failed", None, code, message, transient=True, tokens=answer.tokens)

        if answer.cut_off:
            limit = request["max_tokens"]
            return reject("cut_off", f"The answer was cut off at {limit} tokens.", cut_off_at=limit)
        if request["tools"]:
            return Outcome(
                "done", {"text": answer.text, "calls": answer.calls}, tokens=answer.tokens
            )

        data: Any = inline(answer.text)["text"]
        content = answer.text
        faults = [] if answer.text else ["it is empty"]
        if request["schema"] and not faults:
            try:
                data = parse_json(answer.text)
                faults = list(problems(data, request["schema"]))
                content = json.dumps(data, ensure_ascii=False)
            except ValueError:
                faults = ["it is not valid JSON"]
        if faults:
            fault = "; ".join(list(dict.fromkeys(faults))[:_MAX_PROBLEMS])
            return reject(
                "invalid_output", f"The model's answer is unusable: {fault}.", fault=fault
            )
        media_type = "application/json" if request["schema"] else "text/plain"
        reference = await asyncio.to_thread(
            self._artifacts.put, content.encode(), media_type, effect.correlation_id
        )
        result = {"data": data} | inline(content) | reference
        return Outcome("done", result, tokens=answer.tokens)

    async def tidy(self, effect: Effect) -> None:
        self._waited_s.pop(effect.correlation_id, None)
        await asyncio.to_thread(self._artifacts.settle, effect.correlation_id)
