"""The typed values that a flow hands to a device profile.

A constant is checked when its flow loads and a template when it is rendered, by the same code.
"""

import math
from typing import Any, Literal

from ripresa.language.errors import brief
from ripresa.language.steps.base import Model
from ripresa.language.topics import topic_fault
from ripresa.language.values import Exact

_SWITCH_WORDS = {
    **dict.fromkeys(("on", "open", "true"), True),
    **dict.fromkeys(("off", "close", "closed", "false"), False),
}
# These switch only where a switch is expected: in any other payload they may mean anything.
_ANSWERS = {"1": True, "yes": True, "0": False, "no": False}


def switch_word(value: Any) -> bool | None:
    """True for a word that switches on, False for one that switches off, else None."""
    if isinstance(value, bool):
        return value
    return _SWITCH_WORDS.get(value.strip().lower()) if isinstance(value, str) else None


class ValueType(Model):
    """
    switch    on or off in any usual spelling; gives a boolean
    number    within `min` and `max`; `integer` is a whole one
    choice    one of `options`, in any case
    level     one level of a topic; `path` may have several, and `text` is any text
    absolute  anything but "toggle", which is not safe to repeat
    setting   as `absolute`, but a word for on or off gives a boolean
    any       anything
    """

    type: Literal[
        "switch",
        "number",
        "integer",
        "choice",
        "level",
        "path",
        "text",
        "absolute",
        "setting",
        "any",
    ] = "any"
    min: float | None = None
    max: float | None = None
    options: tuple[Any, ...] = ()

    def convert(self, name: str, value: Any) -> Any:
        """The value as the profile's templates expect it. Raises ValueError if it is not one."""
        converted, expected = self._convert(value)
        if converted is None and self.type != "any":
            raise ValueError(f"'{name}' takes {expected}, not {brief(str(value))}")
        return converted

    def _convert(self, value: Any) -> tuple[Any, str]:
        match self.type:
            case "switch":
                is_on = _ANSWERS.get(str(value).strip().lower(), switch_word(value))
                if self.options and is_on not in self.options:
                    return None, "only 'on' when there is a 'for'"
                return is_on, "on or off"
            case "number" | "integer":
                return self._number(value)
            case "choice":
                by_word = {str(option).lower(): option for option in self.options}
                return by_word.get(str(value).strip().lower()), f"one of {', '.join(by_word)}"
            case "level" | "path":
                is_name = _is_scalar(value) and topic_fault(str(value)) is None
                if self.type == "level":
                    is_name = is_name and "/" not in str(value)
                marks = "'+', '#' or '/'" if self.type == "level" else "'+' or '#'"
                return str(value) if is_name else None, f"a name without {marks}"
            case "text":
                return str(value) if _is_scalar(value) else None, "text"
            case "setting" if switch_word(value) is not None:
                return switch_word(value), ""
            case "absolute" | "setting":
                toggles = str(value).strip().lower() == "toggle"
                return None if toggles else value, "a value to hold (a toggle goes under 'do')"
            case "any":
                return value, "anything"

    def _number(self, value: Any) -> tuple[float | None, str]:
        expected = "a whole number" if self.type == "integer" else "a number"
        expected += "" if self.min is None else f" from {self.min:g}"
        expected += "" if self.max is None else f" up to {self.max:g}"
        try:
            number = float(str(value))
        except ValueError:
            return None, expected
        fits = (
            math.isfinite(number)
            and (self.min is None or number >= self.min)
            and (self.max is None or number <= self.max)
            and (self.type == "number" or number.is_integer())
        )
        if not fits:
            return None, expected
        return int(number) if number.is_integer() else number, expected


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


class DeviceValue(ValueType):
    value: Exact = Exact("")
