"""What the panel and the command line look up. No query walks the finished runs."""

from collections.abc import Collection, Iterator
from heapq import nlargest
from typing import Any, NamedTuple

from peewee import SQL, fn
from pydantic_core import from_json

from ripresa.engine.effect import Effect
from ripresa.engine.run import Question
from ripresa.journal.checkpoints import EFFECT, QUESTION
from ripresa.journal.database import Statement
from ripresa.journal.journal import Journal
from ripresa.journal.models import History, Ledger, Questions, Runs
from ripresa.journal.statements import PARAMETER, select

# Sorts after every run ID.
AFTER_ALL = "~"
LAST_NUMBER = 2**62


def _newest(*by: Any) -> Statement:
    between = (Runs.id > PARAMETER) & (Runs.id < PARAMETER)
    matching = [column == PARAMETER for column in by]
    return Statement(
        lambda: (
            Runs.select(Runs.id).where(*matching, between).order_by(Runs.id.desc()).limit(PARAMETER)
        )
    )


def _page(number: Any, *, backwards: bool) -> Statement:
    table = number.model
    beyond = number < PARAMETER if backwards else number > PARAMETER
    return Statement(
        lambda: (
            table.select(number, table.data)
            .where(table.run_id == PARAMETER, beyond)
            .order_by(number.desc() if backwards else number)
            .limit(PARAMETER)
        )
    )


_NEWEST, _NEWEST_OF, _NEWEST_WITH = _newest(), _newest(Runs.flow), _newest(Runs.status, Runs.flow)
_NEXT_FLOW = Statement(lambda: Runs.select(fn.MIN(Runs.flow)).where(Runs.flow > PARAMETER))
_NEXT_FLOW_WITH = Statement(
    lambda: Runs.select(fn.MIN(Runs.flow)).where(Runs.status == PARAMETER, Runs.flow > PARAMETER)
)
_ERROR = fn.json_extract(Runs.data, SQL("'$.ending.error.message'"))
_ROW = select(
    (
        *(Runs.id, Runs.flow, Runs.status, Runs.key, Runs.created_at, Runs.updated_at),
        *(Runs.epoch, Runs.checkpoint_version, fn.IIF(fn.json_valid(Runs.data), _ERROR, SQL("''"))),
    ),
    Runs.id,
)
_HISTORY_AFTER = _page(History.revision, backwards=False)
_HISTORY_BEFORE = _page(History.revision, backwards=True)
_EFFECTS_BEFORE = _page(Ledger.number, backwards=True)
_QUESTIONS_BEFORE = _page(Questions.id, backwards=True)


class RunRow(NamedTuple):
    id: str
    flow: str
    status: str
    key: str | None
    created_at: float
    updated_at: float
    epoch: int
    checkpoint_version: int
    error: str | None


class Entry(NamedTuple):
    """One line of a run's history."""

    at: float
    what: str
    step: str | None
    detail: Any


def run_row(journal: Journal, run_id: str) -> RunRow | None:
    row = journal.row(_ROW, run_id)
    return RunRow(*row) if row else None


def flows_with_runs(journal: Journal, status: str | None = None) -> Iterator[str]:
    """One seek for each flow, where DISTINCT would read every run."""
    query = (_NEXT_FLOW_WITH, status) if status else (_NEXT_FLOW,)
    flow = ""
    while flow := journal.row(*query, flow)[0]:
        yield flow


def newest_runs(
    journal: Journal,
    limit: int,
    *,
    flows: Collection[str] | None = None,
    statuses: Collection[str] = (),
    after: str = "",
    before: str = AFTER_ALL,
) -> list[str]:
    """IDs between `after` and `before`, newest first. No `flows` or `statuses` means any."""
    groups: list[tuple[str, ...]]
    if statuses:
        query, groups = (
            _NEWEST_WITH,
            [
                (status, flow)
                for status in statuses
                for flow in (flows_with_runs(journal, status) if flows is None else flows)
            ],
        )
    elif flows is None:
        query, groups = _NEWEST, [()]
    else:
        query, groups = _NEWEST_OF, [(flow,) for flow in flows]
    best: list[str] = []
    for group in groups:
        floor = best[-1] if len(best) == limit else after
        if rows := journal.rows(query, *group, floor, before, limit):
            best = nlargest(limit, [*best, *(run_id for (run_id,) in rows)])
    return best


def _entries(rows: list[Any]) -> list[tuple[int, list[Entry]]]:
    return [(revision, [Entry(*each) for each in from_json(data)]) for revision, data in rows]


def history_after(
    journal: Journal, run_id: str, revision: int, limit: int
) -> list[tuple[int, list[Entry]]]:
    """Revisions with their entries, oldest first."""
    return _entries(journal.rows(_HISTORY_AFTER, run_id, revision, limit))


def history_before(
    journal: Journal, run_id: str, revision: int, limit: int
) -> list[tuple[int, list[Entry]]]:
    """Newest first."""
    return _entries(journal.rows(_HISTORY_BEFORE, run_id, revision, limit))


def effects_before(journal: Journal, run_id: str, number: int, limit: int) -> list[Effect]:
    """Newest first, settled or not."""
    rows = journal.rows(_EFFECTS_BEFORE, run_id, number, limit)
    return [EFFECT.validate_json(data) for _, data in rows]


def questions_before(journal: Journal, run_id: str, before: str, limit: int) -> list[Question]:
    """Newest first, answered or not."""
    rows = journal.rows(_QUESTIONS_BEFORE, run_id, before, limit)
    return [QUESTION.validate_json(data) for _, data in rows]
