"""Consistent backups, and noticing that one was restored.

A backup is a file-by-file copy of the data folder. While the engine is stopped, that is consistent
as it is. While it runs, the copy of the journal may be torn, so a snapshot is put beside it first.

Nothing announces a restore. The folder therefore holds a seal that no copy can reproduce: an empty
file, and a note of its change time, which only the kernel can set.
"""

import logging
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from ripresa.runtime.lease import Lease

log = logging.getLogger(__name__)

JOURNAL_FILE = "journal.db"
SNAPSHOT_FILE = "journal.snapshot"
SEAL_FILE = "seal"
_SEAL_NOTE_FILE = "seal.time"
_SNAPSHOT_NOTE_FILE = "snapshot.time"
# An engine that lived this long after a snapshot was not being backed up all that time.
_LONGEST_BACKUP_S = 3600.0


def open_read_only(journal: Path) -> sqlite3.Connection:
    """The only safe way in for a second process, because it never checkpoints.

    Before SQLite 3.51.3, a checkpoint from a second connection can corrupt a busy database.
    """
    return sqlite3.connect(f"{journal.absolute().as_uri()}?mode=ro", uri=True)


def take_snapshot(folder: Path) -> None:
    """Safe beside a running engine. Raises OSError or sqlite3.Error."""
    journal, partial = folder / JOURNAL_FILE, folder / f"{SNAPSHOT_FILE}.partial"
    if not journal.exists() or _awaits_restore(folder):
        return
    partial.unlink(missing_ok=True)
    try:
        with (
            closing(open_read_only(journal)) as source,
            closing(sqlite3.connect(partial)) as target,
        ):
            source.backup(target)
        (folder / _SNAPSHOT_NOTE_FILE).write_text(str(time.time()))
        partial.replace(folder / SNAPSHOT_FILE)
    finally:
        partial.unlink(missing_ok=True)


def discard_snapshot(folder: Path) -> None:
    if not _awaits_restore(folder):
        (folder / SNAPSHOT_FILE).unlink(missing_ok=True)


def was_restored(lease: Lease) -> bool:
    """Call before opening the journal. It stays true, over crashes, until `accept_restore`."""
    folder = lease.folder
    journal, snapshot = folder / JOURNAL_FILE, folder / SNAPSHOT_FILE
    if not journal.exists() and not snapshot.exists():
        _seal(folder)
        return False
    if _is_sealed(folder):
        # After a mere crash, a backup may still be about to copy the snapshot.
        if lease.stopped_cleanly or lease.rebooted:
            snapshot.unlink(missing_ok=True)
        return False
    if snapshot.exists() and _is_left_over(lease) and _is_sound(journal):
        snapshot.unlink()
    elif snapshot.exists():
        _put_in_place(snapshot, journal)
    log.warning("The data folder was restored from a backup or copied, so it may be out of date.")
    return True


def accept_restore(lease: Lease) -> None:
    """Call once the journal has committed what a restore means for its runs."""
    _seal(lease.folder)


def _is_left_over(lease: Lease) -> bool:
    """The snapshot is that of an earlier backup, which was never ended."""
    try:
        taken_at = float((lease.folder / _SNAPSHOT_NOTE_FILE).read_text())
    except (OSError, ValueError):
        return False
    return (lease.last_seen or 0) > taken_at + _LONGEST_BACKUP_S


def _is_sound(journal: Path) -> bool:
    """A torn copy can pass this by chance, so it never overrules a snapshot that is recent."""
    try:
        with closing(open_read_only(journal)) as connection:
            return bool(connection.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))
    except sqlite3.Error:
        return False


def _put_in_place(snapshot: Path, journal: Path) -> None:
    # The log of the torn copy must be gone for good before the snapshot takes its name.
    for suffix in ("-wal", "-shm"):
        Path(f"{journal}{suffix}").unlink(missing_ok=True)
    _sync(snapshot, journal.parent)
    snapshot.replace(journal)
    _sync(journal.parent)


def _awaits_restore(folder: Path) -> bool:
    """A restored snapshot that no engine has put in place yet is the only good copy."""
    return (folder / SNAPSHOT_FILE).exists() and not _is_sealed(folder)


def _is_sealed(folder: Path) -> bool:
    try:
        return (folder / _SEAL_NOTE_FILE).read_bytes() == _seal_time(folder)
    except FileNotFoundError:
        return False


def _seal(folder: Path) -> None:
    (folder / SEAL_FILE).touch()
    (folder / _SEAL_NOTE_FILE).write_bytes(_seal_time(folder))
    _sync(folder / SEAL_FILE, folder / _SEAL_NOTE_FILE, folder)


def _seal_time(folder: Path) -> bytes:
    return b"%d" % (folder / SEAL_FILE).stat().st_ctime_ns


def _sync(*paths: Path) -> None:
    for path in paths:
        file = os.open(path, os.O_RDONLY)
        try:
            os.fsync(file)
        finally:
            os.close(file)
