"""The smallest process that owns a data folder, and a handle on any process that a test starts."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from rig.waiting import wait_until


class Process:
    def __init__(self, command, log: Path, **options):
        self._log = log
        with log.open("wb") as output:
            self.popen = subprocess.Popen(
                [str(part) for part in command], stdout=output, stderr=output, **options
            )
        self.pid = self.popen.pid

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, text, count=1):
        try:
            wait_until(lambda: self.output.count(text) >= count, repr(text))
        except Exception as error:
            error.add_note(self.output)
            raise

    def tenure(self, number=1):
        """What the `number`th owner to write in this log found when it got the lease."""
        self.wait_for("}\n", number)
        lines = [line for line in self.output.splitlines() if line.startswith("{")]
        return json.loads(lines[number - 1])

    def end(self, how=signal.SIGKILL):
        self.popen.send_signal(how)
        return self.popen.wait(60)


def owner_command(folder, timeout_s=600, behaviour="idle"):
    return [sys.executable, "-m", "rig.lease_owner", folder, timeout_s, behaviour]


async def _own(folder, timeout_s, behaviour):
    from ripresa.runtime.lease import Lease

    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    lease = await Lease.acquire(Path(folder), float(timeout_s))
    found = {
        name: getattr(lease, name)
        for name in ("epoch", "last_seen", "stopped_cleanly", "rebooted", "culprit")
    }
    if behaviour != "slow to start":
        await asyncio.sleep(0)
    lease.mark("run-of-the-feeder")
    if behaviour != "busy":
        lease.clear()
    if behaviour == "fork":
        found["child"] = os.fork()
        if found["child"] == 0:
            time.sleep(120)
            os._exit(0)
    print(json.dumps({"pid": os.getpid(), **found}), flush=True)
    if behaviour == "slow to start":
        os.kill(os.getpid(), signal.SIGSTOP)
    await stop.wait()
    lease.release()


if __name__ == "__main__":
    asyncio.run(_own(*sys.argv[1:]))
