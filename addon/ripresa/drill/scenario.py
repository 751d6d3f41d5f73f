"""What a drill cannot derive from a flow. It is `drills/<flow>.yaml` beside the flow's file."""

import re
from datetime import time
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from ripresa.language.errors import FlowError
from ripresa.language.flow import Flow
from ripresa.language.loader import problem_from
from ripresa.language.scalars import as_list
from ripresa.language.steps.base import Boolean, Model
from ripresa.language.values import Duration, Exact
from ripresa.language.yaml_source import read_yaml

FOLDER = "drills"


class EntityState(Model):
    state: Exact
    attributes: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def of(cls, given: Any) -> "EntityState":
        return given if isinstance(given, cls) else cls(state=given)


States = dict[str, EntityState | str | bool | int | float]


class Change(Model):
    after: Duration
    states: States


class Action(Model):
    response: Any = None
    # What the call changes besides its own target. A state may be a template.
    states: States = Field(default_factory=dict)


class Device(Model):
    # What it reports before any command, and after one.
    before: Any = None
    report: Exact


class Call(Model):
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)


class Answer(Model):
    shorthand = "text"
    text: str = ""
    data: Any = None
    calls: tuple[Call, ...] = ()


class PythonAction(Model):
    returns: Exact = Exact(None)
    run: Boolean = False


class Scenario(Model):
    input: dict[str, Any] = Field(default_factory=dict)
    starts_at: time = time(12)
    ends: Literal["completed", "failed", "cancelled"] = "completed"
    # How long people take to answer, and the home to do what a run waits for.
    reaction: Duration = Duration(5)
    approvals: Literal["approve", "deny", "ignore"] = "approve"
    signals: dict[str, Any] = Field(default_factory=dict)
    # The `trigger` data of an awaited trigger, by its kind.
    triggers: dict[str, dict[str, Any]] = Field(default_factory=dict)
    states: States = Field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    actions: dict[str, Action] = Field(default_factory=dict)
    # The entities in each area, device, floor or label.
    targets: dict[str, list[str]] = Field(default_factory=dict)
    # Whether conditions of a kind hold, and what a template function gives.
    conditions: dict[str, Boolean] = Field(default_factory=dict)
    functions: dict[str, Any] = Field(default_factory=dict)
    # By the topic that commands go to.
    devices: dict[str, Device] = Field(default_factory=dict)
    model: tuple[Answer, ...] = ()
    transcript: str = "This is what the recording says."
    python: dict[str, PythonAction] = Field(default_factory=dict)

    @field_validator("starts_at", mode="before")
    @classmethod
    def _time_of_day(cls, raw: Any) -> str:
        """Left to pydantic, 7 would be seven seconds past midnight, and 6:30 an error."""
        if not re.match(r"\d\d?:", str(raw)):
            raise ValueError("write 'starts_at' like \"06:30\".")
        return re.sub(r"^(\d:)", r"0\1", str(raw))


def as_triggered(scenario: Scenario, flow: Flow) -> Scenario:
    """As if the flow's first trigger had started it, so far as the scenario does not say."""
    if not flow.triggers:
        return scenario
    spec, states = flow.triggers[0].source, scenario.states
    trigger = {"id": spec.get("id", "0"), "idx": "0", "platform": spec["trigger"]}
    if spec["trigger"] == "state" and spec.get("to") is not None and "attribute" not in spec:
        entity_id, state = as_list(spec["entity_id"])[0], as_state(as_list(spec["to"])[0])
        states = {entity_id: state} | states
        new = {"entity_id": entity_id, "state": state, "attributes": {}}
        trigger |= {"entity_id": entity_id, "to_state": new}
    given = {"trigger": trigger} | scenario.input
    return scenario.model_copy(update={"input": given, "states": states})


def as_state(value: Any) -> str:
    """YAML reads an unquoted `on` as true."""
    return {True: "on", False: "off"}[value] if isinstance(value, bool) else str(value)


def scenario_file(flow_file: Path) -> Path:
    return flow_file.parent / FOLDER / f"{flow_file.stem}.yaml"


def load_scenario(path: Path) -> Scenario:
    """Raises FlowError."""
    source = read_yaml(path)
    try:
        return Scenario.model_validate(source.data or {})
    except ValidationError as error:
        raise FlowError(problem_from(source, error.errors()[0])) from None
