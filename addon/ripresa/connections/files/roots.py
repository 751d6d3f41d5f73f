"""Keeps every path inside `file_roots`, and tells a mounted share from the folder under it."""

import contextlib
import errno
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from ripresa.connections.files.child import Stop

_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_NETWORK_FILESYSTEMS = {"ceph", "cifs", "fuse.rclone", "fuse.sshfs", "nfs", "nfs4", "smb3"}


class Roots:
    def __init__(self, roots: Iterable[str]) -> None:
        self._roots = [Path(os.path.realpath(root)) for root in roots]

    def resolve(self, path: str | Path) -> Path:
        """Where a path really leads, after links and `..`. It need not exist."""
        if not os.path.isabs(path) or "\0" in str(path):
            raise Stop("not_allowed", f"{str(path)!r} is not a full path, such as /media/clip.mp4.")
        real = Path(os.path.realpath(path))
        if not any(real.is_relative_to(root) for root in self._roots):
            allowed = ", ".join(map(str, self._roots)) or "none are set"
            raise Stop("not_allowed", f"{path} leads outside file_roots ({allowed}).")
        return real

    def root_of(self, real: Path) -> Path:
        return next(root for root in self._roots if real.is_relative_to(root))

    @contextlib.contextmanager
    def folder(self, real: Path) -> Iterator[int]:
        """Open a resolved folder. A link that was slipped into its path since is refused."""
        root = self.root_of(real)
        with closing(os.open(root, _FOLDER)) as top, below(top, real.relative_to(root)) as folder:
            yield folder

    def open(self, real: Path) -> int:
        with self.folder(real.parent) as folder:
            return os.open(real.name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder)


@contextlib.contextmanager
def closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def below(top: int, path: PurePath, create_mode: int | None = None) -> Iterator[int]:
    """Open a folder under an open one, following no link. It stays on the same share even if
    that is unmounted meanwhile."""
    folder = os.dup(top)
    try:
        for name in path.parts:
            if create_mode is not None:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, create_mode, dir_fd=folder)
                    sync_folder(folder)
            inner = os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


def sync_folder(folder: int) -> None:
    try:
        os.fsync(folder)
    except OSError as error:
        # Some shares cannot sync a folder, because their server stores each change at once.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise


@functools.cache
def is_share(device: int) -> bool:
    number = f"{os.major(device)}:{os.minor(device)}"
    with contextlib.suppress(FileNotFoundError), open("/proc/self/mountinfo", "rb") as mounts:
        for line in map(os.fsdecode, mounts):
            if line.split()[2] == number:
                return line.partition(" - ")[2].split()[0] in _NETWORK_FILESYSTEMS
    return False
