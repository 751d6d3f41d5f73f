"""An effect as data, and what the world can say about one.

The engine decides from these alone, so one recovery table serves every kind of effect.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from ripresa.language.steps.base import EffectClass


@dataclass(slots=True)
class Order:
    """What an effect step wants done, with every template rendered."""

    # Names the driver that performs it.
    kind: str
    effect_class: EffectClass
    # All that the driver needs, as JSON, to send it and to read the target after any restart.
    request: dict[str, Any]
    # For people: "home/feeder/set", "switch.turn_on".
    label: str
    # What it changes. A newer write of ours to the same names supersedes this one.
    targets: list[str] = field(default_factory=list)
    # The connection that must be up before it is sent.
    link: str | None = None
    # The driver can read the target, and so give evidence.
    readable: bool = False
    # The step moves on at acceptance, and the engine follows the effect up in the background.
    follow_up: bool = False
    # A witness is read, and journaled, before the first send.
    has_witness: bool = False
    witness_reliable: bool = False
    # How long a send may take to show. None for work that ends when the driver says so.
    timeout_s: float | None = 10.0
    switches: Literal["on", "off"] | None = None
    safe: bool = False
    # Asks first when late. None means: if it is a `once`.
    risky: bool | None = None
    cost_units: float = 1
    # Reserved before each send. The outcome says how many were really used.
    tokens: int = 0
    # After a restart it is sent again with its progress, which counts as no new attempt.
    resumable: bool = False
    # Reading asks the target. Otherwise it only listens, which adds nothing after a timeout.
    askable: bool = True


class Phase(StrEnum):
    READY = "ready"  # wants to be sent, once every gate lets it
    WITNESSING = "witnessing"  # reading the witness before the first send
    SENDING = "sending"  # journaled as sent: from here on it may have happened
    CHECKING = "checking"  # in doubt, and the target was asked
    ASKING = "asking"  # in doubt, and a person was asked
    RESTING = "resting"  # between two sends
    SETTLED = "settled"


# The phases from which the next move is a send.
UNSENT = (Phase.READY, Phase.WITNESSING, Phase.RESTING)


@dataclass(slots=True)
class Reading:
    """What a driver learnt about an effect's target."""

    # It arrived live, after we really sent or asked. Nothing else is evidence.
    fresh: bool
    # The effect's `until` holds.
    landed: bool = False
    witness: Any = None
    # The reading carries this effect's correlation ID.
    names_us: bool = False
    changed_by_other: bool = False
    # The driver knows for certain that no send of this effect acted, and that none still can.
    proven_absent: bool = False
    # The device said that it is online or offline.
    online: bool | None = None
    # The effect's result, where a reading can recover it.
    result: Any = None
    # For people: the payload or the state that was seen.
    detail: str = ""


@dataclass(slots=True)
class Outcome:
    """How one send went, as far as its driver can tell.

    accepted  It was taken or carried out. For a readable effect that is not yet evidence.
    done      It was carried out, and the driver itself is the proof (a copy, a model's answer).
    not_sent  It certainly never left, so it does not count as a send.
    failed    It was refused, or it failed without acting.
    lost      It may or may not have acted.
    """

    kind: Literal["accepted", "done", "not_sent", "failed", "lost"]
    result: Any = None
    code: str = "failed"
    message: str = ""
    # Sending it again may help, even though the step has no `retry`.
    transient: bool = False
    retry_after_s: float | None = None
    tokens: int | None = None
    # `continue_on_error` and `retry` do not apply: the flow itself is wrong.
    fatal: bool = False


@dataclass(slots=True)
class Progress:
    """A driver's durable note. It comes back as `Effect.progress` after a restart."""

    data: Any
    # Shown as what the run waits for.
    note: str = ""
    # The note is also sent to people.
    alert: bool = False


@dataclass(slots=True)
class Effect:
    """One row of the ledger."""

    number: int
    correlation_id: str
    step: str
    order: Order
    prepared_at: float
    strand: int = 0
    phase: Phase = Phase.READY
    # pending, then confirmed, sent, assumed, superseded, skipped, unconfirmed, failed or cancelled.
    status: str = "pending"
    sends: int = 0
    # Sends that no longer count against `retry`, because a person asked for more.
    forgiven: int = 0
    sent_at: float | None = None
    # The last send can no longer act.
    expired: bool = False
    accepted: bool = False
    # Its place among our writes to each target.
    ranks: dict[str, int] = field(default_factory=dict)
    # Until then, an earlier write of ours to the same target may still act.
    quiet_at: float = 0
    # It showed before `quiet_at`, so it is looked at again then.
    recheck: bool = False
    online: bool | None = None
    witnessed: bool = False
    witness_before: Any = None
    evidence: Reading | None = None
    evidence_at: float | None = None
    progress: Any = None
    result: Any = None
    code: str | None = None
    error: str | None = None
    fatal: bool = False
    # People were told that it has not shown.
    alerted: bool = False
