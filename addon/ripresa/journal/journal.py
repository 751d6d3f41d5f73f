"""What the runtime asks of the journal, beside loading and storing runs."""

from collections import Counter
from itertools import chain
from math import inf
from typing import Any

from peewee import SQL, fn
from pydantic_core import from_json

from ripresa.engine.run import FINISHED, Question, Status
from ripresa.engine.world import Target
from ripresa.journal.checkpoints import QUESTION, Write, encode
from ripresa.journal.database import Database, Statement
from ripresa.journal.models import (
    Definitions,
    Flows,
    Keys,
    Ledger,
    Notes,
    Questions,
    Receipts,
    Runs,
    Strands,
    Targets,
    Timers,
)
from ripresa.journal.statements import PARAMETER, delete, select, upsert

# The owner of timers that belong to no run.
HOME = ""
QUIET_AT = "$.quiet_at"

ACTIVE = Runs.status.in_([SQL(f"'{status}'") for status in Status if status not in FINISHED])

_KEY = select((Keys.run_id, Keys.flow, Keys.input_hash), Keys.key)
_QUESTION = select((Questions.data,), Questions.id)
_TARGET = select((Targets.issued, Targets.sent, Targets.holder, Targets.quiet_at), Targets.name)
_NOTE = select((Notes.data,), Notes.name)
_RECEIPT = select((Receipts.digest, Receipts.at, Receipts.data), Receipts.id)
_DOCUMENT = select((Definitions.document,), Definitions.hash)
_PUT_TARGET, _PUT_NOTE, _PUT_RECEIPT = upsert(Targets), upsert(Notes), upsert(Receipts)
_PUT_DEFINITION, _PUT_FLOW, _PUT_TIMER = upsert(Definitions), upsert(Flows), upsert(Timers)
_DROP_NOTE, _DROP_FLOW = delete(Notes.name), delete(Flows.name)
_DROP_TIMER = delete(Timers.run_id, Timers.name)
_NEXT_DUE = Statement(lambda: Timers.select(fn.MIN(Timers.due)))
_DUE = Statement(
    lambda: (
        Timers.select(Timers.run_id, Timers.name, Timers.anchor)
        .where(Timers.due <= PARAMETER)
        .order_by(Timers.due)
        .limit(PARAMETER)
    )
)
_WAITERS = Statement(
    lambda: (
        Strands.select(Strands.run_id, Strands.id)
        .where(Strands.waits_on == PARAMETER)
        .order_by(Strands.since, Strands.run_id, Strands.id)
        .limit(PARAMETER)
    )
)
_ACTIVE_OF = Statement(lambda: Runs.select(Runs.id).where(ACTIVE & (Runs.flow == PARAMETER)))
_FIRST_WITH = Statement(
    lambda: Runs.select(fn.MIN(Runs.id)).where(
        (Runs.status == PARAMETER) & (Runs.flow == PARAMETER)
    )
)
_LAST_OF = select((fn.MAX(Runs.id),), Runs.flow)
_LAST = Statement(lambda: Runs.select(fn.MAX(Runs.id)))
_FLOWS = Statement(lambda: Flows.select(Flows.name, Flows.definition))
_ACTIVE = Statement(lambda: Runs.select(Runs.id).where(ACTIVE))
_WITH_STATUS = select((Runs.id,), Runs.status)
_COUNTS = Statement(
    lambda: (
        Runs.select(Runs.flow, Runs.status, fn.COUNT(SQL("*")))
        .where(ACTIVE)
        .group_by(Runs.status, Runs.flow)
    )
)
_BASES = Statement(
    lambda: Runs.select(Runs.flow, Runs.definition, Runs.pins).where(ACTIVE).distinct()
)
_FINISHED_BETWEEN = Statement(
    lambda: Runs.select(Runs.id).where(
        (Runs.finished_at > PARAMETER) & (Runs.finished_at <= PARAMETER)
    )
)
_NTH_FINISH = Statement(
    lambda: (
        Runs.select(Runs.finished_at)
        .where(Runs.finished_at > PARAMETER)
        .order_by(Runs.finished_at)
        .limit(SQL("1"))
        .offset(PARAMETER)
    )
)
_NEWER = Statement(
    lambda: Runs.select(Runs.id).where(ACTIVE & (Runs.checkpoint_version > PARAMETER))
)
_STALLED = Statement(lambda: Strands.select(Strands.run_id).where(Strands.waits_on.is_null(False)))
_WITH_OPEN_EFFECTS = Statement(lambda: Ledger.select(Ledger.run_id).where(Ledger.open).distinct())
_IS_PENDING = (Questions.kind == PARAMETER) & Questions.pending
_PENDING_COUNT = Statement(lambda: Questions.select(fn.COUNT(SQL("*"))).where(_IS_PENDING))
_PENDING = Statement(
    lambda: (
        Questions.select(Questions.data).where(_IS_PENDING).order_by(Questions.id).limit(PARAMETER)
    )
)


def put_target(name: str, target: Target) -> Write:
    return (_PUT_TARGET, name, target.issued, target.sent, target.holder, target.quiet_at)


def put_note(name: str, value: Any) -> Write:
    return (_DROP_NOTE, name) if value is None else (_PUT_NOTE, name, encode(value))


def put_receipt(receipt_id: str, digest: str, at: float, reply: Any) -> Write:
    return (_PUT_RECEIPT, receipt_id, digest, at, encode(reply))


def put_timer(run_id: str, name: str, due: float | None) -> Write:
    return (_DROP_TIMER, run_id, name) if due is None else (_PUT_TIMER, run_id, name, due, None)


def put_definition(definition_hash: str, document: str) -> Write:
    return (_PUT_DEFINITION, definition_hash, document)


def put_flow(name: str, definition_hash: str | None) -> Write:
    return (_PUT_FLOW, name, definition_hash) if definition_hash else (_DROP_FLOW, name)


def _shifted(column: Any, paths: list[str], seconds: float) -> Any:
    """The column's JSON, with the times at these paths moved."""
    pairs = [(path, fn.json_extract(column, path) + seconds) for path in paths]
    return fn.json_replace(column, *chain.from_iterable(pairs))


class Journal(Database):
    def _column(self, query: Any, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(query, *parameters)]

    def _value(self, query: Any, *parameters: Any) -> Any:
        row = self.row(query, *parameters)
        return row and row[0]

    def key_owner(self, key: str) -> tuple[str, str, str] | None:
        owner: tuple[str, str, str] | None = self.row(_KEY, key)
        return owner

    def question(self, question_id: str) -> Question | None:
        data = self._value(_QUESTION, question_id)
        return QUESTION.validate_json(data) if data else None

    def pending(self, kind: str, limit: int = -1) -> list[Question]:
        """Unanswered approvals or holds, oldest first."""
        return [QUESTION.validate_json(data) for data in self._column(_PENDING, kind, limit)]

    def pending_count(self, kind: str) -> int:
        return int(self._value(_PENDING_COUNT, kind))

    def target(self, name: str) -> Target:
        return Target(*self.row(_TARGET, name) or ())

    def note(self, name: str) -> Any:
        data = self._value(_NOTE, name)
        return from_json(data) if data else None

    def receipt(self, receipt_id: str) -> tuple[str, float, Any] | None:
        row = self.row(_RECEIPT, receipt_id)
        return (row[0], row[1], from_json(row[2])) if row else None

    def document(self, definition_hash: str) -> str | None:
        document: str | None = self._value(_DOCUMENT, definition_hash)
        return document

    def flows(self) -> dict[str, str]:
        return dict(self.rows(_FLOWS))

    def counts(self) -> Counter[tuple[str, Status]]:
        """Unfinished runs by flow and status."""
        rows = self.rows(_COUNTS)
        return Counter({(flow, Status(status)): count for flow, status, count in rows})

    def active(self, flow: str | None = None) -> list[str]:
        if flow is None:
            return sorted(self._column(_ACTIVE))
        return sorted(self._column(_ACTIVE_OF, flow))

    def first_with(self, status: Status, flow: str) -> str | None:
        run_id: str | None = self._value(_FIRST_WITH, status.value, flow)
        return run_id

    def last_run(self, flow: str | None = None) -> str | None:
        run_id: str | None = self._value(_LAST_OF, flow) if flow else self._value(_LAST)
        return run_id

    def bases(self) -> list[tuple[str, str, str]]:
        """Each distinct flow, definition and set of pins among the unfinished runs."""
        return self.rows(_BASES)

    def on_basis(self, flow: str, definition: str, pins: str) -> list[str]:
        same = (Runs.flow == flow) & (Runs.definition == definition) & (Runs.pins == pins)
        return self._column(Runs.select(Runs.id).where(ACTIVE & same))

    def quarantined(self) -> list[str]:
        return self._column(_WITH_STATUS, Status.QUARANTINED.value)

    def finished_between(self, after: float, until: float) -> list[str]:
        return self._column(_FINISHED_BETWEEN, after, until)

    def nth_finish(self, after: float, count: int) -> float:
        """By when that many runs had finished since `after`. Infinite if fewer have."""
        return float(self._value(_NTH_FINISH, after, count - 1) or inf)

    def waiters(self, key: str, limit: int = -1) -> list[tuple[str, int]]:
        """The runs and strands that wait on a key, longest first."""
        return self.rows(_WAITERS, key, limit)

    def newer_than(self, checkpoint_version: int) -> list[str]:
        return self._column(_NEWER, checkpoint_version)

    def stalled(self) -> list[str]:
        """Runs with a strand that waits on anything but a timer or a command."""
        return self._column(_STALLED)

    def with_open_effects(self) -> list[str]:
        return self._column(_WITH_OPEN_EFFECTS)

    # Timers

    def next_due(self) -> float | None:
        due: float | None = self._value(_NEXT_DUE)
        return due

    def due(self, now: float, limit: int) -> list[tuple[str, str, float | None]]:
        return self.rows(_DUE, now, limit)

    def shift_time(self, seconds: float, before: float) -> None:
        """Keeps every deadline as far off as it was at `before`, the clock having jumped."""
        self.write(Timers.update(due=Timers.due + seconds))
        # One that is over must not lie ahead again, after a jump back.
        oldest = before if seconds > 0 else 0
        self.write(
            Targets.update(quiet_at=Targets.quiet_at + seconds).where(Targets.quiet_at > oldest)
        )
        is_ahead = fn.json_valid(Ledger.data) & (fn.json_extract(Ledger.data, QUIET_AT) > oldest)
        moved = Ledger.update(data=_shifted(Ledger.data, [QUIET_AT], seconds))
        self.write(moved.where(Ledger.open & is_ahead))
        if seconds < 0:
            # Or no outage would count as lateness until the clock had caught up with them.
            data = _shifted(Strands.data, ["$.since", "$.wait.since"], seconds)
            moved = Strands.update(since=Strands.since + seconds, data=data)
            self.write(moved.where(fn.json_valid(Strands.data)))

    def anchor_timers(self, *, trusted: bool) -> None:
        """Notes when timers are really due, before the clock is corrected under them."""
        unanchored = Timers.anchor.is_null()
        self.write(Timers.update(anchor=Timers.due if trusted else inf).where(unanchored))

    def anchored(self) -> list[tuple[str, str, float]]:
        """Each with its anchor, which is infinite if no trusted clock has ever timed it."""
        query = Timers.select(Timers.run_id, Timers.name, Timers.anchor)
        return self.rows(query.where(~Timers.anchor.is_null()))

    def return_to_anchors(self) -> None:
        restore = Timers.update(due=fn.MIN(Timers.due, Timers.anchor), anchor=None)
        self.write(restore.where(~Timers.anchor.is_null()))
