"""The deadline and the size limits of one rendering."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic, thread_time
from typing import Any

from ripresa.language.context import Context
from ripresa.language.errors import TemplateError

# Processor time, so that a busy machine fails no template.
DEADLINE_S = 1.0
# Home Assistant's own limit.
MAX_OUTPUT_CHARACTERS = 256 * 1024
# Items plus characters of any one value.
MAX_WEIGHT = 1024 * 1024
# The same, for all that filters, calls and `*` make in one rendering.
MAX_MADE = 64 * MAX_WEIGHT
MAX_INTEGER_BITS = 16_384
# Reading processor time takes a system call, which quick templates are spared.
_UNMETERED_S = 0.005


class Rendering:
    __slots__ = ("_deadline", "_made", "_metered_from", "context")

    def __init__(self, context: Context) -> None:
        self.context = context
        self._metered_from = monotonic() + _UNMETERED_S
        self._deadline = 0.0
        self._made = 0

    def count(self, size: int) -> None:
        self._made += size
        allow(self._made, MAX_MADE)

    def tick(self) -> None:
        if monotonic() < self._metered_from:
            return
        if not self._deadline:
            self._deadline = thread_time() + DEADLINE_S
        elif (left_s := self._deadline - thread_time()) < 0:
            _out_of_time()
        else:
            self._metered_from = monotonic() + left_s


RENDERING: ContextVar[Rendering] = ContextVar("rendering")


def _out_of_time(*_: object) -> None:
    raise TemplateError(f"it was still running after {DEADLINE_S:g} s")


@contextmanager
def interruptible() -> Iterator[None]:
    """Enforce the deadline inside a regular expression or a filter: only a signal stops those."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGVTALRM, _out_of_time)
    signal.setitimer(signal.ITIMER_VIRTUAL, DEADLINE_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def allow(size: int, limit: int = MAX_WEIGHT) -> None:
    if size > limit:
        raise TemplateError(f"it makes a value larger than the limit of {limit:,}")


def weigh(value: Any) -> int:
    """Count items and characters as if nothing were shared, and refuse too many."""
    weight = 1
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str | bytes):
            weight += len(item)
        elif isinstance(item, list | tuple | set | dict):
            weight += len(item)
            pending.extend(item)
            if isinstance(item, dict):
                pending.extend(item.values())
        else:
            continue
        allow(weight)
    return weight
