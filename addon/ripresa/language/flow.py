"""A validated flow."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ripresa.language.errors import Mistake, suggestion
from ripresa.language.fields import check_fields
from ripresa.language.steps.base import Boolean, Model, Step, Steps, walk
from ripresa.language.steps.control import ForEachStep, GotoStep, ParallelStep
from ripresa.language.triggers import Triggers
from ripresa.language.values import Condition, Duration, Text, Value

OTHER_SPELLINGS = {
    "trigger": "triggers",
    "condition": "conditions",
    "actions": "sequence",
    "action": "sequence",
}
# They only steer Home Assistant's own interface.
IGNORED_KEYS = ("trace", "hide_entity")
_MAY_BE_EMPTY = ("conditions", "variables", "trigger_variables", "fields", "budget", "description")


class Budget(Model):
    max_transitions: NonNegativeInt | None = 100_000
    max_cost_units: NonNegativeFloat | None = None
    max_state_bytes: NonNegativeInt | None = 1024 * 1024
    max_for_each_items: NonNegativeInt | None = 1_000
    max_started_workflows: NonNegativeInt | None = 100
    max_tokens: NonNegativeInt | None = None


class Flow(Model):
    id: str | None = None
    alias: str | None = None
    description: str | None = None
    icon: str | None = None
    version: str | None = None
    fields: dict[str, dict[str, Any]] = Field(default_factory=dict)
    # Known to the triggers' own templates, and to the run before its `variables`.
    trigger_variables: dict[str, Value] = Field(default_factory=dict)
    variables: dict[str, Value] = Field(default_factory=dict)
    triggers: Triggers = ()
    # False switches the triggers off. A command still starts the flow.
    initial_state: Boolean = True
    conditions: Condition | None = None
    sequence: Steps
    finally_: Steps = Field(default=(), alias="finally")
    mode: Literal["single", "restart", "queued", "parallel"] = "single"
    max: PositiveInt = 10
    max_exceeded: Literal[
        "silent", "notset", "debug", "info", "warn", "warning", "error", "fatal", "critical"
    ] = "warning"
    idempotency_key: Text | None = None
    budget: Budget = Budget()
    timeout: Duration | None = None
    late_after: Duration = Duration(600)
    attention_timeout: Duration = Duration(300)

    @classmethod
    def normalise(cls, raw: dict[str, Any]) -> dict[str, Any]:
        if "use_blueprint" in raw:
            raise Mistake(
                "a flow cannot use a blueprint. `ripresa import` fills one in.", "use_blueprint"
            )
        for other, key in OTHER_SPELLINGS.items():
            if other in raw:
                if key in raw:
                    raise Mistake(f"'{other}' and '{key}' mean the same. Give only one.", other)
                raw[key] = raw.pop(other)
        if isinstance(raw.get("max_exceeded"), str):
            raw["max_exceeded"] = raw["max_exceeded"].lower()
        return {
            key: value
            for key, value in raw.items()
            if key not in IGNORED_KEYS and not (key in _MAY_BE_EMPTY and value in (None, [], ""))
        }

    @field_validator("fields", mode="before")
    @classmethod
    def _fields_are_sound(cls, raw: Any) -> Any:
        return check_fields(raw) if isinstance(raw, dict) else raw

    @field_validator("timeout", "late_after", "attention_timeout")
    @classmethod
    def _is_constant(cls, duration: Duration | None, info: ValidationInfo) -> Duration | None:
        if duration and not duration.is_constant:
            raise Mistake(f"'{info.field_name}' cannot be a template or a secret.")
        return duration

    @model_validator(mode="after")
    def _ids_are_unique_and_jumps_land(self) -> Self:
        seen: set[str] = set()
        for path, step in self.steps():
            if step.id in seen:
                raise Mistake(f"another step already has the id '{step.id}'.", "id", path)
            if step.id is not None:
                seen.add(step.id)
        _check_jumps(self.sequence, "sequence", set(), seen)
        _check_jumps(self.finally_, "finally", set(), seen)
        return self

    def steps(self) -> Iterator[tuple[str, Step]]:
        """Every step at any depth, with its path."""
        yield from walk(self.sequence, "sequence")
        yield from walk(self.finally_, "finally")


def _check_jumps(steps: Steps, path: str, enclosing: set[str] | None, every: set[str]) -> None:
    """`enclosing` is None for the branches of a `parallel`, which are not a sequence."""
    reachable = set() if enclosing is None else enclosing | {s.id for s in steps if s.id}
    for index, step in enumerate(steps):
        here = f"{path}/{index}"
        if isinstance(step, GotoStep) and step.goto.is_constant:
            target = step.goto.source
            if target not in every:
                hint = suggestion(target, reachable)
                raise Mistake(f"no step has the id '{target}'.{hint}", "goto", here)
            if target not in reachable:
                raise Mistake(
                    f"'goto' cannot reach '{target}'. It jumps within its own sequence or to an "
                    "enclosing one, and never out of 'parallel', 'for_each', 'undo' or 'finally'.",
                    "goto",
                    here,
                )
        inherited = set() if isinstance(step, ForEachStep) else reachable
        for name, block in step.blocks():
            forks = isinstance(step, ParallelStep)
            _check_jumps(block, f"{here}/{name}", None if forks else inherited, every)
        _check_jumps(step.undo, f"{here}/undo", set(), every)
