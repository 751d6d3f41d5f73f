import os
import signal
import subprocess
from pathlib import Path

import pytest

from rig.lease_owner import Process


@pytest.fixture
def start(tmp_path):
    """Starts a process with its output in a file, and ends it after the test."""
    started = []

    def start(command, **variables):
        environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1]), **variables}
        started.append(Process(command, tmp_path / f"process-{len(started)}.log", env=environment))
        return started[-1]

    yield start
    for process in started:
        process.popen.send_signal(signal.SIGCONT)
        try:
            process.end(signal.SIGTERM)
        except subprocess.TimeoutExpired:
            process.end()


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"
