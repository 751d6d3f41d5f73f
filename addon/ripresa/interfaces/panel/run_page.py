"""All about one run, in a size that does not grow with its length."""

from collections import OrderedDict
from itertools import islice

from ripresa.engine import views
from ripresa.engine.run import Role, Run
from ripresa.interfaces.panel import audit, inbox, ledger_views, outages, outline, run_list
from ripresa.interfaces.panel.backend import Json
from ripresa.interfaces.panel.path_taken import PathTaken
from ripresa.journal import browsing
from ripresa.journal.browsing import Entry
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.transaction import Transaction

TIMELINE_ENTRIES = 200
MAX_EFFECTS = 100
MAX_CHILDREN = 100
REMEMBERED_RUNS = 16


class RunPages:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # So that watching a long run reads only what is new.
        self._paths: OrderedDict[str, PathTaken] = OrderedDict()

    async def view(self, run_id: str, before: int) -> Json:
        path = self._paths.pop(run_id, None) or PathTaken()
        async for revision, entries in audit.history(self._runtime, run_id, path.revision):
            path.revision = revision
            for entry in entries:
                path.add(entry, self._runtime.store)
        self._paths[run_id] = path
        if len(self._paths) > REMEMBERED_RUNS:
            self._paths.popitem(last=False)
        return self._runtime.read(lambda world: _view(world, run_id, path, before))


def _view(world: Transaction, run_id: str, path: PathTaken, before: int) -> Json:
    run = run_list.load(world, run_id)
    plan = world.plan(run.definition)
    discretion = ledger_views.Discretion.of(plan)
    recent = []
    if not run.damage:
        recent = browsing.effects_before(world.journal, run_id, browsing.LAST_NUMBER, MAX_EFFECTS)
    children = (run_list.line(world, child) for child in islice(path.children, MAX_CHILDREN))
    positions = [s.frames[-1].path for s in run.strands.values() if s.role is not Role.FOLLOW_UP]
    return {
        "run": views.state(world, run),
        "title": plan.flow.alias or run.flow,
        "paused": run.paused,
        "questions": [
            inbox.card(world, run, question)
            for question in islice(run.questions.values(), inbox.MAX_LISTED)
        ],
        "outline": outline.tree(plan),
        "path": {
            "finished": {step: times for step, times in path.finished.items() if times},
            "entered": sorted(path.entered),
            "at": [] if run.finished else sorted(set(positions)),
        },
        **_timeline(world, run, path, before, discretion),
        "effects": [ledger_views.effect(effect, discretion) for effect in reversed(recent)],
        "artifacts": ledger_views.artifacts(recent),
        "input": run.cells.get("input", {}),
        "variables": ledger_views.variables(run, discretion),
        "children": list(filter(None, children)),
        "child_count": len(path.children),
    }


def _timeline(
    world: Transaction, run: Run, path: PathTaken, before: int, discretion: ledger_views.Discretion
) -> Json:
    """The latest entries before a revision, oldest first, with the outages among them."""
    entries: list[Entry] = []
    revision = before
    while rows := browsing.history_before(world.journal, run.id, revision, 1):
        if len(entries) >= TIMELINE_ENTRIES:
            break
        [(revision, older)] = rows
        entries[:0] = older
    # An outage belongs to the page that has the first entry after it.
    since = rows[0][1][-1].at if rows else run.created_at
    is_open_ended = before == browsing.LAST_NUMBER and not run.finished
    until = world.now if is_open_ended else entries[-1].at if entries else since
    lines = [ledger_views.entry(entry, discretion) for entry in entries]
    for line, entry in zip(lines, entries, strict=True):
        if step := path.earlier_step(entry):
            line["earlier_step"] = {"kind": step.kind, "name": step.alias or step.id}
    for outage in outages.between(world.journal, since, until):
        place = sum(line["at"] < outage["at"] for line in lines)
        lines.insert(place, {"at": outage["at"], "what": "outage", "step": None, "detail": outage})
    return {"timeline": lines, "earlier": revision if rows else None}
