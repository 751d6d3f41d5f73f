"""The values in a flow: JSON trees that may hold templates and references to secrets.

Only a flow's own text is ever a template. Variables, input and secrets are data.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic_core import core_schema

from ripresa.language import conditions
from ripresa.language.context import Context, Remote
from ripresa.language.errors import Mistake, TemplateError, brief, refuse_unknown_keys
from ripresa.language.scalars import UNIT_SECONDS, as_list, as_seconds
from ripresa.language.templates import Result, is_template
from ripresa.language.templates.revival import for_home_assistant

if TYPE_CHECKING:
    from ripresa.language.templates.template import Template

__all__ = [
    "SECRET",
    "Condition",
    "Context",
    "Duration",
    "Exact",
    "Remote",
    "TemplateError",
    "Text",
    "Value",
    "is_secret",
    "is_template",
]

# `!secret door_code` is kept as {"!secret": "door_code"}.
SECRET = "!secret"
Variables = Mapping[str, Any]


def is_secret(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get(SECRET), str)


class Value:
    """Each template's text is read back into numbers, lists and mappings, as in Home Assistant."""

    result: ClassVar[Result] = Result.PARSED

    def __init__(self, source: Any) -> None:
        source = source._source if isinstance(source, Value) else source
        self._source: Any = _copy(self._normalise(source))
        leaves = list(_leaves(self._source))
        self._texts = tuple(dict.fromkeys(leaf for leaf in leaves if isinstance(leaf, str)))
        self.secret_names = frozenset(leaf[SECRET] for leaf in leaves if isinstance(leaf, dict))

    def _normalise(self, source: Any) -> Any:
        return source

    def _convert(self, rendered: Any) -> Any:
        return rendered

    @property
    def source(self) -> Any:
        """A copy of the value as written, in canonical spelling."""
        return _copy(self._source)

    @cached_property
    def is_constant(self) -> bool:
        """It holds no template and no secret."""
        return not self._texts and not self.secret_names

    @cached_property
    def _templates(self) -> "dict[str, Template]":
        if not self._texts:
            return {}
        from ripresa.language.templates.template import template

        return {text: template(text) for text in self._texts}

    @cached_property
    def names(self) -> frozenset[str]:
        """Every variable that it may read."""
        return frozenset(name for each in self._templates.values() for name in each.names)

    @cached_property
    def is_local(self) -> bool:
        return all(each.is_local for each in self._templates.values())

    @property
    def reads_clock(self) -> bool:
        return any(each.reads_clock for each in self._templates.values())

    def render(self, variables: Variables, context: Context) -> Any:
        templates, result = self._templates, self.result
        if not templates and not isinstance(self._source, dict | list):
            return self._convert(self._source)
        filled = _fill(
            self._source, lambda text: templates[text].render(variables, context, result), context
        )
        return self._convert(filled)

    async def render_remotely(self, variables: Variables, context: Context, remote: Remote) -> Any:
        """Home Assistant renders the templates that need it, and the rest are rendered here."""
        rendered = []
        for text in _leaves(self._source):
            if isinstance(text, str):
                each = self._templates[text]
                rendered.append(
                    each.render(variables, context, self.result)
                    if each.is_local
                    else await each.render_remotely(variables, remote, self.result)
                )
        in_order = iter(rendered)
        return self._convert(_fill(self._source, lambda _: next(in_order), context))

    def with_secrets(self, context: Context) -> Any:
        """The source with its secrets filled in, and its templates left as they are."""
        return _fill(self._source, str, context)

    @cached_property
    def _identity(self) -> str:
        # As JSON, because in Python 1 equals true.
        return json.dumps(self._source, sort_keys=True)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._source!r})"

    @classmethod
    def _validate(cls, raw: Any, info: core_schema.ValidationInfo) -> Self:
        value = cls(raw)
        # A stored definition was checked when it was first loaded.
        if not (info.context or {}).get("stored"):
            for text, each in value._templates.items():
                if each.error:
                    raise Mistake(f"invalid template {brief(text)}: {each.error}", text)
        return value

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(
            cls._validate,
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda value: value.source if isinstance(value, Value) else value
            ),
        )


class Exact(Value):
    """A lone `{{ x }}` gives x itself, whatever its type. Any other template gives text."""

    result = Result.EXACT


class Text(Value):
    result = Result.TEXT

    def _normalise(self, source: Any) -> Any:
        if isinstance(source, str | int | float):
            return str(source)
        if is_secret(source):
            return source
        raise Mistake("text is needed here." if source is None else f"{brief(source)} is not text.")

    def _convert(self, rendered: Any) -> str:
        return str(rendered)


class Duration(Value):
    """Gives seconds. A constant one is kept as seconds, so `1m` and `60` are the same."""

    def _normalise(self, source: Any) -> Any:
        if not any(_leaves(source)):
            seconds = as_seconds(source)
            return int(seconds) if seconds == int(seconds) else seconds
        if isinstance(source, dict) and not is_secret(source):
            refuse_unknown_keys(source, UNIT_SECONDS)
        return source

    def _convert(self, rendered: Any) -> float:
        try:
            return float(as_seconds(rendered))
        except Mistake as mistake:
            raise TemplateError(f"In {brief(self._source)}: {mistake}") from None

    @property
    def seconds(self) -> float:
        if not self.is_constant:
            raise TemplateError(f"The duration {brief(self._source)} must be rendered first.")
        return float(self._source)


class Condition(Value):
    """Any Home Assistant condition. As there, a template holds only if it renders as `true`."""

    def _normalise(self, source: Any) -> Any:
        return conditions.normalise_conditions(source)

    @cached_property
    def _kinds(self) -> frozenset[str]:
        return frozenset(part["condition"] for part in conditions.mappings(self._source))

    @cached_property
    def is_constant(self) -> bool:
        return super().is_constant and self._kinds <= {*conditions.GROUPS, "template"}

    @cached_property
    def names(self) -> frozenset[str]:
        return super().names | (self._kinds & {"trigger"})

    @cached_property
    def is_local(self) -> bool:
        return self._kinds <= conditions.OWN_KEYS.keys() and all(
            each.is_local for each in self._templates.values()
        )

    @property
    def compared_entities(self) -> list[str]:
        """Those whose states, if `given`, leave nothing to ask Home Assistant. Else none."""
        names: list[str] = []

        def note(name: str) -> str:
            names.append(name)
            return ""

        return names if self.given(note).is_local else []

    def given(self, state_of: conditions.StateOf) -> "Condition":
        """A local condition with the same result, if these states are enough. Else itself."""
        decided = Condition(conditions.with_states(self._source, state_of))
        return decided if decided.is_local else self

    def render(self, variables: Variables, context: Context) -> bool:
        return self._test(self._source, variables, context) is not False

    async def render_remotely(self, variables: Variables, context: Context, remote: Remote) -> bool:
        if self.is_local:
            return self.render(variables, context)
        return await remote.test_condition(*self.for_home_assistant(variables, context))

    def for_home_assistant(
        self, variables: Variables, context: Context
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """One condition in full spelling, and the variables to send with it."""
        used_whole = {name for each in self._templates.values() for name in each.used_whole}
        prelude, sent = for_home_assistant(self.names, self.names - used_whole, variables)
        # In a list, a disabled condition holds. Alone, Home Assistant answers null for it.
        source = self.with_secrets(context)
        disabled = isinstance(source, dict) and "enabled" in source
        return conditions.in_full([source] if disabled else source, prelude), sent

    def _test(self, part: Any, variables: Variables, context: Context) -> bool | None:
        """None stands for a disabled condition, which counts neither way."""
        if isinstance(part, bool):
            return part
        if isinstance(part, str):
            text: str = self._templates[part].render(variables, context, Result.TEXT)
            return text.lower() == "true"
        if isinstance(part, list):
            return self._test_group("and", part, variables, context)
        # Home Assistant gives a condition's `enabled` no variables.
        if "enabled" in part and not Value(part["enabled"]).render({}, context):
            return None
        kind = part["condition"]
        if kind == "template":
            return self._test(part["value_template"], variables, context)
        if kind == "trigger":
            trigger = variables.get("trigger")
            return isinstance(trigger, dict) and trigger.get("id") in part["id"]
        if kind in conditions.GROUPS:
            return self._test_group(kind, part["conditions"], variables, context)
        raise TemplateError(f"A '{kind}' condition needs Home Assistant.")

    def _test_group(self, kind: str, parts: Any, variables: Variables, context: Context) -> bool:
        # A part that fails matters only if no other part decides.
        failure = None
        for part in as_list(parts):
            try:
                if self._test(part, variables, context) is (kind != "and"):
                    return kind == "or"
            except TemplateError as error:
                failure = failure or error
        if failure:
            raise failure
        return kind != "or"


def _copy(source: Any) -> Any:
    if isinstance(source, dict):
        return {_copy(_key(key)): _copy(item) for key, item in source.items()}
    if isinstance(source, list | tuple):
        return [_copy(item) for item in source]
    if isinstance(source, Value):
        return source.source
    return source.strip() if is_template(source) else source


def _key(key: Any) -> str:
    return key if isinstance(key, str) else json.dumps(key)


def _leaves(source: Any) -> Iterator[Any]:
    """The templates and secrets, in the order in which `_fill` meets them."""
    if is_template(source) or is_secret(source):
        yield source
    elif isinstance(source, dict):
        for key, item in source.items():
            yield from _leaves(key)
            yield from _leaves(item)
    elif isinstance(source, list):
        for item in source:
            yield from _leaves(item)


def _fill(source: Any, render: Callable[[str], Any], context: Context) -> Any:
    if isinstance(source, str):
        return render(source) if is_template(source) else source
    if isinstance(source, list):
        return [_fill(item, render, context) for item in source]
    if not isinstance(source, dict):
        return source
    if is_secret(source):
        if source[SECRET] not in context.secrets:
            raise TemplateError(f"There is no secret '{source[SECRET]}' in secrets.yaml.")
        return json.loads(json.dumps(context.secrets[source[SECRET]]))
    return {
        _key(_fill(key, render, context)): _fill(item, render, context)
        for key, item in source.items()
    }
