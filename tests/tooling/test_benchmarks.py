"""The benchmarks still run, and their counts, which no load can change, are on target."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.full
def test_confirmed_write_takes_at_most_three_syncs_and_runs_share_them(tmp_path):
    table = subprocess.check_output(
        [sys.executable, ROOT / "benchmarks/run.py", "--quick", "--alone", "speed", "syncs"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests")},
        text=True,
    )

    rows = [line.split(" | ") for line in table.splitlines() if line.startswith("| Syncs")]
    alone, shared = (float(row[1]) for row in rows)
    assert 2 <= alone <= 3
    assert 0 < shared < 1
