"""The drivers for files and models, and what a run is pinned to, from the settings."""

import hashlib
import json
from collections.abc import Awaitable, Callable

from ripresa.connections.chat import AiTaskChat, OpenAiChat
from ripresa.connections.discovered_speech import DiscoveredSpeech
from ripresa.connections.endpoint import HttpEndpoint
from ripresa.connections.home_assistant import HomeAssistant
from ripresa.connections.speech import speech_at
from ripresa.effects.copy import CopyDriver
from ripresa.effects.driver import Driver
from ripresa.effects.generate import GenerateDriver
from ripresa.effects.transcribe import TranscribeDriver
from ripresa.journal.artifacts import Artifacts
from ripresa.settings import Settings

_PINNED = (
    "file_roots",
    "model_url",
    "model",
    "model_api_key",
    "speech_url",
    "speech_model",
    "speech_api_key",
)


def drivers(
    settings: Settings,
    artifacts: Artifacts,
    stored: Callable[[], Awaitable[None]],
    home: HomeAssistant | None,
) -> dict[str, Driver]:
    server = speech = None
    if settings.model_url:
        server = OpenAiChat(HttpEndpoint(settings.model_url, settings.model_api_key))
    if settings.speech_url:
        speech = speech_at(settings.speech_url, settings.speech_model, settings.speech_api_key)
    elif settings.mdns:
        speech = DiscoveredSpeech(settings)
    ai_task = AiTaskChat(home) if home else None
    return {
        "copy": CopyDriver(settings.file_roots, settings.data, artifacts, stored),
        "transcribe": TranscribeDriver(settings.file_roots, artifacts, speech),
        "generate": GenerateDriver(artifacts, server, settings.model, ai_task),
    }


def fingerprints(settings: Settings) -> dict[str, str]:
    values = {name: getattr(settings, name) for name in _PINNED}
    values["file_roots"] = sorted(set(map(str, settings.file_roots)))
    return {
        name: hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
        for name, value in values.items()
    }
