"""What can be wrong with a flow, its input or one of its templates."""

from collections.abc import Iterable
from dataclasses import dataclass


class TemplateError(Exception):
    """A value could not be rendered."""


class InputError(ValueError):
    """A run's input does not fit the flow's `fields`."""


class Mistake(ValueError):
    """Raised by validators.

    The loader reports the line on which `culprit`, a key or a text, first stands in what was being
    validated, or in the part of it that the step path `path` names.
    """

    def __init__(self, message: str, culprit: object = None, path: str = "") -> None:
        super().__init__(message)
        self.culprit = culprit
        self.path = path


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class FlowError(Exception):
    """A file cannot be loaded. Its text has one line for each problem."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing if no choice is close."""
    import difflib

    close = difflib.get_close_matches(str(word)[:100].lower(), list(choices), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def refuse_unknown_keys(keys: Iterable[str], known: Iterable[str]) -> None:
    for key in keys:
        if key not in known:
            raise Mistake(f"unknown key '{key}'.{suggestion(key, known)}", key)


def brief(value: object) -> str:
    """A value for an error message. It is never cut: half a secret would not be redacted."""
    text = repr(value)
    return text if len(text) <= 160 else f"<{len(text):,} characters>"
