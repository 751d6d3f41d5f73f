"""All that the engine may know beyond the run in hand. One transaction implements it."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from ripresa.engine.intents import Intent
from ripresa.engine.plan import Plan
from ripresa.engine.run import Question, Run, Status
from ripresa.language.values import Context


class Trust(StrEnum):
    """Whether the wall clock can tell how long the last outage was."""

    TRUSTED = "trusted"
    AWAITED = "awaited"
    UNTRUSTED = "untrusted"


@dataclass(slots=True)
class Target:
    """Our writes to one thing in the home, across all runs."""

    # Ranks order the writes: the last one handed out, and the highest that was sent.
    issued: int = 0
    sent: int = 0
    # The correlation ID of the one-shot write that has the target to itself.
    holder: str | None = None
    # Until then, a write of ours that was never confirmed may still act.
    quiet_at: float = 0


@dataclass(slots=True)
class DayUsage:
    cost_units: float = 0
    tokens: int = 0
    # When the day was first charged.
    since: float = 0


@dataclass(slots=True, frozen=True)
class Policy:
    """The settings that the engine heeds."""

    default_approvers: tuple[str, ...] = ()
    daily_cost_units: float | None = None
    daily_tokens: int | None = None


class World(Protocol):
    now: float
    # Counts the engine's starts.
    epoch: int
    policy: Policy
    clock: Trust
    # How far the clock was put forward when it became trusted, in this epoch.
    clock_correction_s: float

    def context(self, seed: str) -> Context: ...

    def new_id(self) -> str: ...

    def new_token(self) -> str: ...

    def tired(self) -> bool:
        """Counts one step, and says whether other runs should have their turn."""

    def emit(self, intent: Intent) -> None: ...

    def run(self, run_id: str) -> Run | None:
        """The run, which is advanced and stored before the event is over."""

    def peek(self, run_id: str) -> Run | None:
        """For reading only."""

    def add(self, run: Run) -> None: ...

    def next_unsettled(self) -> Run | None:
        """A run that was added or fetched since it was last returned from here."""

    def question(self, question_id: str) -> Question | None: ...

    def key_owner(self, key: str) -> tuple[str, str, str] | None:
        """The run ID, flow and input hash that used an idempotency key."""

    def set_status(self, run: Run, status: Status) -> None:
        """The only way to change it, so that `count` need not look at every run."""

    def count(self, flow: str, statuses: Collection[Status]) -> int: ...

    def active(self, flow: str) -> list[str]:
        """The IDs of a flow's unfinished runs, oldest first."""

    def plan(self, definition_hash: str) -> Plan: ...

    def current(self, flow: str) -> Plan | None: ...

    def flow_names(self) -> Collection[str]: ...

    def flow_error(self, flow: str) -> str | None:
        """Why a flow's file does not load."""

    def target(self, name: str) -> Target:
        """Changes to it are stored."""

    def today(self) -> DayUsage:
        """Changes to it are stored."""

    def link(self, name: str) -> bool | None:
        """Whether a connection is up. None if it is not set up at all."""

    def fingerprint(self, name: str) -> str | None:
        """Identifies something that runs depend on. Empty if it is gone, None if unknown."""
