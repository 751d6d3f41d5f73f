"""What a Python action imports: `from ripresa import ActionContext, NotDone, action`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])


class NotDone(Exception):
    """The action failed, and certainly changed nothing. Any other exception leaves that open."""


@dataclass
class ActionContext:
    # The same for every attempt at one call, over restarts too.
    correlation_id: str
    # 1 for the first.
    attempt: int = 1
    # What an attempt at this call last saved.
    progress: Any = None
    _store: Callable[[Any, str], None] = field(default=lambda *_: None, repr=False)

    def save_progress(self, progress: Any, note: str = "") -> None:
        """Returns once it is on the disk. The run shows `note` as what it is waiting for."""
        self._store(progress, note)
        self.progress = progress


@overload
def action(function: F, /) -> F: ...
@overload
def action(
    *,
    effect: Literal["once", "set", "deduplicated", "read"] = ...,
    cost_units: float = ...,
    timeout_s: float = ...,
    max_parallel: int = ...,
    landed: Callable[..., Any] | None = ...,
) -> Callable[[F], F]: ...
def action(
    function: Any = None, /, *, landed: Callable[..., Any] | None = None, **_options: Any
) -> Any:
    """Offers a function to the `call` step. It stays an ordinary function, for its own tests.

    The engine runs none of your code to learn the options. It reads them from the file's text.
    """

    def mark(function: Any) -> Any:
        function.landed = landed
        return function

    return mark if function is None else mark(function)
