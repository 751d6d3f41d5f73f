"""Lists that are read without loading each run or question in them."""

from typing import NamedTuple

from peewee import SQL, fn
from pydantic_core import from_json

from ripresa.journal.database import Statement
from ripresa.journal.journal import ACTIVE, Journal
from ripresa.journal.models import Questions, Runs
from ripresa.journal.statements import PARAMETER

_OLDEST_ACTIVE = Statement(
    # Sorted by an expression, or SQLite walks every finished run in the order of its key.
    lambda: Runs.select(Runs.id).where(ACTIVE).order_by(Runs.id.concat(SQL("''"))).limit(PARAMETER)
)


class Pending(NamedTuple):
    id: str
    kind: str
    flow: str
    notify: list[str]
    approvers: list[str]


def pending_questions(journal: Journal) -> list[Pending]:
    """Oldest first."""
    facts = fn.json_extract(Questions.data, "$.flow", "$.notify", "$.approvers")
    query = Questions.select(Questions.id, Questions.kind, facts).where(Questions.pending)
    found = []
    for question_id, kind, text in sorted(journal.rows(query)):
        flow, notify, approvers = from_json(text)
        found.append(Pending(question_id, kind, flow, notify or [], approvers or []))
    return found


def oldest_active_runs(journal: Journal, limit: int) -> list[str]:
    return [run_id for (run_id,) in journal.rows(_OLDEST_ACTIVE, limit)]
