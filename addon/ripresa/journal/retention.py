"""What the journal can do without. Idempotency keys and `command_id` receipts stay for good."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from peewee import fn
from pydantic_core import from_json

from ripresa.engine.run import Status
from ripresa.journal.database import Statement
from ripresa.journal.journal import Journal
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

_TEXTS = [select((Runs.data,), Runs.id)] + [
    select((table.data,), table.run_id) for table in (Strands, Variables, Cells)
]
_FINISHED_AT = select((Runs.finished_at,), Runs.id)
_MAKERS = select((RunArtifacts.run_id,), RunArtifacts.sha256)
_OPEN_EFFECT = Statement(
    lambda: Ledger.select(Ledger.number).where((Ledger.run_id == PARAMETER) & Ledger.open)
)
_DROP_RUN = [delete(Runs.id)] + [delete(table.run_id) for table in RUN_PARTS]


def expired(journal: Journal, before: float, keep_runs: int, at_latest: float) -> dict[str, float]:
    """The runs that are too old or too many, each with when it finished. The newest is first."""
    finished = Runs.select(Runs.id, Runs.finished_at).where(Runs.finished_at.is_null(False))
    newest_first = finished.order_by(Runs.finished_at.desc(), Runs.id.desc())
    surplus = journal.row(newest_first.limit(1).offset(keep_runs))
    unwanted = Runs.finished_at < before
    if surplus:
        unwanted |= Runs.finished_at < surplus[1]
        unwanted |= (Runs.finished_at == surplus[1]) & (Runs.id <= surplus[0])
    return dict(journal.rows(newest_first.where(unwanted & (Runs.finished_at < at_latest))))


def may_go_on(journal: Journal) -> tuple[list[str], list[str]]:
    """The runs that are at work, and those that `retry` could set to work again."""
    failed = journal.rows(Runs.select(Runs.id).where(Runs.status == Status.FAILED.value))
    return journal.active() + journal.with_open_effects(), [run_id for (run_id,) in failed]


def named_by(journal: Journal, run_id: str) -> set[str]:
    """The runs that this one may need: its parent, any whose ID it holds, its artifacts' makers.

    An ID can reach `wait_for_flows` by any road, so all that the run holds is searched.
    """
    text = " ".join(data for query in _TEXTS for (data,) in journal.rows(query, run_id))
    makers = (journal.rows(_MAKERS, sha256) for sha256 in set(_SHA256.findall(text)))
    return {*_RUN_ID.findall(text), *(maker for rows in makers for (maker,) in rows)}


def is_at_rest(journal: Journal, run_id: str, finished_at: float) -> bool:
    unchanged = journal.row(_FINISHED_AT, run_id) == (finished_at,)
    return unchanged and not journal.row(_OPEN_EFFECT, run_id)


def drop_run(journal: Journal, run_id: str) -> int:
    """Returns the number of rows that went."""
    return sum(journal.write(statement, run_id) for statement in _DROP_RUN)


def spare_definitions(journal: Journal) -> list[str]:
    """Those that no flow or run is on. One may still be needed: see `drop_definition`."""
    used = Runs.select(Runs.definition) | Flows.select(Flows.definition)
    spare = Definitions.select(Definitions.hash).where(Definitions.hash.not_in(used))
    return [definition for (definition,) in journal.rows(spare)]


def drop_definition(journal: Journal, definition: str) -> None:
    """Unless something names it. Debts and undo steps can be older than their run's definition."""
    deferred = Cells.name.startswith("undo:") | (Cells.name == _FROZEN)
    users = (
        Flows.select(Flows.name).where(Flows.definition == definition),
        Runs.select(Runs.id).where(fn.INSTR(Runs.data, definition)),
        Strands.select(Strands.id).where(fn.INSTR(Strands.data, definition)),
        Cells.select(Cells.name).where(deferred & fn.INSTR(Cells.data, definition)),
    )
    if not any(journal.row(query.limit(1)) for query in users):
        journal.write(Definitions.delete().where(Definitions.hash == definition))


def drop_receipts(journal: Journal, before: float, limit: int) -> bool:
    """Of deliveries that the broker can no longer repeat. Returns whether there were any."""
    old = Receipts.id.startswith("packet:") & (Receipts.at < before)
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
    for (data,) in journal.rows(Cells.select(Cells.data).where(Cells.name == _FROZEN)):
        with suppress(ValueError):
            yield from from_json(data)["effects"]
