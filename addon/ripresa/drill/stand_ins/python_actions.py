"""Python actions. Their files are read for what they declare, and run only if a scenario asks."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ripresa.drill.stand_ins.stage import Stage, comparable
from ripresa.effects.driver import Report
from ripresa.effects.long_work import LongWork, Notes
from ripresa.effects.python.driver import PythonDriver
from ripresa.engine.effect import Effect, Outcome, Progress, Reading
from ripresa.engine.steps.call import PYTHON, Terms
from ripresa.language.action_folder import ActionFolder
from ripresa.language.values import TemplateError
from ripresa.runtime.surroundings import Surroundings

CALL_S = 1.0


class PythonActions:
    """One serves a whole drill, so that an action is really run only once for each input."""

    def __init__(self, flows: Path, whose_results_are_used: set[str]) -> None:
        self.folder = ActionFolder(flows)
        self.folder.refresh()
        self.whose_results_are_used = whose_results_are_used
        self._outcomes: dict[str, Outcome] = {}

    def plug(self, stage: Stage, around: Surroundings) -> None:
        async def why_missing(name: str) -> str:
            return self.folder.why_missing(name)

        around.drivers[PYTHON] = _Driver(self, stage)
        around.fingerprints[PYTHON] = self._fingerprint
        around.answerers[PYTHON] = why_missing

    def _fingerprint(self, name: str) -> str:
        if not (declared := self.folder.actions.get(name)):
            return ""
        options = declared.options
        terms = Terms(options.effect, options.cost_units, options.landed)
        return terms.fingerprint(declared.digest)

    def run(self, effect: Effect) -> Outcome:
        key = comparable(effect.order.request)
        if key not in self._outcomes:
            # A process needs a real event loop, and this thread's is the virtual one.
            with ThreadPoolExecutor(1) as thread:
                self._outcomes[key] = thread.submit(asyncio.run, self._run(effect)).result()
        return self._outcomes[key]

    async def _run(self, effect: Effect) -> Outcome:
        outcome: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()

        def report(news: Outcome | Reading | Progress) -> None:
            if isinstance(news, Outcome):
                outcome.set_result(news)

        driver = PythonDriver(self.folder, lambda: asyncio.sleep(0))
        driver.send(effect, report)
        try:
            return await outcome
        finally:
            await driver.close()


class _Driver(LongWork):
    def __init__(self, actions: PythonActions, stage: Stage) -> None:
        super().__init__()
        self._actions, self._stage = actions, stage

    async def perform(self, effect: Effect, notes: Notes) -> Outcome:
        stage, request = self._stage, effect.order.request
        await asyncio.sleep(CALL_S)
        outcome = self._outcome(effect)
        nature = effect.order.effect_class
        if nature == "set":
            stage.leave(effect.order.label, request["data"])
        elif nature == "once" or (nature != "read" and effect.correlation_id not in stage.landed):
            stage.act(effect.order.label, "call", request["data"])
        stage.succeed(effect.correlation_id)
        return outcome

    def _outcome(self, effect: Effect) -> Outcome:
        stage, name = self._stage, effect.order.request["action"]
        script = stage.scenario.python.get(name)
        if script and script.run:
            return self._actions.run(effect)
        try:
            if script:
                data = {"data": effect.order.request["data"]}
                return Outcome("done", script.returns.render(data, stage.context()))
        except TemplateError as error:
            stage.lack(f"A 'returns' for {name} that works: {error}")
        if not script and name in self._actions.whose_results_are_used:
            stage.lack(
                f"What the Python action {name} returns. Add python: {{{name}: {{returns: ...}}}}, "
                "or {run: true} to really run it."
            )
        return Outcome("done")

    def read(self, effect: Effect, report: Report) -> None:
        """Its `landed` function is taken to tell the truth."""
        if not effect.order.readable:
            super().read(effect, report)
        elif effect.correlation_id in self._stage.landed:
            report(Reading(fresh=True, landed=True, result=self._outcome(effect).result))
        else:
            report(Reading(fresh=True, proven_absent=True))

    async def tidy(self, effect: Effect) -> None:
        """It leaves nothing behind."""
