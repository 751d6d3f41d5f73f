"""Finding runs, and a line about each."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ripresa.engine import views
from ripresa.engine.errors import Refusal
from ripresa.engine.run import FINISHED, Run, Status
from ripresa.interfaces.panel.backend import Json
from ripresa.journal import browsing
from ripresa.language.errors import suggestion
from ripresa.runtime.transaction import Transaction

MAX_PAGE = 200
Count = Annotated[int, Field(ge=1, le=browsing.LAST_NUMBER)]


def _split(given: Any) -> Any:
    return given.split(",") if isinstance(given, str) else given


class Search(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    # Part of a flow's name or alias, the start of a run's ID, or a whole idempotency key.
    text: str = Field(default="", max_length=512)
    flow: str | None = None
    status: Annotated[frozenset[Status], BeforeValidator(_split)] = frozenset()
    before: str = browsing.AFTER_ALL
    limit: int = Field(default=50, ge=1, le=MAX_PAGE)


def load(world: Transaction, run_id: str) -> Run:
    if run := world.peek(run_id):
        return run
    raise Refusal("unknown_run", f"No run '{run_id}'.")


def title(world: Transaction, flow: str) -> str:
    plan = world.current(flow)
    return (plan and plan.flow.alias) or flow


def line(world: Transaction, run_id: str) -> Json | None:
    """A finished run is not loaded, since it may hold a megabyte of variables."""
    row = browsing.run_row(world.journal, run_id)
    if row is None:
        return None
    state = {} if row.status in FINISHED else views.state(world, load(world, run_id))
    return {
        "run_id": row.id,
        "flow": row.flow,
        "title": title(world, row.flow),
        "status": row.status,
        "idempotency_key": row.key,
        "waiting_for": state.get("waiting_for"),
        "attention": state.get("attention"),
        "error": row.error,
        "created_at": views.iso(row.created_at),
        "updated_at": views.iso(row.updated_at),
    }


def search(world: Transaction, asked: Search) -> Json:
    ids = _matching(world, asked)
    shown = ids[: asked.limit]
    return {
        "runs": [line(world, run_id) for run_id in shown],
        "next": shown[-1] if len(ids) > len(shown) else None,
    }


def _matching(world: Transaction, asked: Search) -> list[str]:
    """One more than a page, if there are as many."""

    def newest(flows: list[str] | None, after: str = "", before: str = asked.before) -> list[str]:
        statuses = [status.value for status in asked.status]
        return browsing.newest_runs(
            world.journal,
            asked.limit + 1,
            flows=flows,
            statuses=statuses,
            after=after,
            before=min(before, asked.before),
        )

    flows = [asked.flow] if asked.flow else None
    if not asked.text:
        return newest(flows)
    words = asked.text.casefold()
    named = [
        flow
        for flow in flows or browsing.flows_with_runs(world.journal)
        if words in flow.casefold() or words in title(world, flow).casefold()
    ]
    found = set(newest(named))
    owner = world.journal.key_owner(asked.text)
    for start in (asked.text.upper(), *(owner[:1] if owner else ())):
        just_below = start[:-1] + chr(max(ord(start[-1]) - 1, 0)) + browsing.AFTER_ALL
        if start.isascii():
            found.update(newest(flows, just_below, start + browsing.AFTER_ALL))
    return sorted(found, reverse=True)[: asked.limit + 1]


def find(world: Transaction, reference: str) -> Json:
    """What a person's word for a run means: its ID, a question's, its flow (the newest), or a key.

    Keys come last, because whoever starts a run can choose one that reads like any of the others.
    """
    journal = world.journal
    if browsing.run_row(journal, reference.upper()):
        return {"by": "run_id", "run_id": reference.upper()}
    if question := world.question(reference.upper()):
        return {"by": "question_id", "run_id": question.run_id}
    if reference and (last := journal.last_run(reference)):
        return {"by": "flow", "run_id": last}
    if world.current(reference):
        raise Refusal("unknown_run", f"'{reference}' has no run.")
    if owner := journal.key_owner(reference):
        return {"by": "idempotency_key", "run_id": owner[0]}
    hint = suggestion(reference, world.flow_names())
    raise Refusal("unknown_run", f"No run, flow or idempotency key '{reference}'.{hint}")
