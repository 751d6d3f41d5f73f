"""Moving a quarantined run onto its flow's present definition, by the `id` of its steps."""

from ripresa.engine import compatibility, debts, edits, ledger, questions, strands
from ripresa.engine.cursor import Cursor
from ripresa.engine.errors import Refusal
from ripresa.engine.plan import OPENING, Plan, split
from ripresa.engine.run import Frame, Role, Run, Strand
from ripresa.engine.world import World


def _refuse(reason: str) -> Refusal:
    return Refusal("wrong_state", f"The run cannot be migrated: {reason}.")


def migrate(world: World, run: Run) -> None:
    old, new = world.plan(run.definition), world.current(run.flow)
    if new is None:
        raise _refuse("the flow no longer exists")
    ahead_before = compatibility.reachable(old, run)
    main = [strand for strand in run.strands.values() if strand.role is Role.MAIN]
    for strand in main:
        _restart_step_if_changed(Cursor(world, run, strand), new)
        strand.frames = _moved(old, new, strand)
        run.touch(strand)
    for strand in main:
        parent = run.strands.get(strand.parent or 0)
        if parent and new.owners[strand.frames[0].block] != parent.frames[-1].path:
            raise _refuse("its branches no longer belong together")
    _check_nothing_repeats(old, new, ahead_before, compatibility.reachable(new, run))
    run.definition, run.accepted_definition = new.hash, None
    run.debts = debts.inherited(run.debts)
    run.pins = compatibility.pins_for(world, new) | run.pins
    run.log(world.now, "migrated", None, {"from": old.hash, "to": new.hash})


def _counterpart(old: Plan, new: Plan, path: str) -> str:
    """By `id`. A step without one is found only if it is unchanged and has no twin."""
    step = old.steps.get(path)
    if step is None:
        raise _refuse("it is between two steps")
    matches = [
        candidate
        for candidate in new.steps
        if candidate.startswith("sequence/") and _is_heir(new, candidate, old, path)
    ]
    if len(matches) != 1 and step.id:
        raise _refuse(f"the new flow has no step with the id '{step.id}'")
    if len(matches) != 1:
        raise _refuse(f"its {step.kind} step at {path} has no id")
    if new.steps[matches[0]].kind != step.kind:
        raise _refuse(f"step '{step.id}' is now of another kind")
    return matches[0]


def _is_heir(plan: Plan, path: str, other: Plan, other_path: str) -> bool:
    wanted = other.steps[other_path].id
    return plan.steps[path].id == wanted if wanted else edits.is_same(plan, path, other, other_path)


def _moved(old: Plan, new: Plan, strand: Strand) -> list[Frame]:
    frames = strand.frames
    if frames[0].block == OPENING:
        return frames
    path = _counterpart(old, new, frames[-1].path)
    before, after = [*old.ancestors(frames[-1].path), frames[-1].path], [*new.ancestors(path), path]
    if [_shape(old, p) for p in before[:-1]] != [_shape(new, p) for p in after[:-1]]:
        raise _refuse(f"the steps around {path} are nested differently now")
    passed = edits.approvals_before(old, before[-1])
    if edits.stricter(passed, edits.approvals_before(new, path)):
        raise _refuse("it is already past the place of a new or stricter approval")
    return [
        Frame(*split(moved), frame.single, frame.state, frame.retries)
        for frame, moved in zip(frames, after[-len(frames) :], strict=True)
    ]


def _shape(plan: Plan, path: str) -> object:
    """What the state of a container depends on."""
    step = plan.steps[path].model_dump(exclude_defaults=True, by_alias=True)
    return plan.steps[path].kind, sorted(step.get("repeat", ())), len(step.get("parallel", ()))


def _restart_step_if_changed(cursor: Cursor, new: Plan) -> None:
    """An unsent effect or an open approval starts again, as the new flow has it."""
    strand, old = cursor.strand, cursor.plan
    if cursor.frame.block == OPENING or cursor.state is None:
        return
    path = _counterpart(old, new, cursor.frame.path)
    if edits.is_same(old, cursor.frame.path, new, path):
        return
    if _shape(old, cursor.frame.path) != _shape(new, path):
        raise _refuse(f"the step at {path} has other branches now")
    effect = ledger.effect_of(cursor)
    if effect and effect.sends:
        if effect.status == "pending":
            raise _refuse(f"{effect.order.label} was already sent in its old form")
    elif effect or (strand.wait and strand.wait.kind == "approval"):
        if effect:
            effect.order.safe = False
        ledger.abandon(cursor)
        questions.close(cursor.world, cursor.run, strand.question, "withdrawn")
        cursor.reset_step()
        strands.wake(cursor.world, cursor.run, strand)


def _check_nothing_repeats(old: Plan, new: Plan, before: set[str], after: set[str]) -> None:
    behind = [path for path in old.steps if path not in before and path.startswith("sequence/")]
    for path in sorted(after):
        step = new.steps[path]
        done = edits.acts(step) and any(_is_heir(old, past, new, path) for past in behind)
        if done and not any(edits.is_same(old, due, new, path) for due in before):
            raise _refuse(f"step '{step.id or step.kind}' is behind it, and would run again")
