"""Plugs Home Assistant into the runtime. The drill does the same with a simulated one."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from ripresa.connections.home_assistant import HomeAssistant, Refused
from ripresa.connections.home_assistant_catalog import Catalog
from ripresa.connections.home_assistant_remote import HomeAssistantRemote
from ripresa.connections.home_assistant_states import StateMirror
from ripresa.effects.home_assistant import HomeAssistantDriver
from ripresa.engine.cursor import HOME_ASSISTANT
from ripresa.engine.errors import StepError
from ripresa.engine.steps import home_assistant as steps
from ripresa.runtime.home_watchers.base import Home, Outage
from ripresa.runtime.home_watchers.start_conditions import StartConditions
from ripresa.runtime.home_watchers.watchers import watch_condition, watch_trigger
from ripresa.runtime.runtime import Runtime

_PRESENCE = {True: "present", False: "", None: None}


def attach(runtime: Runtime, link: HomeAssistant) -> Home:
    """Call it before the runtime starts, and before `link` connects."""
    around = runtime.around
    mirror = StateMirror(link, around.wall)
    remote, catalog = HomeAssistantRemote(mirror), Catalog(mirror)
    outage = Outage(runtime.boot.last_seen or around.wall())
    home = Home(mirror, remote, catalog, runtime.context, outage)
    start_conditions = StartConditions(mirror, runtime.store)

    async def response_of(action: str) -> str:
        return (await catalog.actions()).get(action, "none")

    def link_changed(up: bool) -> None:
        outage.note(up, around.wall())
        runtime.set_link(HOME_ASSISTANT, up)

    def returning_changed(returning: bool) -> None:
        # A wait must not time out before its entity can say what happened in the outage.
        runtime.time.watching_since = None if returning else around.wall()

    around.links[HOME_ASSISTANT] = False
    around.remote = remote
    around.states_at = start_conditions.states_at
    around.drivers[HOME_ASSISTANT] = HomeAssistantDriver(mirror, remote, runtime.context)
    around.watchers["*"] = partial(watch_trigger, home)
    around.watchers["condition"] = partial(watch_condition, home)
    around.answerers |= {
        steps.ASK_ENTITY_IDS: partial(_resolve, catalog.entity_ids),
        steps.ASK_TARGETED: partial(_resolve, catalog.targeted),
        steps.ASK_RESPONSE: response_of,
    }
    around.fingerprints[steps.ACTION_PIN] = lambda name: _PRESENCE[catalog.has_action(name)]
    around.fingerprints[HOME_ASSISTANT] = lambda _: link.user_id
    runtime.flows.listeners.append(start_conditions.flows_changed)
    catalog.on_actions_changed = runtime.flows.review
    mirror.on_returning = returning_changed
    link.on_link(link_changed)
    return home


async def _resolve(look_up: Callable[[Any], Awaitable[list[str]]], target: Any) -> list[str]:
    try:
        return await look_up(target)
    except (LookupError, Refused) as error:
        raise StepError("invalid_target", str(error), fatal=True) from error
