"""Limits, checked before anything is spent. Reaching a limit is allowed; passing it is not."""

from ripresa.engine.errors import BudgetError
from ripresa.engine.run import Run
from ripresa.engine.world import World
from ripresa.language.flow import Budget

USAGE_KEYS = (
    "transitions",
    "cost_units",
    "state_bytes",
    "for_each_items",
    "started_workflows",
    "tokens",
)


def check(limits: Budget, key: str, amount: float) -> None:
    limit = getattr(limits, f"max_{key}")
    if limit is not None and amount > limit:
        raise BudgetError(
            f"max_{key}", f"This would bring {key} to {amount:.12g}, past max_{key} ({limit:.12g})."
        )


def check_transition(run: Run, limits: Budget) -> None:
    check(limits, "transitions", run.usage.transitions + run.reserved + 1)


def _add(total: float, amount: float) -> float:
    # Three steps of 0.1 must fit a limit of 0.3.
    return round(total + amount, 9)


def check_spending(world: World, run: Run, limits: Budget, cost: float, tokens: int = 0) -> None:
    if not cost and not tokens:
        return
    check(limits, "cost_units", _add(run.usage.cost_units, cost))
    check(limits, "tokens", run.usage.tokens + tokens)
    today, policy = world.today(), world.policy
    for key, amount, used, limit in (
        ("cost_units", cost, today.cost_units, policy.daily_cost_units),
        ("tokens", tokens, today.tokens, policy.daily_tokens),
    ):
        if amount and limit is not None and _add(used, amount) > limit:
            raise BudgetError(
                f"daily_budget.max_{key}",
                f"The home has used {used:.12g} of today's {limit:.12g} {key}, "
                f"and this needs {amount:.12g}.",
            )


def spend(
    world: World, run: Run, cost: float, tokens: int = 0, charged_at: float | None = None
) -> None:
    """Charges what `check_spending` allowed or, with `charged_at`, corrects an earlier charge."""
    if not cost and not tokens:
        return
    today = world.today()
    if charged_at is None:
        today.since = today.since or world.now
    # What yesterday had set aside is not today's to get back.
    is_todays = charged_at is None or today.since <= charged_at <= world.now or tokens > 0
    for usage in (run.usage, today) if is_todays else (run.usage,):
        usage.cost_units = max(_add(usage.cost_units, cost), 0)
        usage.tokens = max(usage.tokens + tokens, 0)
    run.changes.any = True
