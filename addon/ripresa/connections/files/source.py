"""What a step reads: a file or a folder, listed, fingerprinted, and known to be complete."""

import contextlib
import fcntl
import hashlib
import os
import signal
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from ripresa.connections.files.child import Stop
from ripresa.connections.files.roots import Roots, closing, is_share

MAX_ENTRIES = 100_000


@dataclass(slots=True)
class Entry:
    # Below the source. Empty for the source itself.
    name: str
    # Where a link leads. None for all else.
    link_target: Path | None
    mode: int
    size_bytes: int
    modified_ns: int
    changed_s: float
    identity: tuple[int, int]

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


class Source:
    def __init__(self, roots: Roots, path: str) -> None:
        self.roots = roots
        self.path = roots.resolve(path)
        if os.path.islink(path) and self.path.is_file():
            # Moving a link removes the link, and leaves the file that it leads to.
            self.path = roots.resolve(os.path.dirname(path)) / os.path.basename(path)
        self.entries: list[Entry] = []
        try:
            for entry in self._walk():
                self.entries.append(entry)
                if len(self.entries) > MAX_ENTRIES:
                    raise Stop("too_large", f"{path} has more than {MAX_ENTRIES:,} files.")
        except FileNotFoundError:
            self.entries = []
        self.files = [entry for entry in self.entries if not entry.is_folder]
        self.size_bytes = sum(entry.size_bytes for entry in self.files)
        # Inode numbers are left out: on a share they change with every mount.
        listing = hashlib.sha256(b"present" if self.entries else b"missing")
        for entry in self.files:
            listing.update(os.fsencode(f"{entry.name}\0{entry.size_bytes}\0{entry.modified_ns}\0"))
        self.fingerprint = listing.hexdigest()

    def _walk(self) -> Iterator[Entry]:
        ahead = [""]
        while ahead:
            entry = self.look_at(ahead.pop())
            yield entry
            if entry.is_folder:
                names = sorted(os.listdir(self.path / entry.name), reverse=True)
                ahead += (str(PurePath(entry.name, name)) for name in names)

    def look_at(self, name: str) -> Entry:
        path, link_target = self.path / name, None
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            link_target = self.roots.resolve(path)
            if not link_target.is_file():
                raise Stop("not_a_file", f"{path} is a link, and does not lead to a file.")
            status = link_target.stat()
        elif not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
            raise Stop("not_a_file", f"{path} is neither a file nor a folder.")
        return Entry(
            name,
            link_target,
            status.st_mode,
            status.st_size,
            status.st_mtime_ns,
            status.st_ctime,
            (status.st_dev, status.st_ino),
        )

    def open(self, entry: Entry) -> int:
        try:
            return self.roots.open(entry.link_target or self.path / entry.name)
        except FileNotFoundError:
            raise self.changed() from None

    def changed(self) -> Stop:
        return Stop("file_changed", f"{self.path} was changed or removed after work on it began.")

    def require_complete(self, job: dict[str, Any]) -> None:
        """It must be as it was when work began, or else have been left alone for a while."""
        if pinned := job["note"].get("source"):
            if pinned != self.fingerprint:
                raise self.changed()
            return
        if job["stable_for_s"] and job["seen"] != self.fingerprint:
            newest_s = max((entry.changed_s for entry in self.entries), default=time.time())
            # A share's clock may be behind ours, so what is to be deleted is always watched.
            if job.get("move") or time.time() - newest_s < job["stable_for_s"]:
                message = f"Waiting for {self.path} to be complete."
                raise Stop("growing", message, self.fingerprint)
        if not self.entries:
            raise Stop("file_changed", f"{self.path} does not exist.")
        for entry in self.files if job.get("move") else ():
            if self._has_writer(entry):
                message = f"{self.path / entry.name} is still open for writing."
                raise Stop("growing", message, self.fingerprint)

    def _has_writer(self, entry: Entry) -> bool:
        """Linux refuses a lease on a file that is open for writing. A share refuses any lease."""
        if not hasattr(fcntl, "F_SETLEASE") or is_share(entry.identity[0]):
            return False
        # It would be sent if a writer came in the moment for which we hold the lease.
        signal.signal(signal.SIGIO, signal.SIG_IGN)
        # Other errors say that the file is another user's, or that its disk has no leases.
        with closing(self.open(entry)) as file, contextlib.suppress(OSError):
            try:
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
        return False

    def require_unchanged(self) -> None:
        now = Source(self.roots, str(self.path))
        if now.size_bytes > self.size_bytes:
            # Its writer only paused.
            raise Stop("growing", f"Waiting for {self.path} to be complete.", now.fingerprint)
        if now.fingerprint != self.fingerprint:
            raise self.changed()
