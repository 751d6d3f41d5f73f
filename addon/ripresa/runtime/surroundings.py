"""What the runtime is plugged into. Whoever composes it fills this in."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from random import Random, SystemRandom
from typing import Any

from ripresa.effects.driver import Driver
from ripresa.engine.world import Policy
from ripresa.language.conditions import StateOf
from ripresa.language.values import Remote

Cancel = Callable[[], None]


def _seconds_since_boot() -> float:
    # Unlike the monotonic clock, it goes on while the machine is suspended.
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


async def _unknown() -> bool | None:
    return None


@dataclass(frozen=True, slots=True)
class Boot:
    """How this start follows the last."""

    epoch: int = 1
    last_seen: float | None = None
    stopped_cleanly: bool = True
    rebooted: bool = False
    restored: bool = False
    # The run that the last process was working on when it died.
    culprit: str | None = None


@dataclass(frozen=True, slots=True)
class Job:
    """A trigger or a condition to watch, and where the news goes."""

    spec: Any
    variables: dict[str, Any]
    memo: Any
    # Takes the trigger's data and the new memo, which are committed together.
    fire: Callable[[dict[str, Any], Any], None]
    remember: Callable[[Any], None]
    # It can never fire, and this is why.
    fail: Callable[[str], None]
    # For a run's wait: when it began. A wait also notices what changed while we could not watch.
    waiting_since: float | None = None
    # For a flow's trigger: how long ago a missed time or start may be, and still fire.
    catch_up_s: float = 600.0


@dataclass
class Surroundings:
    policy: Policy = field(default_factory=Policy)
    wall: Callable[[], float] = time.time
    # Never jumps. The difference to `wall` shows when that one does.
    steady: Callable[[], float] = _seconds_since_boot
    is_synchronised: Callable[[], Awaitable[bool | None]] = _unknown
    zone: Callable[[], tzinfo] = lambda: UTC
    random: Random = field(default_factory=SystemRandom)
    # Names the run in hand, or with "" none, so that a crash can be traced to it.
    mark: Callable[[str], None] = lambda _: None
    # By `Order.kind`.
    drivers: dict[str, Driver] = field(default_factory=dict)
    # Whether each connection that is set up is up. Change it with `Runtime.set_link`.
    links: dict[str, bool] = field(default_factory=dict)
    remote: Remote | None = None
    # Takes a trigger's data. Gives the home's states, if we have them as of that trigger.
    states_at: Callable[[dict[str, Any]], StateOf | None] = lambda _: None
    # What answers `Cursor.ask`, by kind. An exception is raised in the step.
    answerers: dict[str, Callable[[Any], Awaitable[Any]]] = field(default_factory=dict)
    # By trigger kind. "*" takes the other triggers, and "condition" Home Assistant's conditions.
    watchers: dict[str, Callable[[Job], Cancel]] = field(default_factory=dict)
    # By the part of a dependency's name before the colon. Each gets the rest.
    fingerprints: dict[str, Callable[[str], str | None]] = field(default_factory=dict)
