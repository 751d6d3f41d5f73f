"""Promise 10, with real processes."""

import asyncio
import os
import signal
import time
from pathlib import Path

import pytest

from rig.lease_owner import owner_command
from rig.waiting import wait_until
from ripresa.runtime import lease as lease_module
from ripresa.runtime.heartbeat import read_heartbeat
from ripresa.runtime.lease import Lease
from ripresa.settings import SettingsError


async def next_owner(data):
    lease = await asyncio.wait_for(Lease.acquire(data), 60)
    lease.release()
    return lease


def test_one_owner_a_second_process_waits_and_replaces_a_dead_one_at_once(start, data):
    # The lease would last ten minutes, far longer than this test waits.
    first = start(owner_command(data))
    assert first.tenure()["epoch"] == 1
    second = start(owner_command(data))
    second.wait_for(f"Another Ripresa (process {first.pid}) holds the lease on {data}")
    assert "epoch" not in second.output

    first.end()
    found = second.tenure()
    assert (found["epoch"], found["stopped_cleanly"], found["culprit"]) == (2, False, None)


def test_one_owner_a_frozen_one_is_dead_before_the_next_begins(start, data):
    first = start(owner_command(data, timeout_s=1))
    first.tenure()
    os.kill(first.pid, signal.SIGSTOP)

    second = start(owner_command(data))
    assert second.tenure()["epoch"] == 2
    assert first.popen.wait(60) == -signal.SIGKILL
    assert f"its lease has expired. Killed process {first.pid}" in second.output


@pytest.mark.full
async def test_one_owner_a_stalled_one_is_left_alone_until_its_lease_expires(start, data):
    first = start(owner_command(data))
    first.tenure()
    os.kill(first.pid, signal.SIGSTOP)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(Lease.acquire(data), 1.5)
    assert first.popen.poll() is None


def test_a_long_check_of_the_journal_at_start_up_is_not_a_freeze(start, data):
    owner = start(owner_command(data, timeout_s=5, behaviour="slow to start"))
    owner.tenure()
    assert read_heartbeat(data)[1] > 5

    def renewed_as_usual():
        os.kill(owner.pid, signal.SIGCONT)
        return read_heartbeat(data)[1] <= 5

    wait_until(renewed_as_usual, "the lease to shorten")


async def test_one_owner_deleting_what_looks_like_a_lock_file_admits_nobody(start, data):
    first = start(owner_command(data, timeout_s=3))
    first.tenure()
    for file in data.iterdir():
        file.unlink()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(Lease.acquire(data), 0.2)
    wait_until(lambda: read_heartbeat(data), "the next renewal")
    assert read_heartbeat(data)[0] == first.pid


async def test_a_forked_child_does_not_keep_its_dead_parents_lease(start, data):
    first = start(owner_command(data, behaviour="fork"))
    child = first.tenure()["child"]
    try:
        first.end()
        assert (await next_owner(data)).epoch == 2
    finally:
        os.kill(child, signal.SIGKILL)


async def test_the_run_being_worked_on_is_blamed_for_a_crash_once(start, data):
    before = time.time()
    first = start(owner_command(data, behaviour="busy"))
    first.tenure()
    first.end()

    lease = await next_owner(data)
    assert (lease.culprit, lease.rebooted) == ("run-of-the-feeder", False)
    assert before <= lease.last_seen <= time.time()
    lease = await next_owner(data)
    assert (lease.culprit, lease.stopped_cleanly) == (None, True)


async def test_a_power_cut_blames_no_run(start, data, monkeypatch):
    first = start(owner_command(data, behaviour="busy"))
    first.tenure()
    first.end()
    monkeypatch.setattr(lease_module, "_boot_id", lambda: b"b" * 36)

    lease = await next_owner(data)
    assert (lease.culprit, lease.rebooted, lease.stopped_cleanly) == (None, True, False)


async def test_the_first_start_follows_no_outage(data):
    lease = await next_owner(data)
    assert (lease.last_seen, lease.rebooted, lease.stopped_cleanly) == (None, False, True)


async def test_renewing_changes_no_file_and_only_the_stamp_does(data, monkeypatch):
    def files():
        return {file.name: (file.stat().st_mtime_ns, file.read_bytes()) for file in data.iterdir()}

    for stamp_every_s, unchanged in ((120, True), (0.01, False)):
        monkeypatch.setattr(lease_module, "STAMP_EVERY_S", stamp_every_s)
        lease = await Lease.acquire(data, timeout_s=0.3)
        await asyncio.sleep(0)
        before, expiry = files(), lease.expires_at
        while lease.expires_at == expiry:
            await asyncio.sleep(0.01)
        assert (files() == before) is unchanged
        lease.release()


async def test_a_data_folder_that_cannot_be_made_names_the_setting():
    with pytest.raises(SettingsError, match="Setting data is wrong"):
        await Lease.acquire(Path(__file__) / "data")


async def test_an_outage_stays_news_until_an_owner_has_journaled_it(data, monkeypatch):
    await next_owner(data)
    monkeypatch.setattr(lease_module, "_boot_id", lambda: b"b" * 36)
    short_lived = await next_owner(data)

    lease = await Lease.acquire(data)
    assert (lease.rebooted, lease.last_seen) == (True, short_lived.last_seen)
    lease.heed()
    lease.release()
    last = await next_owner(data)
    assert (last.rebooted, last.last_seen > lease.last_seen) == (False, True)
