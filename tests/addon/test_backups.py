import shutil
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from ripresa.runtime.backups import accept_restore, discard_snapshot, take_snapshot, was_restored
from ripresa.runtime.lease import Lease


def open_journal(data):
    journal = sqlite3.connect(data / "journal.db", isolation_level=None, check_same_thread=False)
    journal.execute("PRAGMA journal_mode=WAL")
    journal.execute("CREATE TABLE IF NOT EXISTS meals (portion)")
    return journal


def feed(journal, meals):
    journal.executemany("INSERT INTO meals VALUES (zeroblob(3000))", [()] * meals)


def meals_in(data):
    with closing(open_journal(data)) as journal:
        assert journal.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return journal.execute("SELECT count(*) FROM meals").fetchone()[0]


async def starts_as_restored(data, accept=False):
    lease = await Lease.acquire(data)
    restored = was_restored(lease)
    if accept:
        accept_restore(lease)
    lease.release()
    return restored


def restore(backup, data, copy=shutil.copy2):
    shutil.rmtree(data)
    shutil.copytree(backup, data, copy_function=copy)


@pytest.fixture
async def journal(data):
    assert not await starts_as_restored(data)
    with closing(open_journal(data)) as journal:
        feed(journal, 5)
        yield journal


async def test_an_ordinary_restart_is_not_a_restore(data, journal):
    assert not await starts_as_restored(data)


@pytest.mark.parametrize("copy", [shutil.copy2, shutil.copyfile])
async def test_a_backup_made_after_a_crash_keeps_every_commit(data, journal, tmp_path, copy):
    backup = shutil.copytree(data, tmp_path / "backup")
    journal.close()
    restore(backup, data, copy)
    assert await starts_as_restored(data)
    assert meals_in(data) == 5


async def test_a_restore_is_reported_until_it_has_been_journaled(data, journal, tmp_path):
    journal.close()
    restore(shutil.copytree(data, tmp_path / "backup"), data)
    assert await starts_as_restored(data)
    assert await starts_as_restored(data, accept=True)
    assert not await starts_as_restored(data)


async def test_a_torn_copy_of_a_busy_journal_is_replaced_by_the_snapshot(data, journal, tmp_path):
    take_snapshot(data)
    backup = shutil.copytree(data, tmp_path / "backup")
    # The backup tool gets to the log only after a checkpoint has started it afresh.
    feed(journal, 20)
    journal.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    feed(journal, 1)
    shutil.copy(data / "journal.db-wal", backup)
    discard_snapshot(data)
    assert not (data / "journal.snapshot").exists()
    journal.close()
    with pytest.raises(sqlite3.DatabaseError):
        meals_in(shutil.copytree(backup, tmp_path / "as-copied"))

    restore(backup, data)
    # Another backup before the engine has started must not touch the only good copy.
    take_snapshot(data)
    discard_snapshot(data)
    assert await starts_as_restored(data)
    assert meals_in(data) == 5


async def test_snapshots_taken_during_writes_hold_whole_transactions(data, journal, tmp_path):
    done = threading.Event()

    def feed_in_fives():
        while not done.wait(0.001):
            journal.execute("BEGIN")
            feed(journal, 5)
            journal.execute("COMMIT")

    feeder = threading.Thread(target=feed_in_fives)
    feeder.start()
    counts = set()
    try:
        while len(counts) < 5:
            take_snapshot(data)
            (data / "journal.snapshot").rename(tmp_path / "journal.db")
            counts.add(meals_in(tmp_path))
    finally:
        done.set()
        feeder.join()
    assert {count % 5 for count in counts} == {0}


async def test_a_snapshot_left_by_an_interrupted_backup_is_never_restored(data, journal):
    take_snapshot(data)
    feed(journal, 1)
    assert not await starts_as_restored(data)
    assert not (data / "journal.snapshot").exists()
    assert meals_in(data) == 6


@pytest.mark.parametrize(("is_torn", "meals"), [(False, 26), (True, 5)])
async def test_a_snapshot_from_days_ago_stands_in_only_for_a_torn_journal(
    data, journal, tmp_path, monkeypatch, is_torn, meals
):
    take_snapshot(data)
    early = shutil.copy(data / "journal.db", tmp_path / "early.db")
    # Nobody ends that backup. The engine works on for days, is killed, and is then backed up.
    days_later = time.time() + 3 * 86400
    monkeypatch.setattr(time, "time", lambda: days_later)
    lease = await Lease.acquire(data)
    lease.heed()
    lease.release()
    feed(journal, 20)
    journal.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    feed(journal, 1)
    backup = shutil.copytree(data, tmp_path / "backup")
    journal.close()
    if is_torn:
        shutil.copy(early, backup / "journal.db")

    restore(backup, data, shutil.copyfile)

    assert await starts_as_restored(data)
    assert meals_in(data) == meals
