"""What a process and its children use, as Linux counts it."""

import os
from pathlib import Path


def _stat(folder):
    """The fields after the program's name; none if the process has just ended."""
    try:
        return (folder / "stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def _family(pid):
    yield Path(f"/proc/{pid}")
    for folder in Path("/proc").glob("[0-9]*"):
        if _stat(folder)[1:2] == [str(pid)]:
            yield from _family(folder.name)


def _total(pid, file_name, key):
    return sum(
        int(line.split()[1])
        for folder in _family(pid)
        for line in (folder / file_name).read_text().splitlines()
        if line.startswith(f"{key}:")
    )


def memory_mib(pid):
    return _total(pid, "status", "VmRSS") / 1024


def peak_memory_mib(pid):
    return _total(pid, "status", "VmHWM") / 1024


def written_bytes(pid):
    return _total(pid, "io", "write_bytes")


def cpu_s(pid):
    fields = map(_stat, _family(pid))
    return sum(int(stat[11]) + int(stat[12]) for stat in fields) / os.sysconf("SC_CLK_TCK")


def main_thread_cpu_s(pid):
    """To the nanosecond, where `cpu_s` counts in hundredths of a second."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
