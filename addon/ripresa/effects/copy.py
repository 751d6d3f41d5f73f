"""Copies files. The work is in connections/files/copier.py; this keeps its notes."""

import asyncio
import logging
import mimetypes
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from ripresa.connections.files.child import Stop
from ripresa.connections.files.worker import SILENCE_S, Worker, working
from ripresa.effects.file_work import FileWork
from ripresa.effects.long_work import LongWork, Notes
from ripresa.engine.effect import Effect, Outcome
from ripresa.journal.artifacts import ArtifactError, Artifacts

_log = logging.getLogger(__name__)

# Each note is a synced commit, which an SD card should be spared.
NOTE_EVERY_S = 2.0


class CopyDriver(LongWork):
    """`stored` returns once everything reported so far is synced. `data` holds the journal."""

    def __init__(
        self,
        roots: Sequence[Path],
        data: Path,
        artifacts: Artifacts,
        stored: Callable[[], Awaitable[None]],
    ) -> None:
        super().__init__()
        self._files = FileWork("copier", roots)
        self._local = ["/", str(data.absolute())]
        self._artifacts = artifacts
        self._stored = stored

    def _job(self, effect: Effect) -> dict[str, Any]:
        job = effect.order.request | {
            "correlation_id": effect.correlation_id,
            "local": self._local,
            "sha256": None,
            "name": None,
        }
        if isinstance(reference := job["from"], dict):
            sha256 = reference["artifact"]
            suffix = mimetypes.guess_extension(str(reference["media_type"])) or ""
            path = str(self._artifacts.path(sha256).absolute())
            job |= {"from": path, "sha256": sha256, "name": sha256[:12] + suffix}
            job |= {"move": False, "stable_for_s": 0}
        return job

    async def perform(self, effect: Effect, notes: Notes) -> Outcome:
        try:
            job = self._job(effect)
        except ArtifactError as error:
            return Outcome("failed", code="not_allowed", message=str(error))
        paths = [job["from"], job["to"]]
        return await self._files.run(effect, notes, job, paths, lambda w: self._follow(w, notes))

    async def _follow(self, worker: Worker, notes: Notes) -> Outcome:
        loop = asyncio.get_running_loop()
        next_note_at = 0.0
        pending: asyncio.TimerHandle | None = None

        def tell(note: dict[str, Any]) -> None:
            nonlocal next_note_at
            if note["synced_bytes"]:
                next_note_at = loop.time() + NOTE_EVERY_S
            done, size = note["synced_bytes"] / 1e6, note["size_bytes"] / 1e6
            notes.tell(f"Copied {done:,.1f} of {size:,.1f} MB.", **note)

        try:
            while True:
                message, _ = await worker.hear()
                if "done" in message:
                    return Outcome("done", message["done"])
                if "note" not in message:
                    continue
                if pending:
                    pending.cancel()
                if message.get("must_be_stored"):
                    notes.tell("Copied. Removing the source.", **message["note"])
                    await self._stored()
                    worker.say("stored")
                elif loop.time() >= next_note_at:
                    tell(message["note"])
                else:
                    pending = loop.call_at(next_note_at, tell, message["note"])
        finally:
            if pending:
                pending.cancel()

    async def tidy(self, effect: Effect) -> None:
        if effect.status == "confirmed":
            return
        try:
            job = self._job(effect) | {"abandon": True, "roots": self._files.roots}
            job["label"] = effect.order.label
            async with asyncio.timeout(SILENCE_S), working("copier", job, lambda: None) as worker:
                await worker.hear()
        except (Stop, ArtifactError, TimeoutError) as error:
            _log.info("%s: could not look for a partial copy: %s", effect.order.label, error)
