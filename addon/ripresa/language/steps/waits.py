"""Steps that wait for time, a person, a signal or the home."""

from typing import Any, Literal

from pydantic import Field

from ripresa.language.steps.base import Boolean, Model, Step
from ripresa.language.triggers import Triggers
from ripresa.language.values import Condition, Duration, Text


class DelayStep(Step):
    kind = "delay"
    delay: Duration


class Approval(Model):
    shorthand = "message"
    message: Text
    title: Text | None = None
    timeout: Duration = Duration(86400)
    notify: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()
    remind: Duration | None = None
    cancel_if: Condition | None = None


class ApprovalStep(Step):
    kind = "approval"
    approval: Approval


class SignalWait(Model):
    shorthand = "name"
    name: tuple[Text, ...] = Field(min_length=1)
    match: Literal["any", "all"] = "any"
    timeout: Duration | None = None


class WaitForSignalStep(Step):
    kind = "wait_for_signal"
    wait_for_signal: SignalWait
    continue_on_timeout: Boolean = True


class WaitTemplateStep(Step):
    kind = "wait_template"
    wait_template: Condition
    timeout: Duration | None = None
    continue_on_timeout: Boolean = True

    @classmethod
    def normalise(cls, raw: dict[str, Any]) -> dict[str, Any]:
        # Home Assistant's editor saves a wait for nothing but the timeout this way.
        return raw | {"wait_template": False} if raw.get("wait_template") == "" else raw


class WaitForTriggerStep(Step):
    kind = "wait_for_trigger"
    wait_for_trigger: Triggers
    timeout: Duration | None = None
    continue_on_timeout: Boolean = True
