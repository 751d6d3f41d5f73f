"""What the engine wants done. Except for `Ask`, nothing here happens before the commit."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ripresa.engine.effect import Effect
from ripresa.engine.errors import Needed
from ripresa.engine.run import Lateness, Question, Watch


@dataclass(slots=True)
class Drive:
    """Call the effect's driver."""

    verb: Literal["send", "read", "release"]
    run_id: str
    effect: Effect


@dataclass(slots=True)
class Ask:
    """Fetch what a step needs, and enter it again with all the answers so far."""

    run_id: str
    strand: int
    token: int
    need: Needed
    answers: dict[str, Any]


@dataclass(slots=True)
class SetWatch:
    """Start watching for a strand or, with None, stop."""

    run_id: str
    strand: int
    token: int
    watch: Watch | None
    since: float = 0


@dataclass(slots=True)
class Notice:
    """Something that people and automations may want to hear of."""

    event_type: str
    run_id: str | None
    flow: str
    message: str = ""
    question: Question | None = None
    detail: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Freed:
    """Strands that wait on this key may go on. Handled within the same commit."""

    key: str
    late: Lateness


@dataclass(slots=True)
class Vacated:
    """A run of this flow made room for a queued one."""

    flow: str
    late: Lateness


@dataclass(slots=True)
class Fault:
    """A bug of ours, for the log."""

    run_id: str
    error: Exception


Intent = Drive | Ask | SetWatch | Notice | Freed | Vacated | Fault
