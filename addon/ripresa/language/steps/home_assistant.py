"""Steps that Home Assistant carries out."""

import re
from typing import Any

from pydantic import ConfigDict, Field, field_validator, model_validator

from ripresa.language.errors import refuse_unknown_keys
from ripresa.language.steps.base import Boolean, EffectStep, Model, Step
from ripresa.language.values import Condition, Duration, Exact, Text, Value, is_template

ACTION_NAME = re.compile(r"\w+\.\w+", re.ASCII)
TARGET_KEYS = ("entity_id", "device_id", "area_id", "floor_id", "label_id", "exclude")


class StateConfirm(Model):
    """Makes a step wait until the action shows. With no `state` or `until`, the table decides."""

    # The entities to look at, when they are not the action's own target.
    entity_id: Value | None = None
    # One state, or a list of states, that counts as success.
    state: Value | None = None
    until: Condition | None = None
    witness: Exact | None = None
    witness_reliable: Boolean = False
    # The default depends on the action: a cover is slower than a lamp.
    timeout: Duration | None = None
    # How long the state must stay before it counts.
    settle: Duration | None = None

    @model_validator(mode="after")
    def _has_one_test(self) -> "StateConfirm":
        if self.state is not None and (self.until or self.witness):
            raise ValueError("give either 'state', or 'until' and 'witness'")
        return self

    @field_validator("state", mode="before")
    @classmethod
    def _on_and_off_are_states(cls, raw: Any) -> Any:
        """Unquoted, YAML reads them as booleans."""
        if isinstance(raw, list):
            return [cls._on_and_off_are_states(item) for item in raw]
        return ("on" if raw else "off") if isinstance(raw, bool) else raw


class HomeAssistantStep(EffectStep):
    confirm: StateConfirm | None = None

    @field_validator("confirm", mode="before")
    @classmethod
    def _confirm_may_be_a_switch(cls, raw: Any) -> Any:
        return ({} if raw else None) if isinstance(raw, bool) else raw


def _fold(raw: dict[str, Any], key: str, more: Any) -> bool:
    """Merge `more` into `raw[key]`, unless either is a template that only a run can merge."""
    if key not in raw:
        raw[key] = more
    elif isinstance(raw[key], dict) and isinstance(more, dict):
        raw[key] = raw[key] | more
    else:
        return False
    return True


class ActionStep(HomeAssistantStep):
    kind = "action"
    other_markers = ("service", "service_template")
    action: Text
    target: Value | None = None
    data: Value | None = None
    # Old spellings. They are left only beside a `target` or `data` that is one whole template.
    entity_id: Value | None = None
    data_template: Value | None = None

    @model_validator(mode="before")
    @classmethod
    def _canonical_spelling(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        raw = {key: value for key, value in raw.items() if key != "metadata" and value is not None}
        names = [raw.pop(key) for key in ("action", "service", "service_template") if key in raw]
        if len(names) > 1:
            raise ValueError("give only one of 'action', 'service' and 'service_template'")
        if names:
            name = names[0]
            raw["action"] = name.lower() if ACTION_NAME.fullmatch(str(name)) else name
        if "data_template" in raw and _fold(raw, "data", raw["data_template"]):
            del raw["data_template"]
        if "entity_id" in raw and _fold(raw, "target", {"entity_id": raw["entity_id"]}):
            del raw["entity_id"]
        return {key: value for key, value in raw.items() if value != {} or key == "confirm"}

    @field_validator("action")
    @classmethod
    def _names_an_action(cls, action: Text) -> Text:
        if action.is_constant and not ACTION_NAME.fullmatch(str(action.source)):
            raise ValueError(f"'{action.source}' is not an action. One looks like 'light.turn_on'")
        return action

    @field_validator("target", "data", "data_template")
    @classmethod
    def _is_a_mapping(cls, value: Value) -> Value:
        if not isinstance(value.source, dict) and not is_template(value.source):
            raise ValueError("expected a mapping, or a template that gives one")
        return value

    @field_validator("target")
    @classmethod
    def _has_known_keys(cls, target: Value) -> Value:
        if isinstance(target.source, dict):
            refuse_unknown_keys(target.source, TARGET_KEYS)
        return target


class DeviceActionStep(HomeAssistantStep):
    """Its other keys belong to the device's integration, which also renders their templates."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Value] = Field(init=False)

    kind = "device_id"
    device_id: str
    domain: str

    @model_validator(mode="before")
    @classmethod
    def _without_editor_notes(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        return {key: value for key, value in raw.items() if key not in ("metadata", "note")}


class EventStep(HomeAssistantStep):
    kind = "event"
    event: str
    event_data: dict[str, Value] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _canonical_spelling(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and "event_data_template" in raw:
            raw = dict(raw)
            if _fold(raw, "event_data", raw["event_data_template"]):
                del raw["event_data_template"]
        return raw


class SceneStep(HomeAssistantStep):
    kind = "scene"
    scene: str

    @field_validator("scene")
    @classmethod
    def _names_a_scene(cls, scene: str) -> str:
        if not scene.lower().startswith("scene."):
            raise ValueError(f"'{scene}' is not a scene. One looks like 'scene.evening'")
        return scene.lower()


class ConversationResponseStep(Step):
    """Accepted so that a pasted script loads. A run outlives the conversation, so none is sent."""

    kind = "set_conversation_response"
    set_conversation_response: Text | None
