"""The recovery table: what to do about an effect that may or may not have happened."""

from dataclasses import dataclass
from enum import Enum, auto

from ripresa.engine.effect import Effect, Reading


class Verdict(Enum):
    CONFIRMED = auto()
    SUPERSEDED = auto()
    SEND_AGAIN = auto()
    ON_DOUBT = auto()


class Evidence(Enum):
    NEWER_WRITE = auto()  # a newer write of ours went there, and the reading does not name us
    LANDED = auto()
    CHANGED_BY_OTHER = auto()
    ABSENT = auto()
    NONE = auto()


@dataclass(frozen=True, slots=True)
class Row:
    set: Verdict
    deduplicated: Verdict
    once: Verdict
    # Only a newer write of ours lets go of a safe one.
    safe: Verdict


_OK, _STALE, _AGAIN, _DOUBT = Verdict

TABLE = {
    Evidence.NEWER_WRITE: Row(set=_STALE, deduplicated=_AGAIN, once=_DOUBT, safe=_STALE),
    Evidence.LANDED: Row(set=_OK, deduplicated=_OK, once=_OK, safe=_OK),
    Evidence.CHANGED_BY_OTHER: Row(set=_STALE, deduplicated=_AGAIN, once=_DOUBT, safe=_AGAIN),
    Evidence.ABSENT: Row(set=_AGAIN, deduplicated=_AGAIN, once=_AGAIN, safe=_AGAIN),
    Evidence.NONE: Row(set=_AGAIN, deduplicated=_AGAIN, once=_DOUBT, safe=_AGAIN),
}


def weigh(effect: Effect, reading: Reading | None, newer_write: bool) -> Evidence:
    """The first row that fits."""
    if reading is not None and not reading.fresh:
        reading = None
    if newer_write and not (reading and reading.names_us):
        return Evidence.NEWER_WRITE
    if reading is None:
        return Evidence.NONE
    if reading.landed:
        return Evidence.LANDED
    comparable = reading.witness is not None and effect.witness_before is not None
    if reading.changed_by_other or (comparable and reading.witness != effect.witness_before):
        return Evidence.CHANGED_BY_OTHER
    if reading.proven_absent or (comparable and effect.order.witness_reliable and effect.expired):
        return Evidence.ABSENT
    return Evidence.NONE


def decide(effect: Effect, evidence: Evidence) -> Verdict:
    row, order = TABLE[evidence], effect.order
    if order.effect_class == "set":
        return row.safe if order.safe else row.set
    return row.once if order.effect_class == "once" else row.deduplicated
