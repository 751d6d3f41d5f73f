"""What the rest of Ripresa needs from Home Assistant: its websocket API, as JSON."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

Json = dict[str, Any]
Cancel = Callable[[], None]


class NotSent(Exception):
    """The command certainly did not reach Home Assistant."""


class Lost(Exception):
    """The connection ended before the reply. The command may or may not have acted."""


class Refused(Exception):
    """Home Assistant answered with an error."""

    def __init__(self, code: str, message: str, translation_key: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.translation_key = translation_key


@dataclass(frozen=True, slots=True)
class Boot:
    """One life of Home Assistant. Times are by our clock."""

    started_at: float = 0.0
    # It had finished starting by then.
    running_at: float = 0.0
    # Until then, an unavailable entity may only be one whose integration is still starting.
    settles_at: float = 0.0
    # Context IDs of its oldest states. Two lives share none, whatever the clocks did.
    marks: frozenset[str] = frozenset()
    # How far its clock is ahead of ours.
    ahead_s: float = 0.0


class HomeAssistant(Protocol):
    """Every callback runs on the event loop, and one that raises harms nothing else."""

    @property
    def connected(self) -> bool:
        """We are logged in, and it has finished starting."""

    @property
    def config(self) -> Json:
        """Its `get_config`, with `time_zone` and `language`. Empty until the first connection."""

    @property
    def user_id(self) -> str | None:
        """Who we are there. Unlike Supervisor's token, it stays the same over restarts."""

    @property
    def boot(self) -> Boot: ...

    def on_link(self, listener: Callable[[bool], None]) -> Cancel:
        """Call `listener` at each connection, after subscribing, and at each loss."""

    def command(self, message: Json) -> "asyncio.Future[Any]":
        """Send on the present connection or never, after everything that was given before.

        The future gives the result, or raises NotSent, Lost or Refused.
        """

    def subscribe(
        self,
        message: Json,
        on_event: Callable[[Any], None],
        on_refusal: Callable[[Refused], None] | None = None,
    ) -> Cancel:
        """Subscribe now and at every reconnection. Events from between two connections are lost.

        `message` is read anew for each connection.
        """


async def connection(home: HomeAssistant) -> None:
    """Wait until Home Assistant is connected."""
    while not home.connected:
        await _change_of_link(home)


async def _change_of_link(home: HomeAssistant) -> None:
    changed = asyncio.Event()
    cancel = home.on_link(lambda _up: changed.set())
    try:
        await changed.wait()
    finally:
        cancel()


async def ask(home: HomeAssistant, message: Json) -> Any:
    """Give the result of a command that changes nothing, however many outages that takes."""
    while True:
        await connection(home)
        try:
            return await home.command(message)
        except (NotSent, Lost):
            continue


async def users(home: HomeAssistant) -> list[Json]:
    """Each has `id`, `name`, `username`, `is_owner`, `is_active` and `group_ids`."""
    return list(await ask(home, {"type": "config/auth/list"}))
