"""Views of more than one run, shared by MQTT, Home Assistant and the panel."""

from collections.abc import Callable
from typing import Any

from ripresa.engine import views
from ripresa.engine.run import FINISHED, Question, Status
from ripresa.runtime.transaction import Transaction

MAX_LISTED = 20
UNFINISHED = [status for status in Status if status not in FINISHED]


def approval(question: Question) -> dict[str, Any]:
    return {
        "approval_id": question.id,
        "run_id": question.run_id,
        "flow": question.flow,
        "message": question.message,
        "until": views.iso(question.until),
    }


def hold(question: Question) -> dict[str, Any]:
    return {"run_id": question.run_id, "flow": question.flow, **views.hold(question)}


def _listing(
    world: Transaction, kind: str, name: str, view: Callable[[Question], dict[str, Any]]
) -> dict[str, Any]:
    oldest = world.journal.pending(kind, MAX_LISTED)
    return {"count": world.journal.pending_count(kind), name: [view(one) for one in oldest]}


def approvals(world: Transaction) -> dict[str, Any]:
    return _listing(world, "approval", "pending", approval)


def attention(world: Transaction) -> dict[str, Any]:
    return _listing(world, "hold", "held", hold)


def home_budget(world: Transaction) -> dict[str, Any]:
    today, policy = world.today(), world.policy
    return {
        "max_cost_units": policy.daily_cost_units,
        "cost_units": views.number(today.cost_units),
        "max_tokens": policy.daily_tokens,
        "tokens": today.tokens,
    }


def flow(world: Transaction, name: str, next_run_at: float | None) -> dict[str, Any] | None:
    """None for a flow that is gone and has no run left to show."""
    plan, error = world.current(name), world.flow_error(name)
    active = world.count(name, UNFINISHED)
    if plan is None and error is None and not active:
        return None
    last_id = world.journal.last_run(name)
    last = world.peek(last_id) if last_id else None
    state = views.state(world, last) if last else None
    shown = ("run_id", "status", "waiting_for", "attention", "error", "budget", "updated_at")
    return {
        "flow": name,
        "active": active,
        "last_run": state and {key: state[key] for key in shown},
        "next_run_at": views.iso(next_run_at),
        "definition_hash": plan and plan.hash,
        "error": error,
    }
