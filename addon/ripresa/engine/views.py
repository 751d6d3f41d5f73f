"""A run as every interface shows it. No view holds a token or a variable."""

from datetime import UTC, datetime
from heapq import nsmallest
from typing import Any

from ripresa.engine import ledger, strands
from ripresa.engine.budget import USAGE_KEYS
from ripresa.engine.plan import OPENING, Plan
from ripresa.engine.run import Question, Role, Run, Strand, Wait
from ripresa.engine.world import World

MAX_LISTED_WAITS = 100
# Waits that are the engine's own business. Each is explained by another strand, or is momentary.
UNLISTED = ("need", "branches", "failed", "hold")
LAST_DAY = datetime(9999, 12, 31, tzinfo=UTC).timestamp()


def iso(time: float | None) -> str | None:
    if time is None:
        return None
    return datetime.fromtimestamp(min(time, LAST_DAY), UTC).isoformat(timespec="milliseconds")


def number(value: float | None) -> float | None:
    return int(value) if value is not None and value == int(value) else value


def budget(plan: Plan, run: Run) -> dict[str, Any]:
    view = {}
    for key in USAGE_KEYS:
        view[f"max_{key}"] = number(getattr(plan.flow.budget, f"max_{key}"))
        view[key] = number(getattr(run.usage, key))
    return view


def hold(question: Question) -> dict[str, Any]:
    return {
        "hold_id": question.id,
        "cause": question.cause,
        "message": question.message,
        "choices": question.choices,
    }


def _step(strand: Strand) -> str | None:
    frame = strand.frames[-1]
    return None if frame.block == OPENING else frame.path


def _wait(run: Run, strand: Strand, wait: Wait) -> dict[str, Any]:
    return {
        "kind": "device" if wait.kind == "work" else wait.kind,
        **wait.detail,
        "until": iso(run.timers.get(strands.timer("wait", strand))),
        "step": _step(strand),
    }


def state(world: World, run: Run) -> dict[str, Any]:
    plan, current = world.plan(run.definition), world.current(run.flow)
    own = [strand for strand in run.strands.values() if strand.role is not Role.FOLLOW_UP]
    waiting = [(s.wait.token, s.wait, s) for s in own if s.wait and s.wait.kind not in UNLISTED]
    waits = [_wait(run, s, wait) for _, wait, s in nsmallest(MAX_LISTED_WAITS, waiting)]
    held = run.questions.get(run.quarantine or "") or next(
        (question for question in run.questions.values() if question.kind == "hold"), None
    )
    error = run.ending and run.ending.error
    step = waits[0]["step"] if waits else _step(own[-1]) if own else None
    return {
        "run_id": run.id,
        "flow": run.flow,
        "status": run.status.value,
        "step": (held and held.step) or step,
        "waiting_for": waits[0] if waits else None,
        "waits": waits,
        "attention": held and hold(held),
        "result": run.cells.get("result"),
        "error": error
        and {"code": error.code, "message": error.message, "step": error.step}
        | ({"limit": error.limit} if error.limit else {}),
        "unconfirmed": run.unconfirmed
        + [ledger.summary(effect) for effect in run.effects.values() if effect.alerted],
        "outdated": not run.finished and (current is None or current.hash != run.definition),
        "definition_version": plan.flow.version,
        "definition_hash": run.definition,
        "idempotency_key": run.key,
        "parent_run_id": run.parent,
        "budget": budget(plan, run),
        "created_at": iso(run.created_at),
        "updated_at": iso(run.updated_at),
    }
