"""What all watches share: a task, a journaled memo, and `for:` holds that outlive a restart."""

import asyncio
import copy
import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from ripresa.connections.home_assistant import Json, Refused, ask
from ripresa.connections.home_assistant_catalog import Catalog
from ripresa.connections.home_assistant_remote import HomeAssistantRemote
from ripresa.connections.home_assistant_states import StateMirror
from ripresa.language.values import Context, Duration, TemplateError
from ripresa.runtime.outside import LATE_KEY
from ripresa.runtime.surroundings import Job

log = logging.getLogger(__name__)

ON_TIME_S = 1.0


@dataclass(slots=True)
class Outage:
    """The last time that we could not watch, whichever side was down."""

    began_at: float
    length_s: float = 0.0

    def note(self, up: bool, now: float) -> None:
        if up:
            self.length_s = max(now - self.began_at, 0)
        else:
            self.began_at = now


@dataclass(frozen=True, slots=True)
class Home:
    mirror: StateMirror
    remote: HomeAssistantRemote
    catalog: Catalog
    context: Callable[[], Context]
    outage: Outage


class Watch(ABC):
    def __init__(self, home: Home, job: Job) -> None:
        self.home = home
        self.job = job
        self.spec = job.spec
        self.mirror = home.mirror
        self.link = home.mirror.home
        self.clock = home.mirror.clock
        self.is_wait = job.waiting_since is not None
        self.memo: Json = copy.deepcopy(job.memo or {})
        # Subscriptions and the like, which end with the watch.
        self.ends = ExitStack()
        self._stored = job.memo or {}
        self._is_over = False
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self.ends.callback(self.link.on_link(lambda up: None if up else self._pause_holds()))
        self.spawn(self.watch)

    @abstractmethod
    async def watch(self) -> None:
        """Subscribe, and then either return or go on for ever."""

    def cancel(self) -> None:
        self._is_over = True
        self._pause_holds()
        self.ends.close()

    def spawn(self, work: Callable[[], Awaitable[None]]) -> None:
        self.ends.callback(asyncio.create_task(self._run(work)).cancel)

    async def _run(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except (TemplateError, Refused, LookupError, ValueError) as error:
            self._fail(str(error))
        except Exception as error:
            log.exception("A trigger or a condition cannot be watched")
            self._fail(f"It cannot be watched: {error}")

    def _fail(self, message: str) -> None:
        self.cancel()
        self.job.fail(message)

    async def validate(self) -> None:
        """Home Assistant is the judge of a trigger's keys, even where we are of its firing."""
        trigger = {key: value for key, value in self.spec.items() if key not in ("platform", "for")}
        Duration(self.spec.get("for") or 0)
        verdict = await ask(self.link, {"type": "validate_config", "triggers": trigger})
        if not verdict["triggers"]["valid"]:
            raise ValueError(verdict["triggers"]["error"])

    def save(self) -> None:
        if self.memo != self._stored and not self._is_over:
            self._stored = copy.deepcopy(self.memo)
            self.job.remember(self._stored or None)

    def fire(self, data: Json, due_at: float | None = None) -> None:
        """`due_at` is when it would have fired, but for an outage."""
        if due_at is not None and (late_s := self.clock() - due_at) > ON_TIME_S:
            data = data | {LATE_KEY: late_s}
        if not self._is_over:
            self._stored = copy.deepcopy(self.memo)
            self.job.fire(data, self._stored or None)

    def unseen_since(self) -> float:
        """The earliest that something we did not see can have happened."""
        return max(self.clock() - self.home.outage.length_s, self.job.waiting_since or 0)

    def held(self, key: str) -> Json | None:
        """The trigger data of the hold under `key`."""
        hold = self.memo.get("holds", {}).get(key)
        return hold["data"] if hold else None

    async def begin(self, key: str, data: Json, earliest: float, latest: float) -> None:
        """The change happened between those times: fire now, or once it has held long enough."""
        if self.spec.get("for") is None:
            self.fire(data | {"for": None}, earliest)
        elif await self.note_hold(key, data, self.spec["for"], latest):
            self.run_hold(key)

    async def note_hold(self, key: str, data: Json, period: Any, at: float) -> bool:
        variables = self.job.variables | {"trigger": data}
        try:
            period_s = await Duration(period).render_remotely(
                variables, self.home.context(), self.home.remote
            )
        except TemplateError as error:
            log.error("The 'for' of a %s trigger failed: %s", data["platform"], error)
            return False
        hold = {"until": at + period_s, "data": data | {"for": period_s}}
        self.memo.setdefault("holds", {})[key] = hold
        return True

    def run_hold(self, key: str) -> None:
        """Let its time count. An outage pauses it, until the state is seen to be the same."""
        self.pause_hold(key)
        hold = self.memo["holds"][key]
        if self.link.connected:
            # After a reboot the clock may be hours behind.
            left_s = min(hold["until"] - self.clock(), hold["data"]["for"])
            self._timers[key] = asyncio.get_running_loop().call_later(left_s, self._end_hold, key)

    def pause_hold(self, key: str) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()

    def drop_hold(self, key: str) -> None:
        self.pause_hold(key)
        self.memo.get("holds", {}).pop(key, None)

    def _pause_holds(self) -> None:
        for key in list(self._timers):
            self.pause_hold(key)

    def _end_hold(self, key: str) -> None:
        hold = self.memo["holds"][key]
        self.drop_hold(key)
        self.fire(hold["data"], hold["until"])
