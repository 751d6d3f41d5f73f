"""One question to a language model, over the OpenAI protocol or Home Assistant's `ai_task`."""

import asyncio
import json
from dataclasses import dataclass, field
from typing import Any, Protocol

from ripresa.connections import home_assistant
from ripresa.connections.endpoint import (
    ANSWER_TIMEOUT_S,
    Broken,
    HttpEndpoint,
    Refused,
    Unavailable,
    storable,
)
from ripresa.language.structure import Schema, parse_json

AI_TASK = "ai_task"


@dataclass(slots=True)
class Question:
    model: str | None
    # Messages and tools have the shape that OpenAI's API gives them.
    messages: list[dict[str, Any]]
    max_tokens: int
    schema: Schema | None = None
    tools: list[dict[str, Any]] = field(default_factory=list)


@dataclass(slots=True)
class Answer:
    text: str
    # Each is {"name": text, "arguments": JSON as text}. Nothing about them has been checked.
    calls: list[dict[str, str]] = field(default_factory=list)
    cut_off: bool = False
    # None if the server does not say.
    tokens: int | None = None


class Chat(Protocol):
    async def ask(self, question: Question) -> Answer: ...


class OpenAiChat:
    def __init__(self, endpoint: HttpEndpoint) -> None:
        self._endpoint = endpoint

    async def ask(self, question: Question) -> Answer:
        try:
            reply = await self._post(question, "max_tokens")
        except Refused as refusal:
            # OpenAI's newer models insist on a name that some local servers would ignore.
            if "max_completion_tokens" not in str(refusal):
                raise
            reply = await self._post(question, "max_completion_tokens")
        try:
            choice = reply["choices"][0]
            message = choice["message"]
            tokens = (reply.get("usage") or {}).get("total_tokens")
            return Answer(
                _without_thoughts(message.get("content") or ""),
                [_call(**call["function"]) for call in message.get("tool_calls") or ()],
                cut_off=choice.get("finish_reason") == "length",
                tokens=tokens if type(tokens) is int and 0 < tokens < 2**31 else None,
            )
        except (LookupError, TypeError, AttributeError):
            raise Broken(f"{self._endpoint.address} did not answer as a chat model.") from None

    async def _post(self, question: Question, limit_key: str) -> dict[str, Any]:
        body: dict[str, Any] = {"messages": question.messages, limit_key: question.max_tokens}
        if question.model:
            body["model"] = question.model
        if question.tools:
            body["tools"] = question.tools
        if question.schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": question.schema},
            }
        return await self._endpoint.post("/chat/completions", json=body)


class AiTaskChat:
    def __init__(self, home: home_assistant.HomeAssistant) -> None:
        self._home = home

    async def _generate_data(self, task: dict[str, Any]) -> Any:
        call = {"type": "call_service", "domain": AI_TASK, "service": "generate_data"}
        try:
            async with asyncio.timeout(ANSWER_TIMEOUT_S):
                reply = await self._home.command(
                    call | {"service_data": task, "return_response": True}
                )
        except home_assistant.NotSent:
            raise Unavailable("Home Assistant is not connected.") from None
        except (home_assistant.Lost, TimeoutError):
            raise Broken("Home Assistant's ai_task did not answer.") from None
        except home_assistant.Refused as refusal:
            message = f"Home Assistant's ai_task answered: {refusal}"
            if refusal.code in ("home_assistant_error", "invalid_format", "unknown_error"):
                # Integrations report a provider's outage, and an unusable answer, in this way.
                raise Broken(message) from None
            raise Refused("model_error", message) from None
        return reply["response"]["data"]

    async def ask(self, question: Question) -> Answer:
        task: dict[str, Any] = {"task_name": "Ripresa", "instructions": _as_one_text(question)}
        if question.model and question.model != AI_TASK:
            task["entity_id"] = question.model
        if question.schema and (fields := _as_fields(question.schema)):
            task["structure"] = fields
        data = await self._generate_data(task)
        text = _without_thoughts(data if isinstance(data, str) else json.dumps(data))
        if question.tools:
            try:
                return Answer("", [_call(**call) for call in parse_json(text)["tool_calls"]])
            except (ValueError, LookupError, TypeError):
                # Plain words: the model has finished.
                pass
        return Answer(text)


def _call(name: Any, arguments: Any = None, **_: Any) -> dict[str, str]:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return {"name": storable(str(name)), "arguments": storable(text or "{}")}


def _without_thoughts(text: str) -> str:
    text = storable(text).strip()
    return text.partition("</think>")[2].strip() if text.startswith("<think>") else text


def _as_one_text(question: Question) -> str:
    """`ai_task` has no roles and no tools of the caller's, so both are spelled out."""
    parts = []
    for message in question.messages:
        if message["role"] == "tool":
            parts.append(f"Result: {message['content']}")
        elif calls := message.get("tool_calls"):
            parts.append(f"You called: {json.dumps([call['function'] for call in calls])}")
        elif message["role"] == "assistant":
            parts.append(f"You answered: {message['content']}")
        else:
            parts.append(message["content"])
    if question.tools:
        parts.append(
            f"Tools: {json.dumps([tool['function'] for tool in question.tools])}\n"
            'To call tools, answer only {"tool_calls": [{"name": ..., "arguments": {...}}]}.'
        )
    return "\n\n".join(parts)


def _as_fields(schema: Schema) -> dict[str, Any] | None:
    """The schema as selectors, if it can be. If not, the prompt still carries it."""
    fields = {}
    for name, inner in schema.get("properties", {}).items():
        multiple = {"multiple": True} if inner.get("type") == "array" else {}
        item = inner.get("items", {}) if multiple else inner
        selector: dict[str, Any]
        if item.get("type") == "string":
            options = {"options": item["enum"]} if "enum" in item else {}
            selector = {"select" if options else "text": options | multiple}
        elif inner.get("type") in ("number", "integer"):
            ends = {end: item[f"{end}imum"] for end in ("min", "max") if f"{end}imum" in item}
            selector = {"number": ends | {"mode": "box"}}
        elif inner.get("type") == "boolean":
            selector = {"boolean": {}}
        else:
            return None
        fields[name] = {"selector": selector, "required": name in schema.get("required", ())}
        fields[name] |= {key: inner[key] for key in ("description",) if key in inner}
    return fields
