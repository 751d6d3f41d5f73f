"""A stand-in for a NAS: a folder on another filesystem, which can hang, fail or corrupt."""

import hashlib
import random
import shutil
import tempfile
from pathlib import Path

from rig.built import preloadable

MIB = 1 << 20


def sha256_of(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def make_file(path, size_bytes, seed=0):
    """No two of its blocks are alike, so a block in the wrong place changes the hash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = random.Random(seed).randbytes(min(size_bytes, MIB))
    with path.open("wb") as file:
        for start in range(0, size_bytes, MIB):
            file.write((start.to_bytes(8, "big") + noise)[: min(MIB, size_bytes - start)])
    return path


def build_shim(folder):
    return preloadable("slow_nas", folder)


class Nas:
    """`folder` is on a tmpfs. Processes started with `environment` obey the switches."""

    def __init__(self, shim, control):
        self.folder = Path(tempfile.mkdtemp(dir="/dev/shm", prefix="ripresa-nas-"))
        self._control = control
        self.environment = {
            "LD_PRELOAD": str(shim),
            "SLOW_NAS_FOLDER": str(self.folder),
            "SLOW_NAS_CONTROL": str(control),
        }

    def switch(self, name, offset=0):
        """See slow_nas.c for the names."""
        (self._control / name).write_text(str(offset))

    def heal(self):
        for path in self._control.iterdir():
            path.unlink()

    def hanging(self):
        return (self._control / "hanging").exists()

    def names(self):
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.rglob("*"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.heal()
        shutil.rmtree(self.folder, ignore_errors=True)
