"""The order of our writes to each target, across all runs."""

from dataclasses import replace

from ripresa.engine.effect import Effect
from ripresa.engine.intents import Freed
from ripresa.engine.run import Lateness
from ripresa.engine.world import World


def rank(world: World, effect: Effect) -> None:
    """Makes the effect the newest that we have decided on, for each of its targets."""
    for name in effect.order.targets:
        target = world.target(name)
        target.issued += 1
        effect.ranks[name] = target.issued


def overtaken(world: World, effect: Effect) -> bool:
    """Whether a newer write of ours went out."""
    newer = [world.target(name).sent > rank for name, rank in effect.ranks.items()]
    # A `set` still matters while any part of it stands. For the rest, any other write muddies
    # the evidence.
    return bool(newer) and (all(newer) if effect.order.effect_class == "set" else any(newer))


def takes_turns(effect: Effect) -> bool:
    """Two one-shot writes at once would each take one tick of a counter as their own."""
    return effect.order.effect_class == "once" and effect.order.readable


def obstacle(world: World, effect: Effect) -> tuple[str, float | None] | None:
    """The target that the effect must wait for and, if only time will free it, how long."""
    if not takes_turns(effect):
        return None
    if name := held_by_another(world, effect):
        return name, None
    for name in effect.order.targets:
        target = world.target(name)
        has_begun = effect.witnessed or target.sent == effect.ranks.get(name)
        is_its_own = has_begun and target.holder == effect.correlation_id
        if target.quiet_at > world.now and not is_its_own:
            return name, target.quiet_at - world.now
    return None


def held_by_another(world: World, effect: Effect) -> str | None:
    for name in effect.order.targets:
        holder = world.target(name).holder
        if holder and holder != effect.correlation_id and _can_release(world, holder):
            return name
    return None


def _can_release(world: World, correlation_id: str) -> bool:
    """A run whose checkpoint was lost has forgotten the targets that it holds."""
    run = world.peek(correlation_id.partition("-")[0])
    return run is not None and correlation_id in (e.correlation_id for e in run.effects.values())


def claim(world: World, effect: Effect) -> None:
    if takes_turns(effect):
        for name in effect.order.targets:
            world.target(name).holder = effect.correlation_id


def mark_sent(world: World, effect: Effect, lasts_s: float) -> None:
    if effect.order.effect_class != "set":
        rank(world, effect)
    targets = {name: world.target(name) for name in effect.ranks}
    if effect.sends == 1:
        effect.quiet_at = max((target.quiet_at for target in targets.values()), default=0)
    for name, target in targets.items():
        target.sent = max(target.sent, effect.ranks[name])
        target.quiet_at = max(target.quiet_at, world.now + lasts_s)


def mark_confirmed(world: World, effect: Effect) -> None:
    """A write that is confirmed after a single send has nothing left under way."""
    if effect.sends == 1:
        for name, rank in effect.ranks.items():
            target = world.target(name)
            if target.sent == rank:
                target.quiet_at = min(target.quiet_at, effect.quiet_at)


def release(world: World, effect: Effect, late: Lateness) -> None:
    if takes_turns(effect):
        for name in effect.order.targets:
            target = world.target(name)
            if target.holder == effect.correlation_id:
                target.holder = None
                world.emit(Freed(f"target:{name}", replace(late)))
