"""The questions that wait for a person, each with what it takes to answer it."""

import json
from difflib import unified_diff

from ripresa.engine import strands
from ripresa.engine.errors import Refusal
from ripresa.engine.run import Question, Run
from ripresa.engine.views import iso
from ripresa.interfaces.overview import UNFINISHED
from ripresa.interfaces.panel import ledger_views, outline, run_list
from ripresa.interfaces.panel.backend import Json
from ripresa.journal import browsing
from ripresa.language.importing.yaml_writer import to_yaml
from ripresa.runtime.transaction import Transaction

MAX_LISTED = 25
MAX_UNDER_WAY = 8
# Artifacts are looked for among this many of the run's latest effects.
RECENT_EFFECTS = 20


def count(world: Transaction) -> int:
    return world.journal.pending_count("approval") + world.journal.pending_count("hold")


def view(world: Transaction, recovery: Json) -> Json:
    journal = world.journal
    asked = [*journal.pending("hold", MAX_LISTED), *journal.pending("approval", MAX_LISTED)]
    asking = {question.run_id for question in asked}
    active = browsing.newest_runs(journal, MAX_UNDER_WAY + len(asking), statuses=UNFINISHED)
    under_way = [run_id for run_id in active if run_id not in asking][:MAX_UNDER_WAY]
    affected = [run | {"title": run_list.title(world, run["flow"])} for run in recovery["runs"]]
    return {
        "recovery": recovery | {"runs": affected},
        "count": count(world),
        "questions": [card(world, run_list.load(world, one.run_id), one) for one in asked],
        "under_way": [run_list.line(world, run_id) for run_id in under_way],
        "has_runs": journal.last_run() is not None,
        "has_flows": bool(world.flow_names()),
    }


def card(world: Transaction, run: Run, question: Question) -> Json:
    discretion = ledger_views.Discretion.of(world.plan(run.definition))
    shown = ledger_views.question(question, discretion)
    shown["flow_title"] = run_list.title(world, run.flow)
    if run.damage:
        return shown
    recent = browsing.effects_before(world.journal, run.id, browsing.LAST_NUMBER, RECENT_EFFECTS)
    shown["artifacts"] = ledger_views.artifacts(recent)
    if question.kind == "approval":
        shown["allows"] = outline.allowed_by(world, run, question)
    if strand := run.strands.get(question.strand or 0):
        if question.kind == "approval":
            # The timer follows a correction of the clock.
            shown["until"] = iso(run.timers.get(strands.timer("wait", strand), question.until))
        elif effect := run.effects.get(strand.effect or 0):
            shown["effect"] = ledger_views.effect(effect, discretion)
    return shown


def definitions(world: Transaction, hold_id: str) -> tuple[str, str | None]:
    """The document that a held run is pinned to, and its flow's present one."""
    hold = world.question(hold_id)
    if hold is None:
        raise Refusal("unknown_approval", f"No hold '{hold_id}'.")
    pinned = world.plan(run_list.load(world, hold.run_id).definition)
    current = world.current(hold.flow)
    return pinned.definition.document, current.definition.document if current else None


def definition_diff(old: str, new: str | None) -> list[str]:
    return diff(to_yaml(json.loads(old)), to_yaml(json.loads(new)) if new else "")


def diff(old: str, new: str) -> list[str]:
    """Lines that begin with "+", "-" or " ", and "@@" where some are left out."""
    lines = list(unified_diff(old.splitlines(), new.splitlines(), lineterm=""))
    return ["@@" if line.startswith("@@") else line for line in lines[3:]]
