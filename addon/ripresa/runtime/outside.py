"""Carries out the engine's intents, and brings what comes of them back as events."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from ripresa.effects.driver import Report
from ripresa.engine import events
from ripresa.engine.effect import Outcome, Progress, Reading
from ripresa.engine.errors import Needed, StepError
from ripresa.engine.intents import Ask, Drive, SetWatch
from ripresa.engine.run import Run
from ripresa.language.values import Context, TemplateError
from ripresa.runtime import watching
from ripresa.runtime.loop import Work
from ripresa.runtime.surroundings import Cancel, Job, Surroundings
from ripresa.runtime.transaction import Transaction

log = logging.getLogger(__name__)

# A send that leaves later than this after it was journaled also expires later.
SLOW_SEND_S = 0.5
# A watcher puts this in a trigger's data to say how long ago the thing happened.
LATE_KEY = "late_s"


def for_run(run_id: str, event: Callable[[Transaction, Run], None]) -> Work:
    def apply(world: Transaction) -> None:
        if run := world.run(run_id):
            event(world, run)

    return Work(apply)


class Outside:
    def __init__(
        self, around: Surroundings, context: Callable[[], Context], submit: Callable[[Work], None]
    ) -> None:
        self._around = around
        self._context = context
        self._submit = submit
        self._tasks: set[asyncio.Task[None]] = set()
        self._fetching: dict[asyncio.Task[Any], str | None] = {}
        self._watches: dict[tuple[str, int], list[Cancel]] = {}
        # Effects that a driver may be working on or watching.
        self._driven: dict[str, Drive] = {}

    def spawn(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        for cancels in self._watches.values():
            for cancel in cancels:
                cancel()
        self._watches.clear()
        for intent in list(self._driven.values()):
            self.drive(Drive("release", intent.run_id, intent.effect))

    def drive_all(self, intents: list[Drive]) -> None:
        """Releases go last: the next write leaves sooner, and finds its topics still watched."""
        releases: dict[str, Drive] = {}
        for intent in intents:
            if earlier := releases.pop(intent.effect.correlation_id, None):
                self.drive(earlier)
            if intent.verb == "release":
                releases[intent.effect.correlation_id] = intent
            else:
                self.drive(intent)
        for intent in releases.values():
            self.drive(intent)

    def drive(self, intent: Drive) -> None:
        effect, verb = intent.effect, intent.verb
        driver = self._around.drivers.get(effect.order.kind)
        report = self._reporter(intent)
        if verb == "release":
            self._driven.pop(effect.correlation_id, None)
        else:
            self._driven[effect.correlation_id] = intent
        try:
            if driver is None:
                message = f"Nothing is set up to carry out {effect.order.label}."
                if verb != "release":
                    missing = Outcome("failed", code="not_configured", message=message, fatal=True)
                    report(missing if verb == "send" else Reading(fresh=False))
            elif verb == "release":
                driver.release(effect)
            else:
                (driver.send if verb == "send" else driver.read)(effect, report)
        except Exception as error:
            log.exception("The driver of %s failed.", effect.order.label)
            report(Outcome("lost", message=repr(error)) if verb == "send" else Reading(fresh=False))
        if verb == "send" and self._around.wall() - (effect.sent_at or 0) > SLOW_SEND_S:
            self._submit(for_run(intent.run_id, partial(events.on_slow_send, number=effect.number)))

    def _reporter(self, intent: Drive) -> Report:
        number, sends = intent.effect.number, intent.effect.sends

        def report(news: Outcome | Reading | Progress) -> None:
            event = partial(events.on_report, number=number, sends=sends, report=news)
            self._submit(for_run(intent.run_id, event))

        return report

    async def answers(self, need: Needed, known: dict[str, Any]) -> dict[str, Any]:
        """`known`, with this answer added. If the link is lost first, no answers at all.

        The step then asks again, finds the link down, and waits for it like any other.
        """
        fetching = asyncio.create_task(self._answer(need))
        self._fetching[fetching] = need.link
        try:
            await asyncio.wait([fetching])
        finally:
            fetching.cancel()
            del self._fetching[fetching]
        return {} if fetching.cancelled() else known | {need.key: fetching.result()}

    def link_lost(self, link: str) -> None:
        for fetching, needed in self._fetching.items():
            if needed == link:
                fetching.cancel()

    async def _answer(self, need: Needed) -> Any:
        """The answer, or the exception that the step is to raise."""
        try:
            if need.kind == "render":
                value, variables, context = need.request
                return await value.render_remotely(variables, context, self._around.remote)
            return await self._around.answerers[need.kind](need.request)
        except (TemplateError, StepError) as error:
            return error
        except Exception as error:
            log.exception("Fetching '%s' failed.", need.kind)
            return StepError("internal_error", repr(error), fatal=True)

    def ask(self, ask: Ask) -> None:
        async def fetch() -> None:
            answers = await self.answers(ask.need, ask.answers)
            event = partial(
                events.on_answer, strand_id=ask.strand, token=ask.token, answers=answers
            )
            self._submit(for_run(ask.run_id, event))

        self.spawn(fetch())

    def set_watch(self, intent: SetWatch) -> None:
        for cancel in self._watches.pop((intent.run_id, intent.token), ()):
            cancel()
        if watch := intent.watch:
            self._watches[intent.run_id, intent.token] = [
                watching.watch(self._around, self._context, self._job(intent, index))
                for index in range(len(watch.specs))
            ]

    def _job(self, intent: SetWatch, index: int) -> Job:
        watch = intent.watch
        assert watch is not None

        def send(event: Callable[..., None], **details: Any) -> None:
            bound = partial(event, strand_id=intent.strand, token=intent.token, **details)
            self._submit(for_run(intent.run_id, bound))

        return Job(
            watch.specs[index],
            watch.variables,
            watch.memos[index],
            fire=lambda data, _: send(events.on_fired, late_s=data.pop(LATE_KEY, 0), data=data),
            remember=lambda memo: send(events.on_memo, index=index, memo=memo),
            fail=lambda message: send(events.on_watch_failed, message=message),
            waiting_since=intent.since,
        )
