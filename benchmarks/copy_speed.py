"""Times the `copy` step against `cp` followed by `sha256sum`, and measures its memory.

The source is in the page cache for both. `cp` syncs nothing, so its writes are flushed outside the
timing; ours are synced and read back inside it.
"""

import asyncio
import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from ripresa.effects.copy import CopyDriver
from ripresa.engine.effect import Effect, Order, Outcome
from ripresa.journal.artifacts import Artifacts
from workloads import QUICK, RIPRESA, Row

MIB = 1 << 20
# Name, number of files, and the size of each.
CASES = [
    ("a file of 128 MiB", 1, 128 * MIB),
    ("a file of 2 GiB", 1, 2048 * MIB),
    ("300 photos of 3 MiB", 300, 3 * MIB),
    ("2,000 files of 64 KiB", 2000, MIB // 16),
]


def peak_mib(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


async def with_ripresa(source, target):
    """Returns the peak memory of the copying process."""
    folder = source.parent
    driver = CopyDriver([folder], folder, Artifacts(folder), stored=lambda: asyncio.sleep(0))
    request = {"from": str(source), "to": str(target), "move": False, "overwrite": False}
    request |= {"stable_for_s": 0, "require_mount": False}
    ended = asyncio.get_running_loop().create_future()
    driver.send(
        Effect(1, "benchmark", "", Order("copy", "deduplicated", request, "copy"), 0),
        lambda news: isinstance(news, Outcome) and ended.set_result(news),
    )
    peak = 0
    while not (await asyncio.wait([ended], timeout=0.05))[0]:
        with contextlib.suppress(OSError, IndexError):
            children = Path(f"/proc/self/task/{os.getpid()}/children").read_text()
            peak = max(peak, peak_mib(children.split()[0]))
    assert ended.result().kind == "done", ended.result()
    return peak


def with_cp(source, target):
    subprocess.run(["cp", "-r", "--reflink=never", source, target], check=True)
    subprocess.run(["sha256sum", *target.iterdir()], check=True, stdout=subprocess.DEVNULL)


def timed(work, target):
    os.sync()
    start = time.perf_counter()
    result = work()
    took_s = time.perf_counter() - start
    shutil.rmtree(target)
    return took_s, result


def _compare(folder, name, files, size_bytes, rounds):
    source, target = folder / "source", folder / "target"
    source.mkdir()
    for number in range(files):
        with (source / str(number)).open("wb") as file:
            for start in range(0, size_bytes, MIB):
                file.write(os.urandom(min(MIB, size_bytes - start)))
    for _ in range(rounds):
        cp_s, _ = timed(lambda: with_cp(source, target), target)
        copy_s, peak = timed(lambda: asyncio.run(with_ripresa(source, target)), target)
        yield Row(f"`copy` of {name}, times `cp` and `sha256sum`"), RIPRESA, copy_s / cp_s
        if size_bytes == max(size for _, _, size in CASES):
            yield Row(f"`copy` of {name}, peak MiB"), RIPRESA, peak


def copy(bench):
    for case in CASES[:1] if bench.sizes is QUICK else CASES:
        with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
            yield from _compare(Path(folder), *case, bench.sizes.rounds)


WORKLOADS = {"copy": copy}
