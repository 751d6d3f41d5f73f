"""Spares a restart the reading of YAML that has not changed. Losing this file costs only time."""

import json
import logging
from pathlib import Path
from typing import Any

from ripresa.language.definition import Definition

_LOGGER = logging.getLogger(__name__)


class LibraryCache:
    """A key is any JSON that changes whenever loading the flow could give something else."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._changed = False
        # Another release, or another built-in profile, may read the same YAML differently.
        package = Path(__file__).parent
        self._release = sum(
            file.stat().st_mtime_ns
            for file in package.rglob("*")
            if file.suffix in (".py", ".yaml")
        )
        try:
            stored = json.loads(path.read_bytes())
            self._entries = dict(stored["flows"]) if stored["release"] == self._release else {}
        except (OSError, ValueError, TypeError, KeyError):
            self._entries = {}

    def get(self, name: str, key: Any) -> Definition | None:
        try:
            stored_key, document, digest = self._entries[name]
            if stored_key == json.dumps(key):
                definition = Definition.from_document(name, document)
                return definition if definition.hash == digest else None
        except (ValueError, TypeError, KeyError):
            pass
        return None

    def put(self, definition: Definition, key: Any) -> None:
        self._entries[definition.name] = (json.dumps(key), definition.document, definition.hash)
        self._changed = True

    def save(self, flows: dict[str, Definition]) -> None:
        if not self._changed:
            return
        self._changed = False
        self._entries = {name: entry for name, entry in self._entries.items() if name in flows}
        try:
            self._path.write_text(json.dumps({"release": self._release, "flows": self._entries}))
        except OSError as error:
            _LOGGER.debug("Cannot write %s: %s", self._path, error)
