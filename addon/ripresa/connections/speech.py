"""Speech to text, one short piece of plain audio at a time."""

import asyncio
import io
import wave
from typing import Protocol
from urllib.parse import urlsplit

from ripresa.connections.endpoint import (
    ANSWER_TIMEOUT_S,
    CONNECT_TIMEOUT_S,
    Broken,
    HttpEndpoint,
    Unavailable,
    address_of,
    storable,
)
from ripresa.connections.files.audio import RATE_HZ, SAMPLE_BYTES

_WYOMING_PORT = 10300


class Speech(Protocol):
    async def transcribe(self, audio: bytes, language: str | None) -> str: ...


def speech_at(url: str, model: str, api_key: str | None) -> Speech:
    if urlsplit(url).scheme == "tcp":
        return WyomingSpeech(url)
    return OpenAiSpeech(HttpEndpoint(url, api_key), model)


class WyomingSpeech:
    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)
        self._address = address_of(url)

    async def transcribe(self, audio: bytes, language: str | None) -> str:
        from wyoming.asr import Transcribe
        from wyoming.audio import AudioChunk, AudioStart, AudioStop
        from wyoming.event import async_read_event, async_write_event

        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                reader, writer = await asyncio.open_connection(
                    self._url.hostname, self._url.port or _WYOMING_PORT
                )
        except OSError:
            raise Unavailable(f"{self._address} cannot be reached.") from None
        shape, second = (RATE_HZ, SAMPLE_BYTES, 1), RATE_HZ * SAMPLE_BYTES
        chunks = (
            AudioChunk(*shape, audio[at : at + second]) for at in range(0, len(audio), second)
        )
        try:
            async with asyncio.timeout(ANSWER_TIMEOUT_S):
                for sent in (
                    Transcribe(language=language),
                    AudioStart(*shape),
                    *chunks,
                    AudioStop(),
                ):
                    await async_write_event(sent.event(), writer)
                while event := await async_read_event(reader):
                    text = event.data.get("text")
                    if event.type == "transcript" and isinstance(text, str):
                        return storable(text)
                    if event.type == "error":
                        raise Broken(f"{self._address} answered: {storable(str(text))[:300]}")
        except (OSError, EOFError, KeyError, AttributeError) as error:
            raise Broken(f"{self._address} did not answer ({type(error).__name__}).") from None
        finally:
            writer.close()
        raise Broken(f"{self._address} hung up with no transcript. Its log will say why.")


class OpenAiSpeech:
    def __init__(self, endpoint: HttpEndpoint, model: str) -> None:
        self._endpoint = endpoint
        self._model = model

    async def transcribe(self, audio: bytes, language: str | None) -> str:
        from aiohttp import FormData

        file = io.BytesIO()
        with wave.open(file, "wb") as sound:
            sound.setparams((1, SAMPLE_BYTES, RATE_HZ, 0, "NONE", ""))
            sound.writeframes(audio)
        form = FormData({"model": self._model} | ({"language": language} if language else {}))
        form.add_field("file", file.getvalue(), filename="piece.wav", content_type="audio/wav")
        text = (await self._endpoint.post("/audio/transcriptions", data=form)).get("text")
        if not isinstance(text, str):
            raise Broken(f"{self._endpoint.address} answered with no transcript.")
        return storable(text)
