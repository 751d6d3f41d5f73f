"""What every step has, and how a mapping becomes the right kind of step.

The models have the shape of the YAML, in its canonical spelling, so a dumped flow is a valid flow.
"""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeVar, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ripresa.language.conditions import normalise_enabled
from ripresa.language.errors import Mistake, brief, refuse_unknown_keys, suggestion
from ripresa.language.scalars import as_boolean, as_list
from ripresa.language.values import Condition, Duration, Value, is_secret, is_template

EffectClass = Literal["set", "once", "deduplicated", "read"]
Boolean = Annotated[bool, BeforeValidator(as_boolean)]
AnyValue = TypeVar("AnyValue", bound=Value)

KINDS: dict[str, type["Step"]] = {}
# These take keys that are Home Assistant's to judge, which may look like another kind's marker.
_OPEN_KINDS = ("condition", "device_id")
_NEVER_IN_OPEN_KINDS = {"action", "service", "delay", "wait_template", "if", "choose", "sequence"}


class Model(BaseModel):
    """Unknown keys are errors, and one item may stand for a list wherever a field is a tuple."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )
    # The key that a bare value stands for: `approval: Water now?` gives `message`.
    shorthand: ClassVar[str | None] = None

    @classmethod
    def normalise(cls, raw: dict[str, Any]) -> dict[str, Any]:
        """Bring other spellings to the canonical one. `raw` is a copy, and may be changed."""
        return raw

    @model_validator(mode="before")
    @classmethod
    def _from_any_spelling(cls, raw: Any) -> Any:
        if cls.shorthand and (isinstance(raw, str | list) or is_secret(raw)):
            raw = {cls.shorthand: raw}
        if not isinstance(raw, dict):
            return raw
        # Home Assistant's editor keeps comments under `note`.
        raw = cls.normalise({key: value for key, value in raw.items() if key != "note"})
        keys = _keys(cls)
        if cls.model_config["extra"] == "forbid":
            refuse_unknown_keys(raw, keys)
        return {key: as_list(value) if keys.get(key) else value for key, value in raw.items()}


@cache
def _keys(model: type[Model]) -> dict[str, bool]:
    """Each key as the YAML spells it, and whether it holds a list."""
    return {
        field.alias or name: get_origin(field.annotation) is tuple
        for name, field in model.model_fields.items()
    }


def must_give(kind: type, value: AnyValue) -> AnyValue:
    """Refuse a value that can never render as `kind`, which is `list` or `dict`."""
    source = value.source
    if not (isinstance(source, kind) or is_template(source) or is_secret(source)):
        wanted = "a list" if kind is list else "a mapping"
        raise Mistake(f"expected {wanted}, or a template that gives one, not {brief(source)}.")
    return value


def _as_step(raw: Any, info: ValidationInfo) -> "Step":
    if isinstance(raw, Step):
        return raw
    if not isinstance(raw, dict):
        what = "an empty entry" if raw is None else brief(raw)
        raise Mistake(f"{what} is not a step. A step looks like '- delay: 10'.")
    return _kind_of(raw).model_validate(raw, context=info.context)


if TYPE_CHECKING:
    Steps = tuple["Step", ...]
else:
    # With no reference back to `Step`, pydantic builds a kind only when a flow first uses it.
    Steps = tuple[Annotated[Any, BeforeValidator(_as_step)], ...]


class Retry(Model):
    attempts: int = Field(default=3, ge=1)
    # The wait before the second attempt. It doubles for each later one.
    backoff: Duration | None = None


class Step(Model):
    # The YAML key that marks this kind of step. Setting it registers the class.
    kind: ClassVar[str] = ""
    # Other keys that mark it, and that `normalise` or a validator turns into `kind`.
    other_markers: ClassVar[tuple[str, ...]] = ()

    id: str | None = None
    alias: str | None = None
    enabled: Value | None = None
    continue_on_error: Boolean = False
    response_variable: str | None = None
    cost_units: float | None = Field(default=None, ge=0)
    retry: Retry | None = None
    undo: Steps = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "kind" in cls.__dict__:
            KINDS[cls.kind] = cls

    @field_validator("enabled", mode="before")
    @classmethod
    def _enabled_is_the_default(cls, raw: Any) -> Any:
        if raw is None or isinstance(raw, Value):
            return raw
        enabled = normalise_enabled(raw)
        return None if enabled is True else enabled

    def blocks(self) -> Iterator[tuple[str, Steps]]:
        """The nested sequences, other than `undo`, each with its path below this step."""
        return iter(())


class EffectStep(Step):
    """A step that acts on the world outside."""

    effect: EffectClass | None = None
    late: Literal["run", "skip", "cancel", "ask"] | None = None
    on_doubt: Literal["ask", "skip", "resend"] = "ask"
    safe: Boolean | None = None
    give_up_after: Duration | None = None
    only_if: Condition | None = None


@cache
def _markers(kind_count: int) -> dict[str, type[Step]]:
    return {key: model for kind, model in KINDS.items() for key in (kind, *model.other_markers)}


def markers() -> dict[str, type[Step]]:
    return _markers(len(KINDS))


def _kind_of(raw: dict[str, Any]) -> type[Step]:
    known = markers()
    found = {known[key]: key for key in raw if key in known}
    for kind in _OPEN_KINDS:
        if KINDS[kind] in found and _NEVER_IN_OPEN_KINDS.isdisjoint(raw):
            return KINDS[kind]
    for model, marker in found.items():
        if all(key == marker or key in _keys(model) for key in found.values()):
            return model
    if found:
        first, second, *_ = found.values()
        raise Mistake(
            f"one step has both '{first}' and '{second}'. "
            "Start each step with its own '- ', and indent what belongs under a key.",
            second,
        )
    ordinary = {key for model in KINDS.values() for key in _keys(model)}
    for key in sorted(raw, key=lambda key: not suggestion(key, known)):
        if key not in ordinary:
            raise Mistake(f"unknown key '{key}'.{suggestion(key, [*known, *ordinary])}", key)
    raise Mistake("this step does nothing. It needs a key such as 'action', 'write' or 'delay'.")


def walk(steps: Steps, path: str) -> Iterator[tuple[str, Step]]:
    """Every step at any depth, `undo` included, in the order of the file, with its path."""
    for index, step in enumerate(steps):
        yield f"{path}/{index}", step
        for name, block in (*step.blocks(), ("undo", step.undo)):
            yield from walk(block, f"{path}/{index}/{name}")
