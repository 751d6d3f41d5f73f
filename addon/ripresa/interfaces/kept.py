"""What an interface remembers across restarts, as a note in the journal."""

from collections.abc import Callable
from typing import Any

from ripresa.runtime.loop import Work
from ripresa.runtime.runtime import Runtime


class Kept:
    """`describe` gives the JSON to keep. Notes reach the journal in the order of `save`."""

    def __init__(self, runtime: Runtime, name: str, describe: Callable[[], Any]) -> None:
        self._runtime = runtime
        self._name = name
        self._describe = describe
        self._saving = False
        self.value: Any = runtime.journal.note(name)

    def save(self) -> None:
        """From a task, so that a burst of changes is one write. No change is no write."""
        if not self._saving:
            self._saving = True
            self._runtime.outside.spawn(self._store())

    async def _store(self) -> None:
        self._saving = False
        if (value := self._describe() or None) != self.value:
            self.value = value
            self._runtime.loop.submit(Work(lambda world: world.set_note(self._name, value)))
