"""A run as data.

The parts of a run are stored apart, and only when they change, so a commit costs what the step
changed and not what the run holds.
"""

from collections import deque
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from ripresa.engine.effect import Effect
from ripresa.engine.errors import Failure

TOP_SCOPE = -1


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"
    NEEDS_ATTENTION = "needs_attention"
    QUARANTINED = "quarantined"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


FINISHED = frozenset({Status.COMPLETED, Status.FAILED, Status.CANCELLED})
HELD = frozenset({Status.NEEDS_ATTENTION, Status.QUARANTINED})
# The runs that a flow's mode counts as under way.
OCCUPYING = frozenset({Status.RUNNING, Status.WAITING, Status.PAUSED})


class Role(StrEnum):
    MAIN = "main"
    CLEANUP = "cleanup"  # `undo` or `finally`
    DEBT = "debt"  # an owed "off"
    FOLLOW_UP = "follow_up"  # an effect that outlives its step, and perhaps its run


@dataclass(slots=True)
class Frame:
    block: str
    index: int = 0
    # The frame ends after this one step, as a parallel branch does.
    single: bool = False
    # Whatever the step in progress keeps between entries. None until it has begun.
    state: dict[str, Any] | None = None
    retries: int = 0

    @property
    def path(self) -> str:
        return f"{self.block}/{self.index}"


@dataclass(slots=True)
class Watch:
    """Triggers or conditions that the runtime watches for a waiting strand."""

    specs: list[dict[str, Any]]
    variables: dict[str, Any]
    # What each watcher asked us to keep over a restart.
    memos: list[Any]
    # Home Assistant does some of the watching.
    remote: bool = False


@dataclass(slots=True)
class Wait:
    kind: str
    # Tells this wait from later ones of the strand, so that stale news is dropped.
    token: int
    since: float
    # Shown beside the kind.
    detail: dict[str, Any] = field(default_factory=dict)
    # A shared thing whose change wakes the strand: "link:mqtt", "target:...", "clock".
    on: str | None = None
    question: str | None = None
    watch: Watch | None = None


@dataclass(slots=True)
class Lateness:
    seconds: float = 0
    # The epoch in which an outage of unknown length postponed it, the clock being unsure.
    blind: int | None = None


@dataclass(slots=True)
class Strand:
    id: int
    frames: list[Frame]
    # Outages before this time are already counted in `late`.
    since: float
    role: Role = Role.MAIN
    parent: int | None = None
    # Its place among its parent's branches or items.
    slot: int = 0
    # Variables that it sets first are its own, as in an item of `for_each`.
    private: bool = False
    own_variables: list[str] = field(default_factory=list)
    locals: dict[str, Any] = field(default_factory=dict)
    # Set where its steps come from another definition than the run's.
    definition: str | None = None
    # None: ready to go on.
    wait: Wait | None = None
    # What ended the last wait, until the step has taken it in.
    news: dict[str, Any] | None = None
    effect: int | None = None
    effects_made: int = 0
    # Its effect's transition is set aside.
    reserved: bool = False
    late: Lateness = field(default_factory=Lateness)
    failure: Failure | None = None
    # An owed "off" touches these targets only.
    only: list[str] | None = None

    @property
    def question(self) -> str | None:
        return self.wait.question if self.wait else None


@dataclass(slots=True)
class Deferred:
    """Steps to run if the run fails or is cancelled, with the variables that they saw."""

    definition: str
    block: str
    index: int | None
    locals: dict[str, Any]
    strand: int = 0
    targets: list[str] = field(default_factory=list)
    label: str = ""


@dataclass(slots=True)
class Question:
    """An approval or a hold."""

    id: str
    run_id: str
    flow: str
    kind: Literal["approval", "hold"]
    message: str
    choices: list[str]
    # The secret that only phones get.
    token: str
    asked_at: float
    # None for a quarantine, which holds the whole run.
    strand: int | None = None
    step: str | None = None
    cause: str | None = None
    title: str | None = None
    notify: list[str] = field(default_factory=list)
    approvers: list[str] = field(default_factory=list)
    remind_s: float | None = None
    until: float | None = None
    # Facts for a page or a notification: the evidence, the artifacts, what changed.
    detail: dict[str, Any] = field(default_factory=dict)
    # A choice, "expired" or "withdrawn". None while it is pending.
    answer: str | None = None
    by: str | None = None
    comment: str | None = None
    answered_at: float | None = None


@dataclass(slots=True)
class Usage:
    transitions: int = 0
    cost_units: float = 0
    state_bytes: int = 2
    for_each_items: int = 0
    started_workflows: int = 0
    tokens: int = 0


@dataclass(slots=True)
class Ending:
    kind: Literal["completed", "failed", "cancelled", "replaced"]
    error: Failure | None = None
    finally_begun: bool = False
    undone: bool = False


@dataclass(slots=True)
class Record:
    """The part of a run that is stored whenever anything in it changes. It stays small."""

    id: str
    flow: str
    definition: str
    created_at: float
    updated_at: float
    status: Status = Status.QUEUED
    key: str | None = None
    input_hash: str = ""
    parent: str | None = None
    # (run, strand, wait token) of each step that waits for this run.
    awaited_by: list[tuple[str, int, int]] = field(default_factory=list)
    counter: int = 0
    # Counts the times that it was stored.
    revision: int = 0
    usage: Usage = field(default_factory=Usage)
    # How many strands have a transition set aside.
    reserved: int = 0
    # Steps entered since one was last charged. Bounds loops that no budget sees.
    spins: int = 0
    queued: bool = False
    # It got past its conditions and its queue, so its `finally` is due.
    started: bool = False
    paused: bool = False
    ending: Ending | None = None
    # As of its start, and then of its end. A run that waited for it inherits this.
    late: Lateness = field(default_factory=Lateness)
    debts: list[Deferred] = field(default_factory=list)
    undos: int = 0
    # (name, number) of each signal that no step has taken yet. Their data is in `cells`.
    signals: list[tuple[str, int]] = field(default_factory=list)
    unconfirmed: list[dict[str, Any]] = field(default_factory=list)
    quarantine: str | None = None
    # Fingerprints, at its start, of what the run depends on.
    pins: dict[str, str] = field(default_factory=dict)
    # The newest definition under which a person let it go on. Empty: the flow was gone.
    accepted_definition: str | None = None
    restored: bool = False
    crashes: int = 0


@dataclass(slots=True)
class Changes:
    """What differs from the journal. A key that is no longer in the run was deleted."""

    any: bool = False
    key: bool = False
    strands: set[int] = field(default_factory=set)
    variables: set[tuple[int, str]] = field(default_factory=set)
    cells: set[str] = field(default_factory=set)
    timers: set[str] = field(default_factory=set)
    effects: dict[int, Effect] = field(default_factory=dict)
    questions: dict[str, Question] = field(default_factory=dict)
    history: list[tuple[float, str, str | None, Any]] = field(default_factory=list)


@dataclass(slots=True)
class Run(Record):
    strands: dict[int, Strand] = field(default_factory=dict)
    # By (scope, name). The scope is TOP_SCOPE or a private strand.
    variables: dict[tuple[int, str], Any] = field(default_factory=dict)
    sizes: dict[tuple[int, str], int] = field(default_factory=dict)
    # Anything else that can be large: input, result, a loop's items, signals, undo steps.
    cells: dict[str, Any] = field(default_factory=dict)
    # Every deadline is a timer, so that one correction serves them all when the clock jumps.
    timers: dict[str, float] = field(default_factory=dict)
    # Effects and questions that are still open.
    effects: dict[int, Effect] = field(default_factory=dict)
    questions: dict[str, Question] = field(default_factory=dict)
    ready: deque[int] = field(default_factory=deque)
    # The strands with no wait, and those that are at work, so that no event looks at them all.
    # None until they are first counted.
    awake: set[int] | None = None
    working: set[int] = field(default_factory=set)
    changes: Changes = field(default_factory=Changes)
    # The status that the journal has. None for a run that it has not seen.
    stored_status: Status | None = None
    # Why part of the checkpoint could not be read.
    damage: str | None = None

    @property
    def finished(self) -> bool:
        return self.status in FINISHED

    def next_number(self) -> int:
        self.counter += 1
        return self.counter

    def touch(self, strand: Strand) -> None:
        self.changes.strands.add(strand.id)
        self.changes.any = True

    def reserve(self, strand: Strand, reserved: bool) -> None:
        if strand.reserved != reserved:
            self.reserved += 1 if reserved else -1
            strand.reserved = reserved
            self.touch(strand)

    def record(self, effect: Effect) -> None:
        self.changes.effects[effect.number] = effect
        self.changes.any = True

    def put(self, name: str, value: Any) -> None:
        self.cells[name] = value
        self.changes.cells.add(name)
        self.changes.any = True

    def take(self, name: str) -> Any:
        if name in self.cells:
            self.changes.cells.add(name)
        return self.cells.pop(name, None)

    def set_timer(self, name: str, due: float) -> None:
        self.timers[name] = due
        self.changes.timers.add(name)
        self.changes.any = True

    def clear_timer(self, name: str) -> None:
        if self.timers.pop(name, None) is not None:
            self.changes.timers.add(name)
            self.changes.any = True

    def log(self, now: float, what: str, step: str | None = None, detail: Any = None) -> None:
        self.changes.history.append((now, what, step, detail))
        self.changes.any = True
