"""Watches on what Home Assistant evaluates: `template` triggers, `wait_template`, `cancel_if`."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from ripresa.connections.home_assistant import Cancel, Json, ask
from ripresa.connections.home_assistant_remote import Rendering, mentioned_entities
from ripresa.connections.home_assistant_states import Sighting
from ripresa.language.scalars import as_boolean
from ripresa.language.values import Condition, TemplateError, is_template
from ripresa.runtime.home_watchers.base import Watch

log = logging.getLogger(__name__)

# A condition may depend on the time, or on an entity that it does not name.
RETEST_S = 60.0
# A change this recent is taken to be the one that made a template true.
CAUSE_S = 1.0


def _is_true(value: Any) -> bool:
    try:
        return as_boolean(value)
    except ValueError:
        return False


async def _renderings(watch: Watch, template: str) -> AsyncGenerator[Rendering, None]:
    config, sent = Condition(template).for_home_assistant(watch.job.variables, watch.home.context())
    async with aclosing(watch.home.remote.renderings(config["value_template"], sent)) as renderings:
        async for rendering in renderings:
            if rendering.error:
                log.warning("The template %r failed: %s", template, rendering.error)
            else:
                yield rendering


class TemplateWatch(Watch):
    """Fires when the template turns from false to true. Its memo has `armed` and `holds`."""

    async def watch(self) -> None:
        # Not awaited: Home Assistant loads an integration for it, and a change would be missed.
        self.spawn(self.validate)
        if not is_template(self.spec.get("value_template")):
            return
        self._armed = self.memo.get("armed", False)
        self._cause: Sighting | None = None
        self._unfollow: Cancel = lambda: None
        self.ends.callback(lambda: self._unfollow())
        async with aclosing(_renderings(self, self.spec["value_template"])) as renderings:
            async for rendering in renderings:
                await self._consider(rendering)
                self.save()

    async def _consider(self, rendering: Rendering) -> None:
        self._unfollow()
        self._unfollow = self.mirror.follow(rendering.entity_ids, self._sighted)
        journals = self.is_wait or self.spec.get("for") is not None
        was_armed, self._armed = self._armed, not _is_true(rendering.value)
        if journals:
            self.memo["armed"] = self._armed
        if self._armed:
            self.drop_hold("template")
        elif self.held("template"):
            self.run_hold("template")
        elif was_armed and (journals or not rendering.is_snapshot):
            # The change behind a result may follow it on the wire.
            await ask(self.link, {"type": "ping"})
            earliest = self.unseen_since() if rendering.is_snapshot else self.clock()
            await self.begin("template", self._data(), earliest, self.clock())

    def _sighted(self, sighting: Sighting) -> None:
        if sighting.kind == "change":
            self._cause, self._caused_at = sighting, self.clock()

    def _data(self) -> Json:
        cause = self._cause if self._cause and self.clock() - self._caused_at < CAUSE_S else None
        name = cause.entity_id if cause else None
        return {
            "platform": "template",
            "entity_id": name,
            "from_state": cause.old.as_json() if cause and cause.old else None,
            "to_state": cause.new.as_json() if cause and cause.new else None,
            "description": f"{name or 'time change or manual update'} via template",
        }


class ConditionWatch(Watch):
    """Fires once, as soon as the condition holds."""

    async def watch(self) -> None:
        until = self._until_rendered if is_template(self.spec) else self._until_tested
        self.fire({}, None if await until() else self.unseen_since())

    async def _until_rendered(self) -> bool:
        """Each of these two says whether it saw the change happen."""
        # As in Home Assistant, only `true` holds at first, and later `on` or 1 does too.
        is_first = True
        async with aclosing(_renderings(self, self.spec)) as renderings:
            async for rendering in renderings:
                value = rendering.value
                if str(value).lower() == "true" or (not is_first and _is_true(value)):
                    break
                is_first = False
        return not rendering.is_snapshot

    async def _until_tested(self) -> bool:
        condition, changed = Condition(self.spec), asyncio.Event()
        entity_ids = mentioned_entities(self.spec, self.job.variables)
        self.ends.callback(self.mirror.follow(entity_ids, lambda _sighting: changed.set()))
        problem, life = None, None
        while True:
            changed.clear()
            try:
                if await condition.render_remotely(
                    self.job.variables, self.home.context(), self.home.remote
                ):
                    return life is self.link.boot
            except TemplateError as error:
                if problem != str(error):
                    problem = str(error)
                    log.warning("A condition that a run waits on failed: %s", problem)
            life = self.link.boot
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), RETEST_S)
