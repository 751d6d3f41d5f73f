"""The protocol that every kind of effect implements. Drivers do I/O and decide nothing."""

from collections.abc import Callable
from typing import Protocol

from ripresa.engine.effect import Effect, Outcome, Progress, Reading

# Call it on the event loop, as often as there is news.
Report = Callable[[Outcome | Reading | Progress], None]


class Driver(Protocol):
    """No method blocks: slow work goes to a task, a thread or a process, and reports back."""

    def send(self, effect: Effect, report: Report) -> None:
        """Perform the effect exactly once, and watch its target. The intent is already synced."""

    def read(self, effect: Effect, report: Report) -> None:
        """Ask the target how it stands, changing nothing, and keep reporting until released."""

    def release(self, effect: Effect) -> None:
        """Stop watching, and stop any work that is still going."""
