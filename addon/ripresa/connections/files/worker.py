"""The engine's end of a child process that works on files. See child.py for the other end."""

import asyncio
import contextlib
import json
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from ripresa.connections.files.child import Stop

# A working child speaks every second or so. One that is silent for this long is stuck.
SILENCE_S = 60.0
_SOURCE_ROOT = Path(__file__).parents[3]


class Worker:
    def __init__(self, process: asyncio.subprocess.Process, on_silence: Callable[[], None]) -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._on_silence = on_silence

    def say(self, message: Any) -> None:
        self._input.write(json.dumps(message).encode() + b"\n")

    async def hear(self) -> tuple[dict[str, Any], bytes]:
        """The child's next message and its payload. Raises the `Stop` that ended the child."""
        alarm = asyncio.get_running_loop().call_later(SILENCE_S, self._on_silence)
        try:
            message = json.loads(await self._output.readuntil())
            payload = await self._output.readexactly(message.get("payload_bytes", 0))
        except asyncio.IncompleteReadError:
            raise Stop("worker_died", "The process that worked on the file died.") from None
        finally:
            alarm.cancel()
        if "stop" in message:
            raise Stop(*message["stop"])
        return message, payload


@contextlib.asynccontextmanager
async def working(
    module: str, job: dict[str, Any], on_silence: Callable[[], None]
) -> AsyncIterator[Worker]:
    """Run one of this package's modules on a job, for as long as the block lasts."""
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-m",
        f"{__package__}.{module}",
        cwd=_SOURCE_ROOT,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        # A Ctrl-C is for the engine, which then ends its children itself.
        start_new_session=True,
    )
    try:
        worker = Worker(process, on_silence)
        worker.say(job)
        yield worker
    finally:
        assert process.stdin
        process.stdin.close()
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        # Inside a hung mount even SIGKILL waits, though the child will never act again.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(process.communicate(), 1)
