"""What a run owes: an "off" for whatever it switched on and meant to switch off later."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from ripresa.engine import scope, strands
from ripresa.engine.cursor import Cursor
from ripresa.engine.effect import Effect, Order, Phase
from ripresa.engine.errors import STOPPED, StepError
from ripresa.engine.plan import Plan, split
from ripresa.engine.run import Deferred, Role, Run, Strand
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
# The strand of a debt from a replaced run, or from before a migration.
INHERITED = 0


def _switches_off(order: Order) -> bool:
    return order.switches == "off" or (order.safe and order.switches is None)


def _offs(plan: Plan, root: str) -> dict[str, Switching]:
    """The steps that may switch something off in `sequence`, in `finally` or in one `undo`."""
    key = f"offs:{root}"
    if key not in plan.memo:
        plan.memo[key] = {
            path: how
            for path, step in plan.steps.items()
            if path.startswith(f"{root}/") and "/undo/" not in path.removeprefix(root)
            if (how := SWITCHING.get(type(step))) and how.may_switch(step, "off")
            if not any(_is_disabled(plan.steps[outer]) for outer in (*plan.ancestors(path), path))
        }
    found: dict[str, Switching] = plan.memo[key]
    return found


def _is_disabled(step: Step) -> bool:
    return step.enabled is not None and step.enabled.source is False


def incur(cursor: Cursor, order: Order) -> None:
    """Call before an "on" is sent. It changes nothing until all that it needs is known."""
    run, plan = cursor.run, cursor.plan
    if order.switches != "on" or cursor.strand.role not in (Role.MAIN, Role.CLEANUP):
        return
    owners = list(scope.lineage(run, cursor.strand))
    offs = _offs(plan, owners[-1].frames[0].block)
    uncovered = set(order.targets) - {name for debt in run.debts for name in debt.targets}
    found = []
    for owner in owners if offs and uncovered else ():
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
    for debt in run.debts:
        if debt.strand == INHERITED and set(debt.targets) <= set(order.targets):
            debt.strand = cursor.strand.id
    run.debts += found


def inherited(debts: list[Deferred]) -> list[Deferred]:
    """For steps that did not send the "on", and may never come to its "off"."""
    return [replace(debt, strand=INHERITED) for debt in debts]


def write_off(run: Run, *, on_purpose: bool) -> None:
    """A run that completes has chosen what to leave on, unless it never touched it.

    `on_purpose`: it ended by `stop` or a condition, which only a timed write's "off" outlasts.
    """
    run.debts = [
        debt
        for debt in run.debts
        if debt.strand == INHERITED and (not on_purpose or debt.block.endswith("/write/off"))
    ]


def discharge(run: Run, order: Order) -> None:
    """The run's own "off" has gone out, and will be seen through."""
    if run.debts and _switches_off(order):
        for debt in run.debts:
            debt.targets = [name for name in debt.targets if name not in order.targets]
        run.debts = [debt for debt in run.debts if debt.targets]


def pay(world: World, run: Run, *, strand: Strand | None = None, under: str = "") -> None:
    """Sends what is owed: all of it, or a strand's "offs" that lie under a path it is leaving."""
    for debt in list(run.debts):
        path = f"{debt.block}/{debt.index}"
        if f"{path}/".startswith(under) and (strand is None or _is_owed_by(run, debt, strand)):
            run.debts.remove(debt)
            run.log(world.now, "owed", path, {"target": debt.label})
            strands.spawn_deferred(world, run, debt, Role.DEBT)


def _is_owed_by(run: Run, debt: Deferred, strand: Strand) -> bool:
    """By the strand, or by one of its branches."""
    debtor = run.strands.get(debt.strand)
    return debtor is not None and any(owner is strand for owner in scope.lineage(run, debtor))


def pay_for_branch(world: World, run: Run, strand: Strand) -> None:
    """The run goes on without the strand, so nothing else would send its "offs"."""
    if not (strand.failure and strand.failure.code == STOPPED):
        pay(world, run, strand=strand, under=f"{strand.frames[0].block}/")


def owes(world: World, run: Run, asked: frozenset[str] = frozenset()) -> bool:
    """Whether holding the run keeps something running, its own or of a run that awaits it."""
    if run.debts or run.ending or (run.started and world.plan(run.definition).flow.finally_):
        return True
    if any(_needs_its_step(run, effect) for effect in run.effects.values()):
        return True
    asked |= {run.id}
    others = (world.peek(run_id) for run_id, _, _ in run.awaited_by if run_id not in asked)
    return any(other and not other.finished and owes(world, other, asked) for other in others)


def _needs_its_step(run: Run, effect: Effect) -> bool:
    """An "off" that has gone out and not shown, which a held run would not send again."""
    is_open = effect.order.safe and effect.sends > 0 and effect.phase is not Phase.SETTLED
    return is_open and run.strands[effect.strand].role is Role.MAIN
