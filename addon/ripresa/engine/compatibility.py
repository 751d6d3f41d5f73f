"""Whether today's set-up would still allow what an old run has ahead of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from ripresa.engine import questions, strands
from ripresa.engine.edits import acts, edits_between
from ripresa.engine.effect import Phase
from ripresa.engine.plan import OPENING, Plan, values_in
from ripresa.engine.run import Role, Run
from ripresa.engine.world import World
from ripresa.language.steps.base import Step
from ripresa.language.steps.control import ParallelStep


@dataclass(frozen=True, slots=True)
class Dependency:
    # What `World.fingerprint` is asked for, as "kind:name".
    name: str
    # The hold's cause if it changes.
    cause: str
    # For people: "The Python action 'weigh'".
    label: str


# For each kind of step, what it depends on outside its flow.
DEPENDENCIES: dict[type[Step], Callable[[Any], Iterable[Dependency]]] = {}

# These are about the run's past, so no edit lifts them.
LASTING_CAUSES = ("checkpoint_unreadable", "restored", "crash_loop")


@dataclass(frozen=True, slots=True)
class Objection:
    cause: str
    message: str
    step: str | None = None


def dependencies(plan: Plan) -> dict[str, list[Dependency]]:
    if "dependencies" not in plan.memo:
        found: dict[str, list[Dependency]] = defaultdict(list)
        has_secrets = bool(plan.definition.secret_names)
        for path, step in plan.steps.items():
            if listed := DEPENDENCIES.get(type(step)):
                found[path] += listed(step)
            if has_secrets and acts(step):
                found[path] += [
                    Dependency(f"secret:{name}", "credentials_changed", f"The secret '{name}'")
                    for value in values_in(step)
                    for name in sorted(value.secret_names)
                ]
        plan.memo["dependencies"] = dict(found)
    result: dict[str, list[Dependency]] = plan.memo["dependencies"]
    return result


def pins_for(world: World, plan: Plan) -> dict[str, str]:
    names = {dependency.name for listed in dependencies(plan).values() for dependency in listed}
    return {name: mark for name in sorted(names) if (mark := world.fingerprint(name))}


def stale_pins(world: World, pins: dict[str, str]) -> dict[str, str]:
    marks = {name: world.fingerprint(name) for name in pins}
    return {name: mark for name, mark in marks.items() if mark is not None and mark != pins[name]}


def reachable(plan: Plan, run: Run) -> set[str]:
    """The steps that may yet send something."""
    paths: set[str] = set()
    for strand in run.strands.values():
        if strand.role is not Role.MAIN:
            continue
        frames, top = strand.frames, strand.frames[-1]
        effect = run.effects.get(strand.effect or 0)
        sent = effect is not None and effect.sends > 0 and effect.phase is not Phase.READY
        # The branches of a `parallel` speak for themselves.
        forked = top.state is not None and isinstance(plan.steps.get(top.path), ParallelStep)
        if (sent and not any(plan.steps[top.path].blocks())) or forked:
            past = len(plan.blocks[top.block]) if top.single else top.index + 1
            frames = [*frames[:-1], replace(top, index=past)]
        paths.update(plan.ahead(frames))
    return paths


def objection(world: World, run: Run) -> Objection | None:
    plan, current = world.plan(run.definition), world.current(run.flow)
    edited = (current.hash if current else "") not in (run.definition, run.accepted_definition)
    stale = stale_pins(world, run.pins) if run.pins else {}
    if not edited and not stale:
        return None
    if edited and current is None:
        return Objection("definition_changed", f"The flow '{run.flow}' no longer exists.")
    edits = edits_between(plan, current) if edited and current else {}
    ahead = reachable(plan, run) if edits or stale else set()
    for path, step in plan.steps.items():
        if path not in ahead:
            continue
        name = f"'{step.id or step.alias or path}'"
        if path in edits:
            message = f"The flow was edited, and its {step.kind} step {name} {edits[path]}."
            return Objection("definition_changed", message, path)
        for dependency in dependencies(plan).get(path, ()):
            if dependency.name in stale:
                what = "has changed" if stale[dependency.name] else "is gone"
                message = f"{dependency.label}, which step {name} needs, {what}."
                return Objection(dependency.cause, message, path)
    return None


def review(world: World, run: Run) -> bool:
    """Quarantines the run or lifts its quarantine, as the set-up now stands. True if it is held."""
    held = run.questions.get(run.quarantine or "")
    if run.ending or (held and held.cause in LASTING_CAUSES):
        return held is not None
    found = objection(world, run)
    current = world.current(run.flow)
    against = current.hash if current else None
    if held and found and (held.message, held.detail.get("current")) == (found.message, against):
        return True
    if held:
        questions.close(world, run, held.id, "withdrawn")
        for strand in run.strands.values():
            if strand.wait is None:
                strands.postpone(world, run, strand, held.asked_at)
    if found:
        questions.hold(
            world, run, None, found.cause, found.message, step=found.step, current=against
        )
    return found is not None


def accept(world: World, run: Run, cause: str) -> None:
    """A person lets the run go on despite this one kind of change."""
    if cause == "definition_changed":
        current = world.current(run.flow)
        run.accepted_definition = current.hash if current else ""
    stale = stale_pins(world, run.pins)
    for listed in dependencies(world.plan(run.definition)).values():
        run.pins |= {d.name: stale[d.name] for d in listed if d.cause == cause and d.name in stale}


def has_opened(run: Run) -> bool:
    return not any(strand.frames[0].block == OPENING for strand in run.strands.values())
