"""The `write` step in its generic form. A device profile expands to this form when a flow loads."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ripresa.language.steps.base import Boolean, EffectClass, EffectStep, Model, Steps
from ripresa.language.steps.write_values import DeviceValue
from ripresa.language.topics import check_topic
from ripresa.language.values import Condition, Duration, Exact, Text


def _check_topic(topic: Text, *, is_filter: bool = False) -> Text:
    if isinstance(topic.source, str) and topic.is_constant:
        check_topic(topic.source, is_filter=is_filter)
    return topic


def _check_local(value: Any, key: str | None) -> Any:
    # A report is judged the moment it arrives, also while Home Assistant is down.
    if value is not None and not value.is_local:
        raise ValueError(
            f"'{key}' may use only the device's message and the run's variables. "
            "Read what it needs from Home Assistant in a 'variables' step before this one."
        )
    return value


class Query(Model):
    topic: Text
    # Also sees `nonce`, which is new each time that the device is asked.
    payload: Exact = Exact("")
    # For a device that reports only when asked: ask this long after sending, then ever less often.
    after: Duration | None = None

    @field_validator("topic")
    @classmethod
    def _valid_topic(cls, topic: Text) -> Text:
        return _check_topic(topic)

    @field_validator("payload")
    @classmethod
    def _local(cls, value: Exact, info: ValidationInfo) -> Any:
        return _check_local(value, info.field_name)


class Confirm(Model):
    topic: tuple[Text, ...] = Field(min_length=1)
    until: Condition
    query: Query | None = None
    availability: tuple[Text, ...] = ()
    timeout: Duration = Duration(10)
    witness: Exact | None = None
    witness_reliable: Boolean = False
    # A message for which this is false is about something else.
    when: Condition | None = None
    # A message for which this is true says that the device refused the write.
    refused: Condition | None = None
    # Reports count only from this long after the send.
    settle: Duration | None = None
    # The device says nothing when a write changes nothing.
    silent_when_unchanged: Boolean = False
    # Reports may come from a bridge's cache, so the best that they give is `assumed`.
    cached: Boolean = False

    @field_validator("topic", "availability")
    @classmethod
    def _valid_filters(cls, topics: tuple[Text, ...]) -> tuple[Text, ...]:
        return tuple(_check_topic(topic, is_filter=True) for topic in topics)

    @field_validator("until", "witness", "when", "refused")
    @classmethod
    def _local(cls, value: Any, info: ValidationInfo) -> Any:
        return _check_local(value, info.field_name)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.witness is None and self.until.names & {"witness", "witness_before"}:
            raise ValueError("'until' reads the witness, but there is no 'witness' key")
        if self.witness_reliable and (self.witness is None or self.query is None):
            raise ValueError("'witness_reliable' needs a 'witness' and a 'query' to read it with")
        if self.witness_reliable and self.cached:
            raise ValueError("a 'cached' report cannot carry a reliable witness")
        return self

    @cached_property
    def judges(self) -> tuple[dict[str, Any], frozenset[str]]:
        """The sources of the templates that outlive the step, and the variables that they read."""
        templates = {
            "until": self.until,
            "witness": self.witness,
            "when": self.when,
            "refused": self.refused,
            "query_payload": self.query.payload if self.query else None,
        }
        present = {key: value for key, value in templates.items() if value is not None}
        names = frozenset(name for value in present.values() for name in value.names)
        return {key: value.source for key, value in present.items()}, names


class Write(Model):
    topic: Text
    payload: Exact = Exact("")
    effect: EffectClass | None = None
    confirm: Confirm | None = None
    # Names the thing written to, where the topic and the payload's keys do not.
    target: Text | None = None
    # Says that this switches something on or off, where the payload's words do not.
    switches: Literal["on", "off"] | None = None
    # With `for`, the payload sees `remaining` (seconds), and `off` is written when the time is up.
    for_: Duration | None = Field(default=None, alias="for")
    off: "Write | None" = None
    # False for an "off" that must not wait a day for its device, such as closing a garage door.
    safe: Boolean | None = None
    # When true, a late write asks first.
    risky: Condition | None = None
    # What a profile was told: about the device, and what to write. The templates above see them
    # as `given` and `wanted`, so nobody's text is ever pasted into a template.
    given: dict[str, DeviceValue] = Field(default_factory=dict)
    wanted: dict[str, DeviceValue] = Field(default_factory=dict)
    # Identifies what the flow asked of a built-in profile, whatever a release makes of that.
    from_profile: str | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _expand(
        cls, raw: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        context = info.context or {}
        if not isinstance(raw, dict) or context.get("stored"):
            return validate(raw)
        if "device" not in raw:
            # Copied from an export, it would hide every later edit to the write.
            return validate({key: raw[key] for key in raw if key != "from_profile"})
        from ripresa.language.profiles import expand_device, fingerprint

        folder = context.get("folder")
        write = validate(expand_device(raw, folder))
        return write.model_copy(update={"from_profile": fingerprint(raw, write, folder)})

    @field_validator("topic")
    @classmethod
    def _valid_topic(cls, topic: Text) -> Text:
        return _check_topic(topic)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if (self.for_ is None) != (self.off is None):
            raise ValueError("'for' and 'off' go together: how long, and what to write afterwards")
        if self.off and self.off.for_:
            raise ValueError("an 'off' cannot have a 'for' of its own")
        if confirm := self.confirm:
            ours = [self.topic, confirm.query and confirm.query.topic]
            if any(topic in ours for topic in confirm.topic):
                raise ValueError(
                    "'confirm' listens on a topic that this step sends to, where the broker's "
                    "echo would pass for the device. Name the topic that the device reports on."
                )
        return self


def is_by_profile(dumped: dict[str, Any]) -> bool:
    """Whether this part of a dumped flow is a write that a built-in profile made."""
    return dumped.keys() >= {"topic", "given", "wanted", "from_profile"}


class WriteStep(EffectStep):
    kind = "write"
    write: Write

    def blocks(self) -> Iterator[tuple[str, Steps]]:
        if off := self.write.off:
            implied = {
                "effect": off.effect or "set",
                "switches": "off",
                "target": off.target or self.write.target,
                "from_profile": self.write.from_profile and f"{self.write.from_profile} off",
            }
            step = WriteStep(
                write=off.model_copy(update=implied),
                safe=True,
                cost_units=0,
                give_up_after=self.give_up_after,
            )
            yield "write/off", (step,)
