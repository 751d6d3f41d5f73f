"""The panel's two long jobs: a drill, and an import from Home Assistant."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from ripresa.connections.home_assistant import Lost, NotSent, Refused
from ripresa.engine.errors import Refusal
from ripresa.interfaces.panel.backend import Backend, Json
from ripresa.language.errors import FlowError
from ripresa.language.importing import conversion, originals

DRILL_TIMEOUT_S = 600
DRILL_NICENESS = 10
# It travels as one argument, which Linux limits to 128 KiB.
MAX_INPUT_BYTES = 100_000


class Workshop:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._drilling = asyncio.Lock()

    async def drill(self, file: Path, given: Json) -> Any:
        """In a process of its own, which yields to the engine and has no way into the real home."""
        if self._drilling.locked():
            raise Refusal("overloaded", "Another drill is running. Try again when it has ended.")
        if len(encoded := json.dumps(given)) > MAX_INPUT_BYTES:
            raise Refusal("too_large", f"A drill's input is at most {MAX_INPUT_BYTES:,} bytes.")
        ours = ("RIPRESA_", "SUPERVISOR_", "HASSIO_")
        async with self._drilling:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "ripresa", "drill", file.absolute()),
                *("--json", f"--input={encoded}"),
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                env={
                    name: value for name, value in os.environ.items() if not name.startswith(ours)
                },
            )
            try:
                with suppress(OSError):
                    os.setpriority(os.PRIO_PROCESS, process.pid, DRILL_NICENESS)
                report, errors = await asyncio.wait_for(process.communicate(), DRILL_TIMEOUT_S)
            except TimeoutError:
                message = (
                    f"The drill took over {DRILL_TIMEOUT_S // 60} minutes. Use `ripresa drill`."
                )
                raise Refusal("unavailable", message) from None
            finally:
                if process.returncode is None:
                    process.kill()
        if not report:
            reason = errors.decode(errors="replace").strip().rpartition("\n")[2]
            reason = self._backend.runtime.library.secrets.redact(reason)
            raise Refusal("wrong_state", f"The drill did not run. {reason}")
        return json.loads(report)

    async def import_flows(self, wanted: list[str]) -> Json:
        """Says what each script and automation would become, and saves the `wanted` flows."""
        home, folder = self._backend.home, self._backend.settings.flows
        if home is None:
            raise Refusal("unavailable", "Home Assistant is not configured.")

        def convert(found: list[originals.Original]) -> list[Json]:
            conversions = conversion.convert(found, folder)
            for each in conversions:
                if each.flow in wanted:
                    conversion.save(each, folder)
            # Home Assistant gives a script with its secrets filled in.
            return [asdict(each) | {"text": None} for each in conversions]

        try:
            found = await originals.from_home_assistant(home.command, Refused)
            return {"flows": await asyncio.to_thread(convert, found)}
        except (NotSent, Lost, Refused, FlowError, OSError) as error:
            reason = str(error) or "Home Assistant does not answer."
            raise Refusal("unavailable", f"Cannot import: {reason}") from None
