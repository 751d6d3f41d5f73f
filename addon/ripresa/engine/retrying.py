"""Taking a failed run up again at the step that failed."""

from dataclasses import dataclass, replace
from functools import cache

from pydantic import TypeAdapter

from ripresa.engine import compatibility, starting, strands, targets
from ripresa.engine.effect import Effect
from ripresa.engine.errors import Refusal
from ripresa.engine.run import OCCUPYING, Lateness, Run, Status, Strand
from ripresa.engine.world import World


@dataclass
class Frozen:
    strands: list[Strand]
    effects: list[Effect]


@cache
def _frozen() -> TypeAdapter[Frozen]:
    return TypeAdapter(Frozen)


def retry(world: World, run: Run, late: Lateness) -> None:
    if run.status is not Status.FAILED or run.ending is None or "frozen" not in run.cells:
        raise Refusal("wrong_state", f"Run {run.id} is {run.status}. Only a failed run is retried.")
    if run.ending.undone:
        raise Refusal("wrong_state", f"Run {run.id} was undone. Start a new run instead.")
    if run.ending.error and run.ending.error.limit == "max_state_bytes":
        # The step may have acted before its result turned out too large, and would act again.
        raise Refusal("budget_exceeded", f"Run {run.id} would pass max_state_bytes again.")
    plan = world.plan(run.definition)
    starting.check_room(world, run, 1)
    if plan.flow.mode != "parallel" and world.count(run.flow, OCCUPYING):
        raise Refusal("already_running", f"Another run of '{run.flow}' is under way.")
    frozen = _frozen().validate_python(run.take("frozen"))
    run.ending, run.spins = None, 0
    for effect in frozen.effects:
        run.effects[effect.number] = effect
        run.record(effect)
        if effect.order.effect_class == "set":
            # It is wanted anew, and must not give way to the "off" that the failure paid.
            targets.rank(world, effect)
    for strand in frozen.strands:
        run.strands[strand.id] = strand
        # A branch is woken by its parent, which counts it first.
        strands.park(world, run, strand, "failed", keep_news=True)
        if strand.parent is None:
            strand.late = replace(late)
            strands.resume(world, run, strand)
    run.log(world.now, "retried")
    starting.begin(world, run)
    compatibility.review(world, run)
