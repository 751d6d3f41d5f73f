"""Speech to text on a Wyoming server that mDNS finds, the first time that one is needed."""

from ripresa.connections.endpoint import Unavailable
from ripresa.connections.locate import NotFound, discover_speech
from ripresa.connections.speech import WyomingSpeech
from ripresa.settings import Settings


class DiscoveredSpeech:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def transcribe(self, audio: bytes, language: str | None) -> str:
        try:
            url = await discover_speech(self._settings)
        except (NotFound, OSError) as error:
            raise Unavailable(str(error)) from None
        return await WyomingSpeech(url).transcribe(audio, language)
