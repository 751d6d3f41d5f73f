"""Steps that steer a run."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from ripresa.language.conditions import GROUPS
from ripresa.language.errors import Mistake
from ripresa.language.scalars import as_list
from ripresa.language.steps.base import Boolean, Model, Step, Steps, must_give
from ripresa.language.values import Condition, Exact, Text, Value

# How many of a group must succeed.
Quorum = Literal["all", "first_success"] | PositiveInt


class VariablesStep(Step):
    kind = "variables"
    variables: dict[str, Value]


class ConditionStep(Step):
    kind = "condition"
    other_markers = GROUPS
    condition: Condition

    @classmethod
    def normalise(cls, raw: dict[str, Any]) -> dict[str, Any]:
        if isinstance(raw.get("condition"), dict):
            return raw
        own = set(Step.model_fields) - ({"id"} if raw.get("condition") == "trigger" else set())
        whole = {key: value for key, value in raw.items() if key not in own}
        return {key: value for key, value in raw.items() if key in own} | {"condition": whole}


class StopStep(Step):
    kind = "stop"
    stop: str | None
    error: Boolean = False

    @model_validator(mode="after")
    def _an_error_has_no_response(self) -> Self:
        if self.error and self.response_variable:
            raise Mistake("'stop' takes 'error' or 'response_variable', not both.", "error")
        return self


class GotoStep(Step):
    kind = "goto"
    goto: Text


class SequenceStep(Step):
    kind = "sequence"
    sequence: Steps

    @classmethod
    def normalise(cls, raw: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in raw.items() if key != "metadata"}

    def blocks(self) -> Iterator[tuple[str, Steps]]:
        yield "sequence", self.sequence


class IfStep(Step):
    kind = "if"
    if_: Condition = Field(alias="if")
    then: Steps
    else_: Steps = Field(default=(), alias="else")

    def blocks(self) -> Iterator[tuple[str, Steps]]:
        yield "then", self.then
        yield "else", self.else_


class Option(Model):
    alias: str | None = None
    conditions: Condition
    sequence: Steps


class ChooseStep(Step):
    kind = "choose"
    choose: tuple[Option, ...]
    default: Steps = ()

    def blocks(self) -> Iterator[tuple[str, Steps]]:
        for index, option in enumerate(self.choose):
            yield f"choose/{index}/sequence", option.sequence
        yield "default", self.default


class Repeat(Model):
    count: Value | None = None
    for_each: Value | None = None
    while_: Condition | None = Field(default=None, alias="while")
    until: Condition | None = None
    sequence: Steps

    @field_validator("count", mode="before")
    @classmethod
    def _count_is_a_number(cls, raw: Any) -> Any:
        if raw is None or not Value(raw).is_constant:
            return raw
        try:
            return int(Value(raw).source)
        except (TypeError, ValueError):
            raise Mistake("'count' is a whole number or a template.") from None

    @field_validator("for_each")
    @classmethod
    def _for_each_is_a_list(cls, items: Value | None) -> Value | None:
        return items and must_give(list, items)

    @model_validator(mode="after")
    def _has_one_way_to_end(self) -> Self:
        if (
            sum(way is not None for way in (self.count, self.for_each, self.while_, self.until))
            != 1
        ):
            raise Mistake("'repeat' needs exactly one of 'count', 'for_each', 'while' and 'until'.")
        return self


class RepeatStep(Step):
    kind = "repeat"
    repeat: Repeat

    def blocks(self) -> Iterator[tuple[str, Steps]]:
        yield "repeat/sequence", self.repeat.sequence


class ParallelStep(Step):
    kind = "parallel"
    # One step for each branch. A branch of several steps is a `sequence` step.
    parallel: Steps

    @classmethod
    def normalise(cls, raw: dict[str, Any]) -> dict[str, Any]:
        branches = as_list(raw.get("parallel"))
        return raw | {"parallel": [{"sequence": b} if isinstance(b, list) else b for b in branches]}

    def blocks(self) -> Iterator[tuple[str, Steps]]:
        yield "parallel", self.parallel


class ForEach(Model):
    items: Exact
    sequence: Steps
    as_: str = Field(default="item", alias="as")
    max_parallel: PositiveInt = 4
    until: Quorum = "all"
    collect: Exact | None = None

    @field_validator("items")
    @classmethod
    def _items_is_a_list(cls, items: Exact) -> Exact:
        return must_give(list, items)


class ForEachStep(Step):
    kind = "for_each"
    for_each: ForEach

    def blocks(self) -> Iterator[tuple[str, Steps]]:
        yield "for_each/sequence", self.for_each.sequence
