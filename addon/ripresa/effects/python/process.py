"""The engine's end of an action's process."""

import asyncio
import logging
import os
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from ripresa.effects.python.limits import MAX_MESSAGE_BYTES
from ripresa.language.action_folder import Declared

log = logging.getLogger(__name__)

IMPORT_TIMEOUT_S = 60.0
LOGGED_LINES_PER_CALL = 200
# A process that is stuck in the kernel, on a lost share say, dies only when it gets out.
DEATH_PATIENCE_S = 5.0

Json = dict[str, Any]
OnProgress = Callable[[Any, str], Awaitable[None]]


class Process:
    """It ends, with all that it has started, when `kill` is called or the engine dies."""

    def __init__(self, declared: Declared) -> None:
        self.module = declared.module
        self.texts = declared.texts
        self._child: asyncio.subprocess.Process | None = None
        self._writer: asyncio.StreamWriter | None = None
        self._lines_left = LOGGED_LINES_PER_CALL

    @property
    def is_alive(self) -> bool:
        return self._writer is not None and not self._reader.at_eof()

    async def start(self, folder: Path) -> str | None:
        """Returns why not, if the file does not load."""
        ours, theirs = socket.socketpair()
        with theirs:
            self._reader, self._writer = await asyncio.open_unix_connection(
                sock=ours, limit=MAX_MESSAGE_BYTES
            )
            self._child = await asyncio.create_subprocess_exec(
                *(sys.executable, "-PuBXutf8", "-m", f"{__package__}.child", str(theirs.fileno())),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        assert self._child.stdout is not None
        self._logging = asyncio.create_task(self._log(self._child.stdout))
        load = {"folder": str(folder.absolute()), "module": self.module, "texts": self.texts}
        reply = await self.ask(load, IMPORT_TIMEOUT_S)
        return reply.get("not_done") or reply.get("raised")

    async def ask(self, request: Json, timeout_s: float, save: OnProgress | None = None) -> Json:
        """A process that hangs or dies answers `raised` too, once it is gone."""
        self._lines_left = LOGGED_LINES_PER_CALL
        try:
            async with asyncio.timeout(timeout_s):
                reply = await self._exchange(request)
                while save and "progress" in reply:
                    await save(reply["progress"], reply["note"])
                    reply = await self._exchange({})
                return reply
        except TimeoutError:
            await self.end()
            return {"raised": f"it did not finish in {timeout_s:g} s", "code": "timeout"}
        except (OSError, ValueError):
            code = await self.end()
            how = signal.strsignal(-code) if code and code < 0 else f"exit code {code}"
            return {"raised": f"its process ended ({how})"}

    async def _exchange(self, message: Json) -> Json:
        if self._writer is None:
            raise BrokenPipeError
        self._writer.write(to_json(message, inf_nan_mode="null") + b"\n")
        reply: Json = from_json(await self._reader.readline())
        return reply

    def kill(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()
        if writer and self._child and self._child.stdin:
            if self._child.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._child.pid, signal.SIGKILL)
            self._child.stdin.close()

    async def end(self) -> int | None:
        self.kill()
        with suppress(TimeoutError):
            async with asyncio.timeout(DEATH_PATIENCE_S):
                return await self._child.wait() if self._child else None
        return None

    async def _log(self, output: asyncio.StreamReader) -> None:
        """What the action prints goes through our log, which keeps secrets out."""
        while not output.at_eof():
            if self._lines_left <= 0:
                await output.read(1 << 20)
                await asyncio.sleep(0.01)
                continue
            self._lines_left -= 1
            try:
                line = (await output.readline()).decode(errors="replace").rstrip()
            except ValueError:
                line, self._lines_left = "(a line is too long, so the rest is left out)", 0
            if line:
                log.info("%s.py: %s", self.module, line)
