"""Serves `/health`, the API and the panel."""

from ripresa.cli.parts import Engine
from ripresa.interfaces.panel import former_secrets, outages
from ripresa.interfaces.panel.backend import Backend
from ripresa.interfaces.panel.listener import Listener
from ripresa.journal.artifacts import Artifacts

AFTER = ("home_assistant", "files_and_models")


def plug(engine: Engine) -> None:
    settings, home = engine.settings, None
    if settings.home_assistant:
        from ripresa.connections.home_assistant_socket import HomeAssistantSocket

        home = engine.shared(HomeAssistantSocket)
    artifacts = engine.shared(Artifacts)
    assert artifacts is not None
    former_secrets.keep_hidden(engine.runtime)
    outages.note_this_start(engine.runtime)
    listener = Listener(Backend(settings, engine.runtime, engine.lease, artifacts, home))
    engine.tasks.append(listener.run)
