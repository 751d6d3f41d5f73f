"""The lease's expiry, kept by the kernel instead of the disk.

The owner locks the first N bytes of an empty file, where N is its expiry in milliseconds on the
monotonic clock. Renewing resizes the lock and writes nothing. Any other process can ask who
holds the lock and how long it is, and the answer can never be about a process that has died.

The keeper imports this, so it imports next to nothing.
"""

import fcntl
import os
import struct
import sys
import time

FILE_NAME = "heartbeat"

if sys.platform == "linux":
    _LOCK_LAYOUT, _LOCK_FIELDS = "hhqqi0q", ("type", "whence", "start", "length", "pid")
else:
    _LOCK_LAYOUT, _LOCK_FIELDS = "qqihh", ("start", "length", "pid", "type", "whence")


class Heartbeat:
    """The owner's side."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._path = os.path.join(folder, FILE_NAME)
        self._file = self._open()

    def beat(self, valid_for_s: float) -> None:
        if os.fstat(self._file).st_nlink == 0:
            # Someone took it for a stale lock file and deleted it.
            deleted, self._file = self._file, self._open()
            os.close(deleted)
        expiry_ms = int((_now_s() + valid_for_s) * 1000)
        fcntl.lockf(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB, expiry_ms)
        fcntl.lockf(self._file, fcntl.LOCK_UN, 0, expiry_ms)

    def stop(self) -> None:
        os.close(self._file)

    def _open(self) -> int:
        return os.open(self._path, os.O_RDONLY | os.O_CREAT, 0o644)


def read_heartbeat(folder: str | os.PathLike[str]) -> tuple[int, float] | None:
    """The owner's process ID and the seconds left of its lease, or None if there is no owner.

    The ID is 0 for a process in another container. The owner itself must not call this: closing
    the file would drop its lock until the next beat.
    """
    question = dict.fromkeys(_LOCK_FIELDS, 0) | {"type": fcntl.F_WRLCK}
    try:
        with open(os.path.join(folder, FILE_NAME), "rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(_LOCK_LAYOUT, *question.values()))
    except FileNotFoundError:
        return None
    lock = dict(zip(_LOCK_FIELDS, struct.unpack(_LOCK_LAYOUT, answer), strict=True))
    if lock["type"] == fcntl.F_UNLCK:
        return None
    return max(lock["pid"], 0), lock["length"] / 1000 - _now_s()


class FreezeWatch:
    """Tells a frozen owner from one that was paused along with us, as a whole container can be."""

    GRACE_S = 1.0

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = folder
        self._suspect: tuple[int, float] | None = None

    def frozen_owner(self) -> int | None:
        """The ID of an owner that we have seen expired, and that has not renewed since."""
        pid, left_s = read_heartbeat(self._folder) or (None, 0.0)
        if pid is None or left_s > 0:
            self._suspect = None
            return None
        if self._suspect is None or self._suspect[0] != pid:
            self._suspect = pid, _now_s()
        return pid if _now_s() - self._suspect[1] >= self.GRACE_S else None


def _now_s() -> float:
    return time.clock_gettime(time.CLOCK_MONOTONIC)
