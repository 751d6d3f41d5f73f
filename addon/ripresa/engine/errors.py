"""The ways in which a command or a step does not go through."""

from dataclasses import dataclass
from typing import Any


class Refusal(Exception):
    """A command that changes nothing. Whatever it had changed so far is thrown away."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


@dataclass(slots=True)
class Failure:
    code: str
    message: str
    step: str | None = None
    limit: str | None = None
    # Neither `retry` nor `continue_on_error` applies.
    fatal: bool = False


# The code of a `stop` without an error. It leaves a run as a failure does, but completes it.
STOPPED = "stop"
# The code of a strand that was cut off because another part of its run failed.
INTERRUPTED = "interrupted"


class StepError(Exception):
    def __init__(self, code: str, message: str, *, fatal: bool = False) -> None:
        super().__init__(message)
        self.failure = Failure(code, message, fatal=fatal)
        # What `response_variable` gets if the run goes on regardless.
        self.result: Any = None


class Cancellation(StepError):
    """Ends the whole run at once, as cancelled."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message, fatal=True)


class BudgetError(StepError):
    def __init__(self, limit: str, message: str) -> None:
        super().__init__("budget_exceeded", message, fatal=True)
        self.failure.limit = limit


class Needed(Exception):
    """A step needs an answer from outside. It has changed nothing, and is entered again."""

    def __init__(self, key: str, kind: str, request: Any, link: str | None) -> None:
        self.key = key
        self.kind = kind
        self.request = request
        self.link = link
