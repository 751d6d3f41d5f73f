"""Storing what changed in a run, and loading a run whole."""

from dataclasses import fields
from typing import Any

from peewee import SQL, fn
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from ripresa.engine import scope
from ripresa.engine.effect import Effect
from ripresa.engine.run import Question, Record, Run, Status, Strand
from ripresa.journal.artifacts import references
from ripresa.journal.database import Database, Statement
from ripresa.journal.models import (
    Cells,
    History,
    Keys,
    Ledger,
    Questions,
    RunArtifacts,
    Runs,
    Strands,
    Timers,
    Variables,
)
from ripresa.journal.statements import PARAMETER, delete, select, update, upsert

# Of the JSON in a run's rows. Adding a field with a default does not change it.
CHECKPOINT_VERSION = 1
# What a strand waits on when only this process knows how to go on with it.
PROCESS = "process"

_RECORD = TypeAdapter(Record)
_STRAND = TypeAdapter(Strand)
EFFECT = TypeAdapter(Effect)
QUESTION = TypeAdapter(Question)
_RECORD_FIELDS = [field.name for field in fields(Record)]

_PUT_RUN, _PUT_KEY, _PUT_HISTORY = upsert(Runs), upsert(Keys), upsert(History)
_PUT_STRAND, _DROP_STRAND = upsert(Strands), delete(Strands.run_id, Strands.id)
_PUT_VARIABLE = upsert(Variables)
_DROP_VARIABLE = delete(Variables.run_id, Variables.scope, Variables.name)
_PUT_CELL, _DROP_CELL = upsert(Cells), delete(Cells.run_id, Cells.name)
_PUT_TIMER, _DROP_TIMER = upsert(Timers), delete(Timers.run_id, Timers.name)
_PUT_EFFECT, _PUT_QUESTION = upsert(Ledger), upsert(Questions)
_PUT_ARTIFACT = upsert(RunArtifacts)
_UPDATE_RUN = update(Runs, Runs.definition)
_PUT_STATUS = Statement(lambda: Runs.update(status=PARAMETER).where(Runs.id == PARAMETER))
_DROP_STRANDS = delete(Strands.run_id)
_CLOSE_EFFECTS = Statement(lambda: Ledger.update(open=SQL("0")).where(Ledger.run_id == PARAMETER))
_REVISION = select((fn.MAX(History.revision),), History.run_id)

_RUN = select(
    (Runs.data, Runs.checkpoint_version, Runs.flow, Runs.definition, Runs.created_at, Runs.status),
    Runs.id,
)
_STRANDS = select((Strands.data,), Strands.run_id)
_VARIABLES = select((Variables.scope, Variables.name, Variables.data), Variables.run_id)
_CELLS = select((Cells.name, Cells.data), Cells.run_id)
_TIMERS = select((Timers.name, Timers.due), Timers.run_id)
_EFFECTS = Statement(
    lambda: Ledger.select(Ledger.data).where((Ledger.run_id == PARAMETER) & Ledger.open)
)
_QUESTIONS = Statement(
    lambda: Questions.select(Questions.data).where(
        (Questions.run_id == PARAMETER) & Questions.pending
    )
)

# One statement and its parameters.
Write = tuple[Any, ...]


def encode(value: Any) -> str:
    return to_json(value, inf_nan_mode="null").decode()


def _dump(adapter: TypeAdapter[Any], value: Any) -> str:
    return adapter.serializer.to_json(value, exclude_defaults=True).decode()


def _waits_on(strand: Strand) -> str | None:
    wait = strand.wait
    if wait is None or wait.kind == "need" or wait.watch:
        return PROCESS
    return wait.on


def writes_for(run: Run, epoch: int) -> list[Write]:
    """Encodes all of a run's changes, so that one that cannot be stored leaves no part behind."""
    changes, run_id, stored = run.changes, run.id, run.stored_status is not None
    run.revision += 1
    data = _dump(_RECORD, run)
    moving = (run.definition, encode(run.pins), run.key, run.updated_at, epoch, CHECKPOINT_VERSION)
    writes: list[Write]
    # A finished run with an effect still pending ages from its last change.
    if run.status is run.stored_status and not run.finished:
        # This leaves the indexes alone, which is a third of what a step would write.
        writes = [(_UPDATE_RUN, *moving, data, run_id)]
    else:
        indexed = (run.flow, run.status.value, run.updated_at if run.finished else None)
        writes = [(_PUT_RUN, run_id, *indexed, run.created_at, *moving, data)]
    if run.damage and run.ending:
        # It was given up, so what could not be read must not trouble its cleanup.
        writes += [(_DROP_STRANDS, run_id), (_CLOSE_EFFECTS, run_id)]
        run.damage = None
    elif run.damage:
        # Another release may yet read it, so it stays as it is.
        writes = [(_PUT_STATUS, run.status.value, run_id)]
    if run.key is not None and changes.key:
        writes.append((_PUT_KEY, run.key, run_id, run.flow, run.input_hash))
    for number in changes.strands:
        if strand := run.strands.get(number):
            since = strand.wait.since if strand.wait else strand.since
            data = _dump(_STRAND, strand)
            writes.append((_PUT_STRAND, run_id, number, _waits_on(strand), since, data))
        elif stored:
            writes.append((_DROP_STRAND, run_id, number))
    for key in changes.variables:
        if key in run.variables:
            writes.append((_PUT_VARIABLE, run_id, *key, encode(run.variables[key])))
        elif stored:
            writes.append((_DROP_VARIABLE, run_id, *key))
    for name in changes.cells:
        if name in run.cells:
            writes.append((_PUT_CELL, run_id, name, encode(run.cells[name])))
        elif stored:
            writes.append((_DROP_CELL, run_id, name))
    for name in changes.timers:
        if name in run.timers:
            writes.append((_PUT_TIMER, run_id, name, run.timers[name], None))
        elif stored:
            writes.append((_DROP_TIMER, run_id, name))
    for number, effect in changes.effects.items():
        writes.append((_PUT_EFFECT, run_id, number, number in run.effects, _dump(EFFECT, effect)))
        writes += [(_PUT_ARTIFACT, run_id, ref["artifact"]) for ref in references(effect.result)]
    for asked in changes.questions.values():
        data = _dump(QUESTION, asked)
        writes.append((_PUT_QUESTION, asked.id, run_id, asked.kind, asked.answer is None, data))
    if changes.history:
        writes.append((_PUT_HISTORY, run_id, run.revision, encode(changes.history)))
    return writes


def load(database: Database, run_id: str) -> Run | None:
    """A run that cannot be read in full comes with what can, and with `damage` set."""
    row = database.row(_RUN, run_id)
    if row is None:
        return None
    data, version, flow, definition, created_at, status = row
    run = Run(run_id, flow, definition, created_at, created_at, Status(status), started=True)
    try:
        record = _RECORD.validate_json(data)
        for name in _RECORD_FIELDS:
            setattr(run, name, getattr(record, name))
        if version > CHECKPOINT_VERSION:
            raise ValueError(f"its checkpoint has version {version}, from a newer Ripresa")
        _load_parts(database, run)
    except ValueError as error:
        run.damage = " ".join(str(error).split())[:300]
        run.strands, run.effects, run.quarantine = {}, {}, None
        run.revision = database.row(_REVISION, run_id)[0] or 0
    run.stored_status = run.status = Status(status)
    run.timers = dict(database.rows(_TIMERS, run_id))
    for (data,) in database.rows(_QUESTIONS, run_id):
        question = QUESTION.validate_json(data)
        run.questions[question.id] = question
        if question.strand is None:
            run.quarantine = question.id
    return run


def _load_parts(database: Database, run: Run) -> None:
    for owner, name, data in database.rows(_VARIABLES, run.id):
        run.variables[owner, name] = value = from_json(data)
        run.sizes[owner, name] = scope.size_of(name, value)
    run.cells = {name: from_json(data) for name, data in database.rows(_CELLS, run.id)}
    for (data,) in database.rows(_STRANDS, run.id):
        strand = _STRAND.validate_json(data)
        run.strands[strand.id] = strand
    for (data,) in database.rows(_EFFECTS, run.id):
        effect = EFFECT.validate_json(data)
        run.effects[effect.number] = effect
