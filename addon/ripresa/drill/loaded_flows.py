"""Flows that were loaded once, for simulations that start the engine thousands of times."""

from collections.abc import Mapping
from pathlib import Path

from ripresa.language.definition import Definition
from ripresa.language.library import Library


class LoadedFlows(Library):
    """`files` stands for the folder: each flow's definition, or the error that its file gives."""

    def __init__(
        self, files: Mapping[str, Definition | str], secrets: Mapping[str, object] | None = None
    ) -> None:
        super().__init__(Path())
        self.secrets.replace(secrets or {})
        self._files = files
        self._taken: dict[str, Definition | str] = {}

    def refresh(self) -> set[str]:
        files, taken = self._files, self._taken
        changed = {name for name in (*files, *taken) if files.get(name) is not taken.get(name)}
        for name in sorted(changed):
            file = files.get(name)
            self.errors.pop(name, None)
            if file is None:
                self.flows.pop(name, None)
            elif isinstance(file, str):
                self.errors[name] = file
            else:
                self.flows[name] = file
        self._taken, self._started = dict(files), True
        return changed
