"""A run's whole record, read in pieces between which other runs take their steps."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from time import monotonic
from typing import Any, TypeVar

from pydantic_core import from_json

from ripresa import __version__
from ripresa.engine import views
from ripresa.engine.run import Run
from ripresa.interfaces.panel import ledger_views, outages, run_list
from ripresa.interfaces.panel.backend import Json
from ripresa.journal import browsing
from ripresa.journal.browsing import Entry
from ripresa.runtime.lease import Lease
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.transaction import Transaction

T = TypeVar("T")

FORMAT = 1
ROWS_AT_ONCE = 16
TURN_S = 0.005


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    turn_ends = monotonic() + TURN_S
    for item in items:
        yield item
        if monotonic() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = monotonic() + TURN_S


def _paged(
    runtime: Runtime, query: Callable[..., list[T]], run_id: str, at: Any, key: Callable[[T], Any]
) -> Iterable[T]:
    def page(world: Transaction) -> list[T]:
        return query(world.journal, run_id, at, ROWS_AT_ONCE)

    while rows := runtime.read(page):
        yield from rows
        at = key(rows[-1])


def history(runtime: Runtime, run_id: str, after: int) -> AsyncIterator[tuple[int, list[Entry]]]:
    return in_turns(_paged(runtime, browsing.history_after, run_id, after, lambda row: row[0]))


async def record(runtime: Runtime, lease: Lease, run_id: str) -> Json:
    """Its history ends at the revision that its head shows, though the run may be moving on."""

    def begin(world: Transaction) -> tuple[Json, ledger_views.Discretion, str | None]:
        run = run_list.load(world, run_id)
        discretion = ledger_views.Discretion.of(world.plan(run.definition))
        return _head(world, run, lease, discretion), discretion, run.damage

    head, discretion, damage = runtime.read(begin)
    lines = []
    steps: dict[str, Json] = defaultdict(lambda: {"attempts": 0, "outputs": [], "errors": []})
    async for revision, entries in history(runtime, run_id, 0):
        if revision > head["revision"]:
            break
        for entry in entries:
            lines.append(line := ledger_views.entry(entry, discretion))
            if entry.step:
                _count(steps[entry.step], line)
    rows = _paged(
        runtime, browsing.effects_before, run_id, browsing.LAST_NUMBER, lambda row: row.number
    )
    ledger = []
    artifacts: dict[str, Json] = {}
    async for effect in in_turns(() if damage else rows):
        ledger.append(ledger_views.effect(effect, discretion))
        artifacts |= {one["sha256"]: one for one in ledger_views.artifacts([effect])}
    asked = _paged(runtime, browsing.questions_before, run_id, browsing.AFTER_ALL, lambda q: q.id)
    questions = [ledger_views.question(one, discretion) async for one in in_turns(asked)][::-1]
    started = (line["detail"]["runs"] for line in lines if line["what"] == "started")
    return head | {
        "steps": [
            # A step that sends nothing is attempted each time that it ends.
            {"step": path, **step, "attempts": step["attempts"] or _endings(step)}
            for path, step in steps.items()
        ],
        "approvals": [question for question in questions if question["kind"] == "approval"],
        "holds": [question for question in questions if question["kind"] == "hold"],
        "ledger": ledger[::-1],
        "artifacts": list(artifacts.values())[::-1],
        "children": [child for runs in started for child in runs],
        "history": lines,
    }


def _endings(step: Json) -> int:
    return len(step["outputs"]) + len(step["errors"])


def _count(step: Json, line: Json) -> None:
    if line["what"] == "sent":
        step["attempts"] += 1
    elif line["what"] == "step":
        step["outputs"].append(line["detail"])
    elif line["what"] in ("error", "failed"):
        step["errors"].append(line["detail"])


def _head(world: Transaction, run: Run, lease: Lease, discretion: ledger_views.Discretion) -> Json:
    row = browsing.run_row(world.journal, run.id)
    assert row is not None
    ended_at = run.updated_at if run.finished else world.now
    return {
        "format": FORMAT,
        "ripresa_version": __version__,
        "exported_at": views.iso(world.now),
        **views.state(world, run),
        "definition": from_json(world.journal.document(run.definition) or "null"),
        # Their fingerprints stay behind: a short secret can be guessed from its hash.
        "depends_on": sorted(run.pins),
        "input": run.cells.get("input", {}),
        "variables": ledger_views.variables(run, discretion),
        "timers": [{"name": name, "due": views.iso(due)} for name, due in run.timers.items()],
        "outages": outages.between(world.journal, run.created_at, ended_at),
        "lease": {
            "owner": lease.owner,
            "epoch": lease.epoch,
            "expires_at": views.iso(lease.expires_at),
            "last_advanced_in_epoch": row.epoch,
        },
        "checkpoint_version": row.checkpoint_version,
        "revision": run.revision,
        "unreadable": run.damage,
    }
