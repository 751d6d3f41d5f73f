"""Where a flow itself says that an outage may change its course.

This is all that the drill takes from the ledger. It can excuse a loss, and never a repeat.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from ripresa.engine import views
from ripresa.engine.sending import FAILED
from ripresa.journal.checkpoints import EFFECT
from ripresa.journal.models import Ledger, Runs
from ripresa.runtime.runtime import Runtime

_MAY_TIME_OUT = ("approval", "trigger", "template", "signal", "flows")
_DEADLINES = ("timeout", "approval_expired", "attention_timeout")


def timed_out(states: Iterable[dict[str, Any]], by: float) -> Iterator[str]:
    for state in states:
        for wait in state["waits"]:
            if wait["kind"] in _MAY_TIME_OUT and wait["until"] and wait["until"] <= views.iso(by):
                yield f"its wait for {wait['kind']} timed out in the outage"


def own_choices(runtime: Runtime) -> Iterator[str]:
    store = runtime.store
    runs = {run_id: store.run(run_id) for (run_id,) in runtime.journal.rows(Runs.select(Runs.id))}
    for run in runs.values():
        if run and run.ending and run.ending.error and run.ending.error.code in _DEADLINES:
            yield f"it ended with {run.ending.error.code}"
    for run_id, data in runtime.journal.rows(Ledger.select(Ledger.run_id, Ledger.data)):
        effect, run = EFFECT.validate_json(data), runs[run_id]
        retry = run and store.plan(run.definition).steps[effect.step].retry
        if effect.code in ("late", "in_doubt"):
            yield f"a step was passed over as {effect.code.replace('_', ' ')}"
        elif effect.status in FAILED and retry and effect.sends >= retry.attempts:
            yield "a step failed because a crash had used up the attempts of its 'retry'"
