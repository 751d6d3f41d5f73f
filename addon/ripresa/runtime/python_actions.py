"""Plugs the Python actions of the flows folder into the runtime."""

import asyncio
import logging

from ripresa.effects.python.driver import PythonDriver
from ripresa.engine.steps.call import PYTHON, Terms
from ripresa.language.action_folder import ActionFolder
from ripresa.runtime.flows import SCAN_AGAIN_S, SCAN_EVERY_S
from ripresa.runtime.runtime import Runtime

log = logging.getLogger(__name__)


class PythonActions:
    """Make it before the runtime starts. No process is started until a flow calls an action."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._folder = ActionFolder(runtime.library.folder, runtime.around.steady)
        self._refresh()
        self.driver = PythonDriver(self._folder, runtime.stored)
        runtime.around.drivers[PYTHON] = self.driver
        runtime.around.fingerprints[PYTHON] = self._fingerprint
        runtime.around.answerers[PYTHON] = self._why_missing
        runtime.outside.spawn(self._follow())

    def _fingerprint(self, name: str) -> str:
        declared = self._folder.actions.get(name)
        if declared is None:
            return ""
        options = declared.options
        return Terms(options.effect, options.cost_units, options.landed).fingerprint(
            declared.digest
        )

    async def _why_missing(self, name: str) -> str:
        """It may have been saved a moment ago, with its flow. Then the step finds it after all."""
        self._refresh()
        for _ in range(3):
            if self._folder.unsettled and name not in self._folder.actions:
                await asyncio.sleep(SCAN_AGAIN_S)
                self._refresh()
        return self._folder.why_missing(name)

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(SCAN_AGAIN_S if self._folder.unsettled else SCAN_EVERY_S)
            self._refresh()

    def _refresh(self) -> None:
        known = set(self._folder.errors.values())
        if not self._folder.refresh():
            return
        for error in sorted(set(self._folder.errors.values()) - known):
            log.error("%s", error)
        if self._runtime.loop.running:
            log.info("The Python actions were reloaded.")
            self._runtime.flows.review()
