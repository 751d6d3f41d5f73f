"""Transcribes a recording piece by piece. Each finished piece is synced, and never sent again."""

import asyncio
import contextlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ripresa.connections.endpoint import Broken, Refused, Unavailable
from ripresa.connections.files.audio import RATE_HZ
from ripresa.connections.files.worker import Worker
from ripresa.connections.speech import Speech
from ripresa.effects.file_work import FileWork
from ripresa.effects.long_work import LongWork, Notes, inline
from ripresa.engine.effect import Effect, Outcome
from ripresa.journal.artifacts import Artifacts


class TranscribeDriver(LongWork):
    def __init__(self, roots: Sequence[Path], artifacts: Artifacts, speech: Speech | None) -> None:
        super().__init__()
        self._files = FileWork("decoder", roots)
        self._artifacts = artifacts
        self._speech = speech

    async def perform(self, effect: Effect, notes: Notes) -> Outcome:
        job = effect.order.request
        if not self._speech:
            message = "Set speech_url to a speech server, such as tcp://core-whisper:10300."
            return Outcome("failed", code="no_model", message=message)
        try:
            return await self._files.run(
                effect, notes, job, [job["file"]], lambda w: self._follow(w, effect, notes)
            )
        except Refused as refusal:
            return Outcome("failed", code=refusal.code, message=str(refusal))
        except Broken as error:
            return Outcome("failed", code="model_error", message=str(error), transient=True)

    async def _follow(self, worker: Worker, effect: Effect, notes: Notes) -> Outcome:
        owner = effect.correlation_id
        source = (await worker.hear())[0]["source"]
        pieces = await asyncio.to_thread(self._finished_pieces, owner, source)
        end = pieces[-1]["end"] if pieces else 0
        worker.say(end)
        advanced = False
        while True:
            notes.tell(f"Transcribed {end // RATE_HZ} s.", source=source)
            message, audio = await worker.hear()
            if "done" in message:
                break
            end = message["end"]
            if audio:
                language = effect.order.request["language"]
                try:
                    text = await self._ask(audio, language, notes)
                except Broken:
                    # Mishaps that are hours apart must not add up to a failure.
                    if not advanced:
                        raise
                    text = await self._ask(audio, language, notes)
                advanced = True
                pieces.append({"source": source, "end": end, "text": " ".join(text.split())})
                line = json.dumps(pieces[-1]).encode()
                await asyncio.to_thread(self._artifacts.add_to_draft, owner, line)
        text = " ".join(piece["text"] for piece in pieces if piece["text"])
        reference = await asyncio.to_thread(self._artifacts.put, text.encode(), "text/plain", owner)
        return Outcome("done", inline(text) | reference | {"duration_s": round(end / RATE_HZ, 2)})

    def _finished_pieces(self, owner: str, source: str) -> list[dict[str, Any]]:
        pieces = []
        for line in self._artifacts.draft(owner):
            # Only a piece that was never finished can be torn.
            with contextlib.suppress(ValueError):
                pieces.append(json.loads(line))
        return [piece for piece in pieces if piece["source"] == source]

    async def _ask(self, audio: bytes, language: str | None, notes: Notes) -> str:
        assert self._speech
        waited_s = 0.0
        while True:
            try:
                return await self._speech.transcribe(audio, language)
            except Unavailable as error:
                rest_s = notes.rest_s(str(error), waited_s, error.retry_after_s)
                waited_s += rest_s
                await asyncio.sleep(rest_s)

    async def tidy(self, effect: Effect) -> None:
        # A failed run may be retried, and then needs its finished pieces.
        if effect.status != "failed":
            await asyncio.to_thread(self._artifacts.settle, effect.correlation_id)
