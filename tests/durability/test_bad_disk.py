"""A full disk accepts nothing and loses nothing. A damaged journal is never replaced."""

import random
from pathlib import Path

import pytest

MOUNT_A_SMALL_DISK = 'mount -t tmpfs -o size=16m tmpfs "$RIPRESA_DATA" && exec "$@"'


# Full, because it needs the right to make a mount namespace.
@pytest.mark.full
def test_full_disk_accepts_nothing_and_loses_nothing(engine, feeder, ask):
    engine.program = ["unshare", "-rm", "sh", "-c", MOUNT_A_SMALL_DISK, "sh", *engine.program]
    engine.start()
    # Enough to use up the room that SQLite's log already has.
    waiting = [ask() for _ in range(15)]
    run_id, approval_id = waiting[0]
    recordings = Path(f"/proc/{engine.process.pid}/root{engine.data}/recordings")
    with pytest.raises(OSError, match="No space left"):
        recordings.write_bytes(bytes(17 * 2**20))

    for reply in [
        engine.command("approve", approval_id=approval_id),
        engine.command("dispatch", flow="feed", idempotency_key="supper"),
    ]:
        assert reply["error"]["code"] == "overloaded"
        assert "disk is full" in reply["error"]["message"]
    assert feeder.commands == []
    assert engine.state(run_id)["status"] == "waiting"

    recordings.unlink()

    assert engine.command("dispatch", flow="feed", idempotency_key="supper")["duplicate"] is False
    assert engine.command("approve", approval_id=approval_id)["ok"]
    engine.wait_for_run(run_id, "completed")
    assert feeder.feeds == 1
    assert all(engine.command("status", run_id=run_id)["ok"] for run_id, _ in waiting)


DAMAGE = {
    "overwritten": lambda data: random.Random(1).randbytes(len(data)),
    "cut short": lambda data: data[: len(data) // 2 + 100],
    "emptied": lambda data: b"",
    "zeroed after its first page": lambda data: data[:4096].ljust(len(data), b"\0"),
}


@pytest.mark.full
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_journal_stops_the_start_and_is_left_as_it_is(engine, ask, damage):
    engine.start()
    ask()
    assert engine.stop() == 0
    journal = engine.data / "journal.db"
    damaged = DAMAGE[damage](journal.read_bytes())
    journal.write_bytes(damaged)

    engine.launch()

    assert engine.wait_for_exit() == 2
    assert str(journal) in engine.log
    assert "Traceback" not in engine.log
    assert journal.read_bytes() == damaged


@pytest.mark.full
def test_a_disk_that_is_full_at_the_start_is_worth_starting_again(engine, ask):
    engine.start()
    ask()
    assert engine.stop() == 0
    saved = engine.data.rename(engine.folder / "saved")
    engine.data.mkdir()
    fill = f'cp {saved}/* "$RIPRESA_DATA"; cat /dev/zero > "$RIPRESA_DATA/recordings"; exec'
    script = MOUNT_A_SMALL_DISK.replace("exec", f"{{ {fill}") + "; }"
    engine.program = ["unshare", "-rm", "sh", "-c", script, "sh", *engine.program]

    engine.launch()

    # After exit code 2, the keeper would leave it down even once there is room again.
    assert engine.wait_for_exit() == 1
    assert "cannot be used" in engine.log
    assert "Traceback" not in engine.log
