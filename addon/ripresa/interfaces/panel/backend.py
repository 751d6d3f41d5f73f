"""What the HTTP interface serves."""

from dataclasses import dataclass
from typing import Any

from ripresa import __version__
from ripresa.connections.home_assistant import HomeAssistant
from ripresa.journal.artifacts import Artifacts
from ripresa.runtime.lease import Lease
from ripresa.runtime.runtime import Runtime
from ripresa.settings import Settings

Json = dict[str, Any]


@dataclass(frozen=True)
class Backend:
    settings: Settings
    runtime: Runtime
    lease: Lease
    artifacts: Artifacts
    home: HomeAssistant | None

    def health(self) -> Json:
        """An answer at all means that the loop turns. A lost connection is not ill health."""
        return {"status": "ok", "version": __version__, "connections": self.runtime.around.links}
