"""What a run owes: an "off" for whatever it switched on and meant to switch off later."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ripresa.engine import scope, strands
from ripresa.engine.cursor import Cursor
from ripresa.engine.effect import Order
from ripresa.engine.errors import StepError
from ripresa.engine.plan import Plan, split
from ripresa.engine.run import Deferred, Role, Run
from ripresa.engine.world import World
from ripresa.language.steps.base import Step
from ripresa.language.values import TemplateError


@dataclass(frozen=True, slots=True)
class Switching:
    """How to tell, for one kind of step, what it switches."""

    describe: Callable[[Cursor, Any], Order]
    # From the step alone: may it switch something "on", or "off"? Spares describing the rest.
    may_switch: Callable[[Any, str], bool]
    # For `ripresa check`: what the step names, templates and all.
    names: Callable[[Any], Iterable[str]]


SWITCHING: dict[type[Step], Switching] = {}


def _switches_off(order: Order) -> bool:
    return order.switches == "off" or (order.safe and order.switches is None)


def _candidates(plan: Plan, direction: str) -> dict[str, Switching]:
    key = f"may_switch_{direction}"
    if key not in plan.memo:
        plan.memo[key] = {
            path: how
            for path, step in plan.steps.items()
            if path.startswith("sequence/") and "/undo/" not in path
            if (how := SWITCHING.get(type(step))) and how.may_switch(step, direction)
        }
    found: dict[str, Switching] = plan.memo[key]
    return found


def incur(cursor: Cursor, order: Order) -> None:
    """Call before an "on" is sent. It changes nothing until all that it needs is known."""
    run, plan = cursor.run, cursor.plan
    if order.switches != "on" or not (offs := _candidates(plan, "off")):
        return
    uncovered = set(order.targets) - {name for debt in run.debts for name in debt.targets}
    found = []
    for owner in scope.lineage(run, cursor.strand):
        for path in plan.ahead(owner.frames, again=False):
            step = plan.steps[path]
            if not uncovered or path not in offs or path == cursor.frame.path:
                continue
            try:
                later = offs[path].describe(cursor, step)
            except (TemplateError, StepError):
                # It depends on something that does not exist yet, so it is not about this "on".
                continue
            later.safe = later.safe or bool(getattr(step, "safe", None))
            if _switches_off(later) and (shared := uncovered.intersection(later.targets)):
                uncovered -= shared
                seen = cursor.variables(plan.names(path) - {"run"})
                block, index = split(path)
                found.append(
                    Deferred(
                        plan.hash, block, index, seen, cursor.strand.id, sorted(shared), later.label
                    )
                )
    run.debts += found


def discharge(run: Run, order: Order) -> None:
    """The run's own "off" has gone out, and will be seen through."""
    if run.debts and _switches_off(order):
        for debt in run.debts:
            debt.targets = [name for name in debt.targets if name not in order.targets]
        run.debts = [debt for debt in run.debts if debt.targets]


def pay(world: World, run: Run, *, strand: int | None = None, under: str = "") -> None:
    """Sends what is owed: all of it, or a strand's "offs" that lie under a path it is leaving."""
    for debt in list(run.debts):
        if strand in (None, debt.strand) and f"{debt.block}/{debt.index}/".startswith(under):
            run.debts.remove(debt)
            run.log(world.now, "owed", f"{debt.block}/{debt.index}", {"target": debt.label})
            strands.spawn_deferred(world, run, debt, Role.DEBT)


def owes(world: World, run: Run, asked: frozenset[str] = frozenset()) -> bool:
    """Whether holding the run keeps something running, its own or of a run that awaits it."""
    if run.debts or run.ending or (run.started and world.plan(run.definition).flow.finally_):
        return True
    asked |= {run.id}
    others = (world.run(run_id) for run_id, _, _ in run.awaited_by if run_id not in asked)
    return any(other and not other.finished and owes(world, other, asked) for other in others)
