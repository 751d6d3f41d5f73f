"""The real journal on a disk that can fill up, lose power, and be restored from a backup."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ripresa.drill.boundaries import Boundary, Passing
from ripresa.journal.journal import Journal
from ripresa.runtime.backups import open_read_only

# In WAL mode, SQLite syncs each commit from this level of `synchronous` up.
_FULL = 2


class Disk:
    def __init__(self, path: Path, passing: Passing) -> None:
        self.path = path
        self.passing = passing
        self.is_full = False
        # Lets the next life take over the rolled-back connection, which spares SQLite's start-up.
        self.keeps_connection = False
        self._journal: _JournalOnDisk | None = None
        # The journal as of its last sync, for as long as later commits are only in the cache.
        self._synced: sqlite3.Connection | None = None

    def open(self, *, suspect: bool = False) -> Journal:
        if self._journal is None:
            self._journal = _JournalOnDisk(self.path, suspect=suspect)
            self._journal.disk = self
        return self._journal

    def abandon(self) -> None:
        """The process is gone, and its open transaction with it."""
        if self._journal and self.keeps_connection:
            self._journal.roll_back()
        else:
            self.close()

    def close(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None

    def lose_power(self) -> None:
        if self._synced:
            self.restore(self._synced)

    def back_up(self) -> sqlite3.Connection:
        """A copy in memory of all that is committed."""
        copy = sqlite3.connect(":memory:")
        with closing(open_read_only(self.path)) as source:
            source.backup(copy)
        return copy

    def restore(self, backup: sqlite3.Connection) -> None:
        self.close()
        with closing(sqlite3.connect(self.path)) as target:
            backup.backup(target)
        self._synced = None

    def take_commit(self, *, is_synced: bool) -> None:
        if self.is_full:
            raise sqlite3.OperationalError("database or disk is full")
        self._synced = None if is_synced else self._synced or self.back_up()


class _JournalOnDisk(Journal):
    disk: Disk

    def commit(self) -> None:
        if self.dirty:
            self.disk.passing(Boundary.COMMITTING, "")
            (level,) = self.connection.execute("PRAGMA synchronous").fetchone()
            self.disk.take_commit(is_synced=level >= _FULL)
            super().commit()
            self.disk.passing(Boundary.COMMITTED, "")
