"""The steps `copy`, `transcribe`, `generate` and `agent`."""

from ripresa.cli.parts import Engine
from ripresa.effects import files_and_models
from ripresa.journal.artifacts import FOLDER, Artifacts

AFTER = ("home_assistant",)


def plug(engine: Engine) -> None:
    settings, runtime = engine.settings, engine.runtime
    artifacts = Artifacts(settings.data / FOLDER)
    engine.share(artifacts)
    home = None
    if settings.home_assistant:
        from ripresa.connections.home_assistant_socket import HomeAssistantSocket

        home = engine.shared(HomeAssistantSocket)
    runtime.around.drivers |= files_and_models.drivers(settings, artifacts, runtime.stored, home)
    runtime.around.fingerprints["setting"] = files_and_models.fingerprints(settings).get
