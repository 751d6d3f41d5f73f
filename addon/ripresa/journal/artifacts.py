"""Large outputs, kept as files named by their SHA-256. A checkpoint holds only a reference.

An artifact never changes: new content is a new artifact, and a run keeps the version it made.
"""

import hashlib
import os
import re
import tempfile
import threading
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from ripresa.engine.references import is_reference

# In the data folder.
FOLDER = "artifacts"
# Names the layout on disk, so that a later one can stand beside it.
LAYOUT = "v1"
_SHA256 = re.compile(r"[0-9a-f]{64}")


class ArtifactError(Exception):
    """An artifact is missing, or is not what was stored."""


def references(result: Any) -> Iterator[dict[str, Any]]:
    """The references in an effect's result: the result itself, and its direct values."""
    if isinstance(result, dict):
        yield from filter(is_reference, (result, *result.values()))


class Artifacts:
    """The methods block on the disk, and may be called from any thread."""

    def __init__(self, folder: Path) -> None:
        self._objects = folder / LAYOUT / "sha256"
        self._drafts = folder / LAYOUT / "drafts"
        # What each unsettled effect has written. No commit names it yet, so only this keeps it
        # from being pruned along with an old run that made the same bytes.
        self._claims: dict[str, str] = {}
        self._lock = threading.Lock()

    def path(self, sha256: str) -> Path:
        if not _SHA256.fullmatch(sha256):
            raise ArtifactError(f"'{sha256[:80]}' does not name an artifact.")
        return self._objects / sha256

    def put(self, content: bytes, media_type: str, owner: str) -> dict[str, Any]:
        """Store content durably, and return its reference. `owner` is a correlation ID."""
        sha256 = hashlib.sha256(content).hexdigest()
        with self._lock:
            self._claims[owner] = sha256
        _make_folder(self._objects)
        # Written even if it is there, which mends a damaged one.
        with tempfile.NamedTemporaryFile(dir=self._objects, prefix=sha256, delete=False) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, self.path(sha256))
        _sync_folder(self._objects)
        return {"artifact": sha256, "size_bytes": len(content), "media_type": media_type}

    def read(self, sha256: str) -> bytes:
        try:
            content = self.path(sha256).read_bytes()
        except FileNotFoundError:
            raise ArtifactError(f"Artifact {sha256[:12]} is missing.") from None
        if hashlib.sha256(content).hexdigest() != sha256:
            raise ArtifactError(f"Artifact {sha256[:12]} has changed since it was stored.")
        return content

    def add_to_draft(self, owner: str, line: bytes) -> None:
        """Durably add a line to the unfinished output of a long effect."""
        _make_folder(self._drafts)
        with (self._drafts / owner).open("ab") as file:
            # The line break comes first too, to end a line that a power cut tore.
            file.write(b"\n" + line + b"\n")
            file.flush()
            os.fsync(file.fileno())
        _sync_folder(self._drafts)

    def draft(self, owner: str) -> list[bytes]:
        try:
            return (self._drafts / owner).read_bytes().splitlines()
        except FileNotFoundError:
            return []

    def settle(self, owner: str) -> None:
        """The effect is over, and the journal names whatever is to be kept of it."""
        with self._lock:
            self._claims.pop(owner, None)
        (self._drafts / owner).unlink(missing_ok=True)

    def sweep(self, named: Collection[str], unsettled: Collection[str]) -> None:
        """Drop the artifacts that no run names, and the drafts of effects that are over."""
        for path in self._objects.glob("*"):
            with self._lock:
                if path.name not in named and path.name[:64] not in self._claims.values():
                    path.unlink(missing_ok=True)
        for path in self._drafts.glob("*"):
            if path.name not in unsettled:
                path.unlink(missing_ok=True)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
