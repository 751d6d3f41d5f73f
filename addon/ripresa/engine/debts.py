"""What a run owes: an "off" for whatever it switched on and meant to switch off later."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from ripresa.engine import scope, strands
from ripresa.engine.cursor import Cursor
from ripresa.engine.effect import Effect, Order, Phase
from ripresa.engine.errors import STOPPED, StepError
from ripresa.engine.plan import Plan, split
from ripresa.engine.run import Deferred, Frame, Role, Run, Strand
from ripresa.engine.world import World
from ripresa.language.steps.base import Step
from ripresa.language.values import TemplateError


@dataclass(frozen=True, slots=True)
class Switching:
    """How to tell, for one kind of step, what it switches."""

    link: str
    describe: Callable[[Cursor, Any], Order]
    # From the step alone: may it switch something "on", or "off"? Spares describing the rest.
    may_switch: Callable[[Any, str], bool]
    # For `ripresa check`: what the step names, templates and all.
    names: Callable[[Any], Iterable[str]]


SWITCHING: dict[type[Step], Switching] = {}
# A step's path, and the variables that it would have of its own.
Later = tuple[str, dict[str, Any]]
# For a kind of step that picks among its blocks as it goes. They count as later steps only while
# it is inside one of them, and only as far as this adds them to the list.
PICKING: dict[type[Step], Callable[[Any, Frame, list[Later]], list[Later]]] = {}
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


def foresee(cursor: Cursor, path: str, own: dict[str, Any]) -> Order | None:
    """What a step that switches would send. None if that depends on what does not exist yet."""
    step, usual = cursor.plan.steps[path], cursor.strand.locals
    cursor.strand.locals = usual | own
    try:
        order = SWITCHING[type(step)].describe(cursor, step)
    except (TemplateError, StepError):
        return None
    finally:
        cursor.strand.locals = usual
    order.safe = order.safe or bool(getattr(step, "safe", None))
    return order


def _later(cursor: Cursor, owners: list[Strand], offs: dict[str, Switching]) -> list[Later]:
    plan, here = cursor.plan, cursor.frame.path
    later: list[Later] = [
        (path, {})
        for owner in owners
        for path in plan.ahead(owner.frames, again=False)
        if path in offs and path != here
        if path.startswith(f"{here}/")
        or not any(type(plan.steps[outer]) in PICKING for outer in plan.ancestors(path))
    ]
    for frame in cursor.strand.frames[:-1]:
        if pick := PICKING.get(type(step := plan.steps[frame.path])):
            later = pick(step, frame, later)
    return [(path, own) for path, own in later if path in offs]


def incur(cursor: Cursor, order: Order) -> None:
    """Call before an "on" is sent. It changes nothing until all that it needs is known."""
    run, plan = cursor.run, cursor.plan
    if order.switches != "on" or cursor.strand.role not in (Role.MAIN, Role.CLEANUP):
        return
    owners = list(scope.lineage(run, cursor.strand))
    offs = _offs(plan, owners[-1].frames[0].block)
    uncovered = set(order.targets) - {name for debt in run.debts for name in debt.targets}
    found = []
    for path, own in _later(cursor, owners, offs) if offs and uncovered else ():
        later = foresee(cursor, path, own) if uncovered else None
        if later and _switches_off(later) and (shared := uncovered.intersection(later.targets)):
            uncovered -= shared
            seen = cursor.variables(plan.names(path) - {"run"}) | own
            block, index = split(path)
            debtor = cursor.strand.id
            found.append(
                Deferred(plan.hash, block, index, seen, debtor, sorted(shared), later.label)
            )
    for debt in run.debts:
        if debt.strand == INHERITED and set(debt.targets) <= set(order.targets):
            debt.strand = cursor.strand.id
    if found and not run.debts:
        _tell_awaited(cursor.world, run, {run.id})
    run.debts += found


def _tell_awaited(world: World, run: Run, told: set[str]) -> None:
    """A run that this one waits for may be held already, and must now start its deadline."""
    for strand in run.strands.values():
        state = strand.frames[-1].state or {}
        if "token" in state:
            for run_id in [state["child"]] if "child" in state else run.cells[state["items"]]:
                if run_id not in told and (other := world.run(run_id)) and not other.finished:
                    told.add(run_id)
                    other.changes.any = True
                    _tell_awaited(world, other, told)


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


def owes_elsewhere(cursor: Cursor, order: Order) -> bool:
    """Whether waiting for the order's connection holds up an "off" that needs another."""
    owed = [cursor.world.plan(d.definition).blocks[d.block][d.index or 0] for d in cursor.run.debts]
    hows = [*(SWITCHING[type(step)] for step in owed), *_offs(cursor.plan, "finally").values()]
    return any(how.link != order.link for how in hows)


def _needs_its_step(run: Run, effect: Effect) -> bool:
    """An "off" that has gone out and not shown, which a held run would not send again."""
    is_open = effect.order.safe and effect.sends > 0 and effect.phase is not Phase.SETTLED
    return is_open and run.strands[effect.strand].role is Role.MAIN
