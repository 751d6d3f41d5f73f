"""The `agent` step. Each tool is an ordinary step, so the engine treats it like any other."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

from pydantic import (
    Field,
    PositiveInt,
    SerializerFunctionWrapHandler,
    field_serializer,
    field_validator,
    model_validator,
)

from ripresa.language.errors import Mistake, brief
from ripresa.language.scalars import as_boolean, as_list
from ripresa.language.steps.base import EffectStep, Model, Step, Steps
from ripresa.language.steps.home_assistant import ACTION_NAME, TARGET_KEYS
from ripresa.language.steps.models import ModelChoice, Structure
from ripresa.language.steps.waits import Approval, ApprovalStep
from ripresa.language.steps.write import WriteStep
from ripresa.language.structure import Schema, as_schema
from ripresa.language.values import Duration, Text

# What a tool's step sees: the model's arguments, and the same without `entity_id`.
ARGUMENTS = "arguments"
DATA = "agent_data"
# The block of the approval, and what its message sees.
APPROVE = "agent/approve"
PLAN = "agent_plan"

_KINDS = ("action", "write", "call", "run_flow")
_OWN_KEYS = ("name", "description", "fields", "entities")
_AIMING_KEYS = (*TARGET_KEYS, "entities", "target", "topic", "device", "options", "flow")
_POLICIES = ("late", "on_doubt", "only_if")
_DEFAULTS = EffectStep.model_fields


def _entities(raw: Any) -> list[str]:
    entities = as_list(raw)
    for entity in entities or [raw]:
        if not isinstance(entity, str) or not ACTION_NAME.fullmatch(entity):
            raise Mistake(f"{brief(entity)} is not an entity. Name each one, like light.porch.")
    return [entity.lower() for entity in entities]


def _used(fields: list[str], part: Any) -> list[str]:
    """The fields that a part of a step reads. Taking the arguments whole reads them all."""
    text = str(part)
    if re.search(rf"\b({ARGUMENTS}|{DATA})\s*([|),]|-?[}}%]}})", text):
        return fields
    start = rf"\b({ARGUMENTS}|{DATA})(\.get)?\W+"
    return [field for field in fields if re.search(rf"{start}{re.escape(field)}\b", text)]


def _aims(step: dict[str, Any]) -> Iterator[Any]:
    """The parts of a step that say what it acts on."""
    for key, part in step.items():
        if key in _AIMING_KEYS:
            yield part
        elif isinstance(part, dict) and key in ("write", "off", "confirm", "query", "run_flow"):
            yield from _aims(part)
        elif key in ("data", "data_template") and "action" in step:
            if isinstance(part, dict):
                yield from (*_aims(part), list(part))
            elif not re.fullmatch(rf"{{{{\s*({ARGUMENTS}|{DATA})\s*}}}}", str(part).strip()):
                yield part


def _is_open(schema: Schema) -> bool:
    """Whether the model may put any text in it."""
    if schema.get("type") == "array":
        return _is_open(schema.get("items", {}))
    return "enum" not in schema and schema.get("type") not in ("number", "integer", "boolean")


def _check_fields(properties: dict[str, Schema], step: dict[str, Any]) -> None:
    fields = list(properties)
    # Or a person would approve a value that goes nowhere.
    for field in sorted(set(fields) - set(_used(fields, step))):
        hint = f"{{{{ {ARGUMENTS}.{field} }}}}"
        raise Mistake(f"nothing uses the field '{field}'. Put {hint} where it belongs.", field)
    aiming = _used(fields, list(_aims(step)))
    if "action" in step:
        aiming = [*aiming, *(field for field in fields if field in _AIMING_KEYS)]
    for field in aiming:
        if _is_open(properties[field]):
            reason = f"'{field}' chooses what the tool acts on, so any text would open the list"
            raise Mistake(f"{reason}. Make it a select of the values that you allow.", field)


def _expand(raw: dict[str, Any]) -> dict[str, Any]:
    """A step with a tool's keys beside it becomes a tool that holds that step."""
    tool = {key: raw.pop(key) for key in _OWN_KEYS if key in raw}
    fields = as_schema(tool.pop("fields", {}))
    if fields["type"] != "object" or fields.get("additionalProperties", True):
        raise Mistake("a tool's 'fields' must name every argument.", "fields")
    own_fields = dict(fields["properties"])
    if "device" in raw:
        raw["write"] = {key: raw.pop(key) for key in ("device", "set", "do", "for") if key in raw}
    if "flow" in raw:
        raw["run_flow"] = {key: raw.pop(key) for key in ("flow", "input") if key in raw}
    if "service" in raw:
        raw["action"] = raw.pop("service")
    if "entities" in tool and "action" not in raw:
        raise Mistake("'entities' goes with an 'action'.", "entities")

    if "action" in raw:
        name = raw["action"]
        if not isinstance(name, str) or not ACTION_NAME.fullmatch(name):
            raise Mistake(f"a tool names one action, like light.turn_on, not {brief(name)}.")
        for key in fields["properties"].keys() & {*TARGET_KEYS, "entities"}:
            raise Mistake(f"the model may not choose '{key}'. List what it may under 'entities'.")
        if fields["properties"] and "data" not in raw:
            raw["data"] = f"{{{{ {DATA} }}}}"
        if raw.get("effect") == "read":
            # Home Assistant sends a response only to a step that has a place for it.
            raw.setdefault("response_variable", "agent_response")
        if "entities" in tool:
            if raw.keys() & {"target", "entity_id"}:
                raise Mistake("give 'entities' or a 'target', not both.", "entities")
            choice = {"type": "string", "enum": _entities(tool.pop("entities"))}
            fields["properties"] = {"entity_id": choice} | fields["properties"]
            fields["required"] = ["entity_id", *fields.get("required", ())]
            raw["target"] = {"entity_id": f"{{{{ {ARGUMENTS}.entity_id }}}}"}
    elif "call" in raw:
        name = raw["call"]
        raw.setdefault("data", f"{{{{ {ARGUMENTS} }}}}")
    elif "run_flow" in raw:
        child = raw["run_flow"] if isinstance(raw["run_flow"], dict) else {"flow": raw["run_flow"]}
        name = child.get("flow")
        raw["run_flow"] = {"input": f"{{{{ {ARGUMENTS} }}}}"} | child
    elif isinstance(write := raw.get("write"), dict):
        name = write.get("device") or write.get("topic")
    else:
        raise Mistake("a tool needs one of 'read', 'action', 'device', 'write', 'call' and 'flow'.")
    _check_fields(own_fields, raw)
    name = re.sub(r"[^a-zA-Z0-9]+", "_", str(name)).strip("_")[:64]
    return {"name": name, "fields": fields, "step": [raw]} | tool


def _only_reads(step: Step) -> bool:
    inner = step.write.effect if isinstance(step, WriteStep) else None
    return (getattr(step, "effect", None) or inner) == "read"


class Tool(Model):
    # Model servers accept no other characters.
    name: str = Field(pattern=r"^[a-zA-Z0-9_-]{1,64}$")
    description: str | None = None
    # The arguments that the model may give.
    fields: Structure = Field(default_factory=lambda: as_schema({}))
    # Either entities whose states it shows, or the one step that it runs.
    read: tuple[str, ...] = ()
    step: Steps = ()

    @classmethod
    def normalise(cls, raw: dict[str, Any]) -> dict[str, Any]:
        if "read" in raw:
            return {"name": "read_states"} | raw | {"read": _entities(raw["read"])}
        return raw if "step" in raw else _expand(raw)

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if bool(self.read) + len(self.step) != 1 or any(s.kind not in _KINDS for s in self.step):
            raise Mistake("a tool reads states, or runs one action, write, call or flow.")
        return self

    @property
    def changes_things(self) -> bool:
        return not all(map(_only_reads, self.step))


class Approve(Model):
    title: Text | None = None
    timeout: Duration = Approval.model_fields["timeout"].default
    notify: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()
    remind: Duration | None = None


class Agent(ModelChoice):
    goal: Text
    tools: tuple[Tool, ...] = Field(min_length=1)
    # None: the model's changes are made as it asks for them.
    approve: Approve | None = Approve()
    max_turns: PositiveInt = Field(default=10, le=100)
    max_calls: PositiveInt = Field(default=20, le=200)

    @field_validator("approve", mode="before")
    @classmethod
    def _may_be_a_switch(cls, raw: Any) -> Any:
        if isinstance(raw, dict | Approve):
            return raw
        # A key left empty must not switch the approval off.
        if raw is None or raw == "plan":
            return {}
        return {} if raw != "never" and as_boolean(raw) else None

    @field_serializer("approve", mode="wrap")
    def _off_is_false(self, approve: Approve | None, dump: SerializerFunctionWrapHandler) -> Any:
        return dump(approve) if approve else False

    @field_validator("tools")
    @classmethod
    def _names_differ(cls, tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
        names = [tool.name for tool in tools]
        for name in names:
            if names.count(name) > 1:
                raise Mistake(f"two tools are called '{name}'. Give each its own 'name'.")
        return tools


class AgentStep(EffectStep):
    kind = "agent"
    agent: Agent

    def blocks(self) -> Iterator[tuple[str, Steps]]:
        return iter(self._blocks)

    @cached_property
    def _blocks(self) -> list[tuple[str, Steps]]:
        blocks: list[tuple[str, Steps]] = [
            (f"agent/tools/{tool.name}", (self._with_my_policies(step),))
            for tool in self.agent.tools
            for step in tool.step
        ]
        if approve := self.agent.approve:
            question = {key: value for key, value in approve if value is not None}
            approval = Approval(message=Text(f"{{{{ {PLAN} }}}}"), **question)
            blocks.insert(0, (APPROVE, (ApprovalStep(approval=approval),)))
        return blocks

    def _with_my_policies(self, step: Step) -> Step:
        """What stands beside the agent holds for each tool that does not say otherwise."""
        if not isinstance(step, EffectStep):
            # A flow has no gate of its own, and its steps have their own policies.
            return step.model_copy(update={"enabled": step.enabled or self.only_if})
        unset = (key for key in _POLICIES if getattr(step, key) == _DEFAULTS[key].default)
        return step.model_copy(update={key: getattr(self, key) for key in unset})
