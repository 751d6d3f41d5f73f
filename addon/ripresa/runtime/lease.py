"""One owner for each data folder, and what the last owner left behind.

Ownership is a kernel lock on the folder itself, so it ends with the process and cannot be deleted
by mistake. Devices check no fencing token, so an expired owner is never overruled: it is killed,
and its lock passes on only when it is dead.
"""

import asyncio
import fcntl
import logging
import mmap
import os
import signal
import struct
import time
from pathlib import Path
from typing import Self

from ripresa.runtime.heartbeat import FreezeWatch, Heartbeat, read_heartbeat
from ripresa.settings import SettingsError

log = logging.getLogger(__name__)

RECORD_FILE = "lease"
# Each stamp costs the disk two pages, the record's and its inode's: 576 a day are 4.7 MB.
STAMP_EVERY_S = 150.0
_RENEWALS_PER_TIMEOUT = 6
# Checking or migrating a large journal on an SD card keeps the loop from its first turn.
_FIRST_TURN_TIMEOUT_S = 600.0
_WAITER_LOOKS_EVERY_S = 0.1

# The record fits in one sector, which a disk writes whole or not at all.
_ACTIVITY = struct.Struct("<d64s")  # last sign of life, run being worked on
_TENURE = struct.Struct("<Q?36s?d")  # epoch, stopped cleanly, boot ID, unheeded reboot and outage
_RECORD_SIZE_BYTES = _ACTIVITY.size + _TENURE.size


class Lease:
    """Made by `acquire`. It renews itself for as long as the event loop turns."""

    def __init__(self, folder: Path, lock: int, timeout_s: float) -> None:
        self.folder = folder
        self.owner = f"{os.uname().nodename}:{os.getpid()}"
        self._lock: int | None = lock
        self._timeout_s = timeout_s
        self._boot_id = _boot_id()
        self._record = _map_record(folder)

        last_seen, marked = _ACTIVITY.unpack_from(self._record)
        tenure = _TENURE.unpack_from(self._record, _ACTIVITY.size)
        # An owner that dies before its first commit passes on what it had found.
        epoch, stopped_cleanly, boot_id, earlier_reboot, earlier_seen = tenure
        self.epoch: int = epoch + 1
        # The next four are about the previous owner. At the first start there was none.
        self.last_seen: float | None = earlier_seen or last_seen or None
        self.stopped_cleanly: bool = stopped_cleanly or epoch == 0
        self.rebooted: bool = earlier_reboot or (epoch > 0 and boot_id != self._boot_id)
        self._unheeded = (self.rebooted, self.last_seen or 0.0)
        self.culprit: str | None = None
        if not self.stopped_cleanly and boot_id == self._boot_id and any(boot_id):
            self.culprit = marked.rstrip(b"\0").decode(errors="replace") or None

        self._save(stopped_cleanly=False)
        self._heartbeat = Heartbeat(folder)
        self._beat(max(timeout_s, _FIRST_TURN_TIMEOUT_S))
        self._renewal = asyncio.get_running_loop().call_soon(self._renew)
        self._stamp()
        os.register_at_fork(after_in_child=self._unlock)

    @classmethod
    async def acquire(cls, folder: Path, timeout_s: float = 30.0) -> Self:
        """Wait until the folder is ours. Raises SettingsError if it cannot be used."""
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            try:
                await _wait_for_lock(folder, lock)
                return cls(folder, lock, timeout_s)
            except BaseException:
                os.close(lock)
                raise
        except OSError as error:
            raise SettingsError(
                f"Setting data is wrong: cannot write in {folder} ({error.strerror})."
            ) from None

    def mark(self, run_id: str) -> None:
        """If the process dies before `clear`, the next owner finds this run as `culprit`."""
        _ACTIVITY.pack_into(self._record, 0, time.time(), run_id.encode())

    def clear(self) -> None:
        self.mark("")

    def heed(self) -> None:
        """Call once the journal has committed what the outage and a reboot mean for its runs."""
        self._unheeded = (False, 0.0)
        self._save(stopped_cleanly=False)

    def release(self) -> None:
        """Record a clean stop and let the next owner in. Close the journal first."""
        self._renewal.cancel()
        self._stamping.cancel()
        self._save(stopped_cleanly=True)
        self._record.close()
        self._heartbeat.stop()
        self._unlock()

    def _save(self, *, stopped_cleanly: bool) -> None:
        self.clear()
        tenure = (self.epoch, stopped_cleanly, self._boot_id, *self._unheeded)
        _TENURE.pack_into(self._record, _ACTIVITY.size, *tenure)
        self._record.flush()

    def _renew(self) -> None:
        delay_s = self._timeout_s / _RENEWALS_PER_TIMEOUT
        self._renewal = asyncio.get_running_loop().call_later(delay_s, self._renew)
        self._beat(self._timeout_s)

    def _beat(self, valid_for_s: float) -> None:
        self._heartbeat.beat(valid_for_s)
        self.expires_at = time.time() + valid_for_s

    def _stamp(self) -> None:
        self._stamping = asyncio.get_running_loop().call_later(STAMP_EVERY_S, self._stamp)
        struct.pack_into("<d", self._record, 0, time.time())

    def _unlock(self) -> None:
        """Also runs in a forked child, which would otherwise keep the lock after our death."""
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


async def _wait_for_lock(folder: Path, lock: int) -> None:
    watch, said = FreezeWatch(folder), ""
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            frozen = watch.frozen_owner()
            news = _describe_owner(folder) if frozen is None else _kill(frozen, folder)
        else:
            return
        if news != said:
            log.warning("%s", said := news)
        await asyncio.sleep(_WAITER_LOOKS_EVERY_S)


def _describe_owner(folder: Path) -> str:
    pid, _ = read_heartbeat(folder) or (0, 0)
    who = f"Another Ripresa (process {pid})" if pid else "Another Ripresa"
    return f"{who} holds the lease on {folder}. Waiting to take over when it stops."


def _kill(pid: int, folder: Path) -> str:
    frozen = f"The Ripresa that holds the lease on {folder} is frozen and its lease has expired."
    if pid == 0:
        return f"{frozen} It runs in another container: stop that one, and this one takes over."
    try:
        os.kill(pid, signal.SIGKILL)
    except PermissionError:
        return f"{frozen} It belongs to another user: kill process {pid}, and this one takes over."
    except ProcessLookupError:
        pass
    return f"{frozen} Killed process {pid} to take over."


def _map_record(folder: Path) -> mmap.mmap:
    with (folder / RECORD_FILE).open("a+b") as file:
        # Real bytes rather than a hole: on a full disk, writing to a mapped hole is a SIGBUS.
        file.write(bytes(max(0, _RECORD_SIZE_BYTES - file.tell())))
        file.flush()
        return mmap.mmap(file.fileno(), _RECORD_SIZE_BYTES)


def _boot_id() -> bytes:
    """All zeros where the system does not tell."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    except OSError:
        return bytes(36)
