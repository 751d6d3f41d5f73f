"""What the journal can do without. Idempotency keys and `command_id` receipts stay for good."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from peewee import SQL, Tuple, fn
from pydantic_core import from_json

from ripresa.engine.run import Status
from ripresa.journal.database import Statement
from ripresa.journal.journal import ACTIVE, Journal
from ripresa.journal.models import (
    RUN_PARTS,
    Cells,
    Definitions,
    Flows,
    Ledger,
    Receipts,
    RunArtifacts,
    Runs,
    Strands,
    Targets,
    Variables,
)
from ripresa.journal.statements import PARAMETER, delete, select

# The cell in which a failed run keeps its position, for `retry`.
_FROZEN = "frozen"
_RUN_ID = re.compile(r"\b[0-9A-HJKMNP-TV-Z]{26}\b")
_SHA256 = re.compile(r"\b[0-9a-f]{64}\b")

# Where a run is among the finished: when it ended, and its row. The index has them in this order.
Place = tuple[float, int]
_ROWID = SQL("rowid")
_PLACE = Tuple(Runs.finished_at, _ROWID)
_IS_FAILED = Runs.status == Status.FAILED.value

_TEXTS = [select((Runs.data,), Runs.id)] + [
    select((table.data,), table.run_id) for table in (Strands, Variables, Cells)
]
_MAKERS = select((RunArtifacts.run_id,), RunArtifacts.sha256)
_OPEN_EFFECT = Statement(
    lambda: Ledger.select(Ledger.number).where((Ledger.run_id == PARAMETER) & Ledger.open)
)
_DROP_RUN = [delete(Runs.id)] + [delete(table.run_id) for table in RUN_PARTS]


def expiry(journal: Journal, before: float, keep_runs: int, at_latest: float) -> Place:
    """The runs before this place are too old or too many."""
    surplus = journal.row(_finished(Runs.finished_at, _ROWID).limit(1).offset(keep_runs))
    place = max((before, 0), (surplus[0], surplus[1] + 1)) if surplus else (before, 0)
    return min(place, (at_latest, 0))


def finished_before(journal: Journal, place: Place, limit: int) -> list[tuple[str, Place]]:
    """The newest is first."""
    query = _finished(Runs.id, Runs.finished_at, _ROWID).where(Tuple(*place) > _PLACE)
    return [(run_id, (at, rowid)) for run_id, at, rowid in journal.rows(query.limit(limit))]


def _finished(*columns: Any) -> Any:
    query = Runs.select(*columns).where(Runs.finished_at.is_null(False))
    return query.order_by(Runs.finished_at.desc(), _ROWID.desc())


def may_go_on(journal: Journal, expiry: Place) -> list[str]:
    """The runs that are at work, and those that stay and that `retry` could set to work again."""
    failed = journal.rows(Runs.select(Runs.id).where(_IS_FAILED & (Tuple(*expiry) <= _PLACE)))
    return journal.active() + journal.with_open_effects() + [run_id for (run_id,) in failed]


def named_by(journal: Journal, run_id: str) -> set[str]:
    """The runs that this one may need: its parent, any whose ID it holds, its artifacts' makers.

    An ID can reach `wait_for_flows` by any road, so all that the run holds is searched.
    """
    text = " ".join(data for query in _TEXTS for (data,) in journal.rows(query, run_id))
    makers = (journal.rows(_MAKERS, sha256) for sha256 in set(_SHA256.findall(text)))
    return {*_RUN_ID.findall(text), *(maker for rows in makers for (maker,) in rows)}


def is_at_rest(journal: Journal, run_id: str) -> bool:
    return not journal.row(_OPEN_EFFECT, run_id)


def drop_run(journal: Journal, run_id: str) -> int:
    """Returns the number of rows that went."""
    return sum(journal.write(statement, run_id) for statement in _DROP_RUN)


def former_definitions(journal: Journal) -> set[str]:
    """Those that no flow is on."""
    former = Definitions.hash.not_in(Flows.select(Flows.definition))
    return {row[0] for row in journal.rows(Definitions.select(Definitions.hash).where(former))}


def definitions_of_runs(journal: Journal, after_row: int, limit: int) -> dict[int, str]:
    """By row, in rising order. A run that is stored anew moves to a later row."""
    query = Runs.select(_ROWID, Runs.definition).where(after_row < _ROWID)
    return dict(journal.rows(query.order_by(_ROWID).limit(limit)))


def drop_definition(journal: Journal, definition: str) -> None:
    """One that no finished run is on, unless something else names it.

    Debts and undo steps can be older than their run's definition.
    """
    deferred = Cells.name.startswith("undo:") | (Cells.name == _FROZEN)
    users = (
        Flows.select(Flows.name).where(Flows.definition == definition),
        Runs.select(Runs.id).where(Runs.id.in_(_may_act()) & fn.INSTR(Runs.data, definition)),
        Strands.select(Strands.id).where(fn.INSTR(Strands.data, definition)),
        Cells.select(Cells.name).where(
            Cells.run_id.in_(_may_act()) & deferred & fn.INSTR(Cells.data, definition)
        ),
    )
    if not any(journal.row(query.limit(1)) for query in users):
        journal.write(Definitions.delete().where(Definitions.hash == definition))


def _may_act() -> Any:
    with_open_effects = Ledger.select(Ledger.run_id).where(Ledger.open)
    return Runs.select(Runs.id).where(ACTIVE | _IS_FAILED) | with_open_effects


def drop_receipts(journal: Journal, before: float, limit: int) -> bool:
    """Of deliveries that the broker can no longer repeat. Returns whether there were any."""
    # A range, since LIKE would read every `command_id` that there ever was.
    old = Receipts.id.between("packet:", "packet;") & (Receipts.at < before)
    ids = [row[0] for row in journal.rows(Receipts.select(Receipts.id).where(old).limit(limit))]
    return bool(ids and journal.write(Receipts.delete().where(Receipts.id.in_(ids))))


def drop_targets(journal: Journal, before: float, limit: int) -> bool:
    """Those that no effect has a rank on any more. Returns whether there were any."""
    idle = Targets.select(Targets.name).where(
        Targets.holder.is_null() & (Targets.quiet_at < before)
    )
    names = {name for (name,) in journal.rows(idle)}
    for effect in _unsettled_effects(journal) if names else ():
        names -= effect.get("ranks", {}).keys()
    some = sorted(names)[:limit]
    return bool(some and journal.write(Targets.delete().where(Targets.name.in_(some))))


def artifacts_in_use(journal: Journal) -> tuple[set[str], set[str]]:
    """The artifacts that runs have made, and the correlation IDs whose drafts are still wanted."""
    made = {row[0] for row in journal.rows(RunArtifacts.select(RunArtifacts.sha256))}
    return made, {effect["correlation_id"] for effect in _unsettled_effects(journal)}


def _unsettled_effects(journal: Journal) -> Iterator[dict[str, Any]]:
    # A checkpoint that cannot be read quarantines its run, and must not stop the pruning.
    for (data,) in journal.rows(Ledger.select(Ledger.data).where(Ledger.open)):
        with suppress(ValueError):
            yield from_json(data)
    frozen = Cells.run_id.in_(_may_act()) & (Cells.name == _FROZEN)
    for (data,) in journal.rows(Cells.select(Cells.data).where(frozen)):
        with suppress(ValueError):
            yield from from_json(data)["effects"]
