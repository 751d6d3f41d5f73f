"""The one writing connection: opening, checking, migrating, and transactions."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from peewee import PeeweeException, Query, SqliteDatabase

MIGRATIONS = Path(__file__).with_name("migrations")
# "Ripr", so that someone else's database is never taken for ours.
APPLICATION_ID = 0x52697072
# A larger journal is read through only when there is a reason to doubt it.
ALWAYS_CHECK_BELOW_BYTES = 16 * 1024 * 1024

PRAGMAS = (
    # A commit writes whole pages and changes little in each, so small ones spare an SD card.
    ("page_size", 2048),
    ("journal_mode", "wal"),
    ("synchronous", "full"),
    ("wal_autocheckpoint", 2000),
    ("journal_size_limit", 8 << 20),
)

# What a statement raises when the disk is full, failing or holds nonsense.
STORAGE_ERRORS = (PeeweeException, sqlite3.DatabaseError)


class JournalError(Exception):
    """The journal cannot be used, and was left as it is."""


class Statement:
    """SQL that Peewee builds once. Building it costs thirty times as much as running it."""

    def __init__(self, build: Callable[[], Query]) -> None:
        self._build = build

    @cached_property
    def sql(self) -> str:
        sql: str = self._build().sql()[0]
        return sql


def migrations() -> list[Path]:
    return sorted(MIGRATIONS.glob("*.sql"))


class Database:
    def __init__(self, path: Path | str, *, suspect: bool = False) -> None:
        """`suspect`: the machine lost power, or the file was restored."""
        self.path = Path(path)
        # Its stubs leave the methods that run plain SQL untyped.
        self._peewee: Any = SqliteDatabase(str(path))
        try:
            self._open(suspect)
        except BaseException as error:
            self._leave_untouched()
            if isinstance(error, STORAGE_ERRORS):
                raise JournalError(self.explain(error)) from error
            raise

    def explain(self, error: Exception) -> str:
        if not is_damage(error):
            return f"The journal {self.path} cannot be used: {error}."
        return (
            f"The journal {self.path} is corrupt ({error}). Nothing was changed. Restore a backup, "
            "or move the journal away to start without its runs."
        )

    def _open(self, suspect: bool) -> None:
        size_bytes = self.path.stat().st_size if self.path.exists() else None
        if size_bytes == 0:
            raise sqlite3.DatabaseError("the file is empty")
        if size_bytes is None:
            self._create()
        # Peewee's wrapper around a statement takes longer than SQLite does to run it.
        self.connection: sqlite3.Connection = self._peewee.connection()
        version, known = self._peewee.pragma("user_version"), migrations()
        if self._peewee.pragma("application_id") != APPLICATION_ID and self._peewee.get_tables():
            raise JournalError(f"{self.path} is a database, but not a journal of Ripresa's.")
        if version > len(known):
            raise JournalError(
                f"The journal {self.path} is from a newer Ripresa (format {version}; this one "
                f"reads up to {len(known)}). Upgrade Ripresa, or restore an older backup."
            )
        if size_bytes and (suspect or size_bytes < ALWAYS_CHECK_BELOW_BYTES):
            verdict = self._peewee.execute_sql("PRAGMA quick_check(1)").fetchone()[0]
            if verdict != "ok":
                raise sqlite3.DatabaseError(" ".join(verdict.split()))
        for name, value in PRAGMAS:
            self._peewee.pragma(name, value)
        for number, file in enumerate(known[version:], version + 1):
            # The version changes in the same transaction, so a crash leaves the old format whole.
            self.connection.executescript(
                f"BEGIN IMMEDIATE; {file.read_text()}; PRAGMA user_version = {number};"
                f"PRAGMA application_id = {APPLICATION_ID}; COMMIT;"
            )
        if version < len(known):
            self._peewee.pragma("wal_checkpoint")

    def _create(self) -> None:
        """Under another name first, or a crash could leave an empty file, which is refused."""
        partial = self.path.with_name(f"{self.path.name}.new")
        partial.unlink(missing_ok=True)
        with closing(sqlite3.connect(partial)) as new:
            # The page size cannot change once the file is in WAL mode.
            for name, value in PRAGMAS:
                new.execute(f"PRAGMA {name} = {value}")
        partial.replace(self.path)

    def _leave_untouched(self) -> None:
        """The last connection to close would fold the log into a file that we do not trust."""
        try:
            guard = sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)
        except sqlite3.Error:
            self._peewee.close()
            return
        try:
            guard.execute("PRAGMA user_version")
        except sqlite3.Error:
            pass
        finally:
            self._peewee.close()
            guard.close()

    @property
    def dirty(self) -> bool:
        """Something is written and not yet committed."""
        return self.connection.in_transaction

    def rows(self, query: Statement | Query, *parameters: Any) -> list[Any]:
        return self._execute(query, parameters).fetchall()

    def row(self, query: Statement | Query, *parameters: Any) -> Any:
        rows = self._execute(query, parameters).fetchall()
        return rows[0] if rows else None

    def write(self, query: Statement | Query, *parameters: Any) -> int:
        """Joins the open transaction, or opens one. Returns the number of rows changed."""
        if not self.connection.in_transaction:
            self.connection.execute("BEGIN IMMEDIATE")
        return self._execute(query, parameters).rowcount

    def _execute(self, query: Statement | Query, parameters: Sequence[Any]) -> sqlite3.Cursor:
        if isinstance(query, Statement):
            return self.connection.execute(query.sql, parameters)
        return self.connection.execute(*query.sql())

    def commit(self) -> None:
        """Returns once the disk has it."""
        self.connection.commit()

    def roll_back(self) -> None:
        self.connection.rollback()

    def close(self) -> None:
        self._peewee.close()


def is_damage(error: BaseException) -> bool:
    """As against a full or failing disk, which may recover."""
    cause = getattr(error, "orig", error)
    return type(cause) is sqlite3.DatabaseError
