"""Templates and conditions, evaluated by Home Assistant.

Each waits out an outage. Just after a start it also waits for the entities that it reads, or an
overdue "if the door is shut" would be decided while the door is still unavailable.
"""

import asyncio
import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from ripresa.connections.home_assistant import Json, Refused, ask, connection
from ripresa.connections.home_assistant_states import ENTITY_ID, StateMirror
from ripresa.language.values import TemplateError

# Home Assistant renders on its one event loop, so an endless template would stop the whole home.
RENDER_TIMEOUT_S = 10
MOST_MENTIONS = 500
# Matches overlap, so that `states.light.hall.state` gives `light.hall` too.
_MENTION = re.compile(rf"(?<!\w)(?=({ENTITY_ID.pattern})(?!\w))")


@dataclass(slots=True)
class Rendering:
    value: Any = None
    error: str | None = None
    # It says how things stand, at first or after an outage, and is not a change that we saw.
    is_snapshot: bool = False
    entity_ids: list[str] = field(default_factory=list)


def mentioned_entities(*sources: Any) -> list[str]:
    """Whatever looks like an entity ID. One that names nothing does no harm."""
    found = dict.fromkeys(_MENTION.findall(json.dumps(sources).replace("\\n", " ")))
    return list(found)[:MOST_MENTIONS]


class HomeAssistantRemote:
    def __init__(self, mirror: StateMirror) -> None:
        self._mirror = mirror
        self._home = mirror.home

    async def render_template(self, template: str, variables: Json) -> Any:
        async with aclosing(self.renderings(template, variables)) as renderings:
            rendering = await anext(renderings)
        if rendering.error:
            raise TemplateError(rendering.error)
        return rendering.value

    async def test_condition(self, condition: Json, variables: Json) -> bool:
        await self._ready_for(condition, variables)
        message = {"type": "test_condition", "condition": condition, "variables": variables}
        try:
            return (await ask(self._home, message))["result"] is not False
        except Refused as refusal:
            raise TemplateError(str(refusal)) from None

    async def renderings(self, template: str, variables: Json) -> AsyncGenerator[Rendering, None]:
        """The result, and each new one, over all outages. Raises TemplateError if it is refused."""
        message = {
            "type": "render_template",
            "template": template,
            "variables": variables,
            "report_errors": True,
            "timeout": RENDER_TIMEOUT_S,
        }
        while True:
            await self._ready_for(template, variables)
            async with aclosing(self._until_stale(message)) as renderings:
                async for rendering in renderings:
                    yield rendering

    async def _until_stale(self, message: Json) -> AsyncGenerator[Rendering, None]:
        events: asyncio.Queue[Json | Refused | bool] = asyncio.Queue()
        unsubscribe = self._home.subscribe(message, events.put_nowait, events.put_nowait)
        stop_listening = self._home.on_link(events.put_nowait)
        is_snapshot = True
        try:
            while not isinstance(event := await events.get(), bool):
                if isinstance(event, Refused):
                    raise TemplateError(str(event))
                if "result" in event:
                    entity_ids = event["listeners"]["entities"]
                    if self._mirror.settling and await self._mirror.known(entity_ids):
                        return
                    yield Rendering(event["result"], None, is_snapshot, entity_ids)
                    is_snapshot = False
                elif event["level"] == "ERROR":
                    yield Rendering(error=event["error"])
        finally:
            unsubscribe()
            stop_listening()

    async def _ready_for(self, *sources: Any) -> None:
        await connection(self._home)
        if self._mirror.settling:
            await self._mirror.known(mentioned_entities(*sources))
