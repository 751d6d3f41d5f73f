"""Preparing an effect, and the gates that it passes before every send."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from ripresa.engine import (
    budget,
    compatibility,
    debts,
    evidence,
    ledger,
    questions,
    strands,
    targets,
)
from ripresa.engine.cursor import Cursor
from ripresa.engine.effect import Effect, Order, Phase
from ripresa.engine.errors import Cancellation, StepError
from ripresa.engine.run import Role
from ripresa.language.values import TemplateError

FAILED = ("failed", "unconfirmed")


def correlation_id(cursor: Cursor) -> str:
    """Of the strand's effect or, if it has none, of its next."""
    effect = ledger.effect_of(cursor)
    if effect:
        return effect.correlation_id
    strand = cursor.strand
    return f"{cursor.run.id}-{strand.id}-{strand.effects_made + 1}"


def perform(
    cursor: Cursor, describe: Callable[[], Order], *, refresh: bool = False
) -> ledger.Result | None:
    """Takes the step's effect one move on. Returns None until the step may go on.

    A handler may perform several effects, one after another. It puts each result in its state
    before it renders anything more, and it may catch a StepError if it then calls
    `ledger.abandon`. With `refresh`, the request is rendered anew for each send.
    """
    run, strand = cursor.run, cursor.strand
    if handed_over := cursor.news.get("handed_over"):
        strand.news = None
        return _checked(cursor, ledger.Result(**handed_over), "unconfirmed")
    reserving = not cursor.exempt and not strand.reserved
    if reserving:
        budget.check_transition(run, cursor.limits)
    effect = ledger.effect_of(cursor) or _prepare(cursor, describe)
    if effect is None:
        return None
    if reserving:
        run.reserve(strand, True)
    if refresh and effect.phase is Phase.READY:
        effect.order = replace(effect.order, request=describe().request)
    _move(cursor, effect)
    if effect.phase is not Phase.SETTLED:
        return None
    if effect.status == "cancelled":
        raise Cancellation(effect.code or "cancelled", effect.error or "")
    result = ledger.Result(effect.status, effect.correlation_id, effect.error, effect.result)
    # On a failure the effect stays with the strand, so that a retry keeps its correlation ID.
    _checked(cursor, result, effect.code or effect.status, fatal=effect.fatal)
    if effect.status != "skipped":
        debts.discharge(run, effect.order)
    if not effect.sends and cursor.state is not None:
        cursor.state["unsent"] = True
    ledger.forget(cursor, effect)
    return result


def follow_up(cursor: Cursor) -> bool:
    """As `perform`, for an effect that has outlived its step. True when it is over."""
    effect = ledger.effect_of(cursor)
    if effect is None:
        return True
    _move(cursor, effect)
    if effect.phase is Phase.SETTLED and effect.status in FAILED:
        ledger.alert(cursor, effect)
    return effect.phase is Phase.SETTLED


def _checked(
    cursor: Cursor, result: ledger.Result, code: str, *, fatal: bool = False
) -> ledger.Result:
    cursor.tell_outer("effect", result.report())
    if result.status in FAILED:
        error = StepError(code, result.error or "", fatal=fatal)
        error.result = result.report()
        raise error
    return result


def _move(cursor: Cursor, effect: Effect) -> None:
    if effect.phase not in (Phase.CHECKING, Phase.READY, Phase.SETTLED):
        # Returning would enter the step again and again, for ever.
        raise RuntimeError(f"An effect was woken while {effect.phase}.")
    if effect.phase is Phase.CHECKING:
        evidence.check(cursor, effect)
    if effect.phase is Phase.READY:
        _pass_gates(cursor, effect)


def _prepare(cursor: Cursor, describe: Callable[[], Order]) -> Effect | None:
    world, run, strand = cursor.world, cursor.run, cursor.strand
    step = ledger.policy_of(cursor)
    if not cursor.exempt and compatibility.review(world, run):
        return None
    order = describe()
    order.effect_class = step.effect or order.effect_class
    if order.link:
        cursor.require(order.link)
    if step.safe is not None:
        order.safe = step.safe
    elif order.effect_class == "set" and (strand.role is Role.DEBT or _in_finally(cursor)):
        order.safe = True
    if step.cost_units is not None:
        order.cost_units = step.cost_units
    wanted = _wanted(cursor, order)
    if not wanted:
        order.cost_units = 0
    cursor.check_spending(order.cost_units, order.tokens)
    if run.restored and wanted:
        debts.incur(cursor, order)

    cursor.spend(order.cost_units)
    if cursor.state is None:
        cursor.state = {}
    effect = Effect(
        run.next_number(), correlation_id(cursor), cursor.frame.path, order, world.now, strand.id
    )
    strand.effect = effect.number
    strand.effects_made += 1
    run.effects[effect.number] = effect
    run.record(effect)
    if order.effect_class == "set":
        targets.rank(world, effect)
    if run.restored and wanted:
        evidence.presume_sent(cursor, effect)
    return effect


def _in_finally(cursor: Cursor) -> bool:
    return cursor.frame.block.startswith("finally")


def _wanted(cursor: Cursor, order: Order) -> bool:
    only_if = ledger.policy_of(cursor).only_if
    try:
        return only_if is None or bool(cursor.render(only_if))
    except TemplateError:
        if order.safe:
            return True
        raise


def _pass_gates(cursor: Cursor, effect: Effect) -> None:
    world, run, order = cursor.world, cursor.run, effect.order
    if not cursor.exempt and compatibility.review(world, run):
        return
    if order.effect_class == "set" and targets.overtaken(world, effect):
        ledger.settle(cursor, effect, "superseded")
    elif not _wanted(cursor, order):
        ledger.settle(cursor, effect, "skipped")
    elif order.link and not world.link(order.link):
        effect.witnessed = effect.witnessed and effect.sends > 0
        ledger.await_link(cursor, effect)
    elif _stopped_as_late(cursor, effect):
        step_aside(cursor, effect)
    elif blocked := targets.obstacle(world, effect):
        # The write that it waits for will move the witness.
        step_aside(cursor, effect)
        name, seconds = blocked
        if seconds:
            # It is next, so the writes behind it need not wake.
            targets.claim(world, effect)
        message = "An earlier write to it is not settled yet."
        cursor.park(
            "device", seconds=seconds, on=f"target:{name}", target=order.label, message=message
        )
    elif order.has_witness and not effect.witnessed:
        targets.claim(world, effect)
        ledger.enter_phase(cursor, effect, Phase.WITNESSING)
        cursor.park("device", seconds=order.timeout_s, target=order.label)
        ledger.drive(cursor, "read", effect)
    else:
        _send(cursor, effect)


def step_aside(cursor: Cursor, effect: Effect) -> None:
    """An effect that may wait long lets others at its target, and must then look anew."""
    targets.release(cursor.world, effect, cursor.strand.late)
    if effect.witnessed:
        effect.witnessed = False
        cursor.run.record(effect)


def _stopped_as_late(cursor: Cursor, effect: Effect) -> bool:
    order, strand = effect.order, cursor.strand
    policy = ledger.policy_of(cursor).late
    if strand.role is Role.DEBT:
        policy = "run"
    elif policy is None:
        risky = order.effect_class == "once" if order.risky is None else order.risky
        policy = "ask" if risky and not order.safe and order.switches != "off" else "run"
    if policy == "run":
        return False
    late = strands.is_late(cursor.world, strand, cursor.plan.late_after_s)
    if late is None:
        cursor.park("connection", on="clock", connection="clock")
    elif not late:
        return False
    elif strand.role is Role.FOLLOW_UP:
        ledger.settle(cursor, effect, "unconfirmed")
    elif policy == "ask":
        how = f"{timedelta(seconds=round(strand.late.seconds))} late"
        if strand.late.blind is not None:
            how = "late by an unknown time, as the clock is not synchronised"
        message = f"{order.label} is {how}, after an outage. Run it anyway?"
        cursor.run.record(effect)
        questions.hold(
            cursor.world,
            cursor.run,
            strand,
            "late",
            message,
            target=order.label,
            late_s=strand.late.seconds,
        )
    else:
        status = "skipped" if policy == "skip" else "cancelled"
        ledger.settle(cursor, effect, status, "late", f"{order.label} was too late to run.")
    return True


def _send(cursor: Cursor, effect: Effect) -> None:
    world, order = cursor.world, effect.order
    repeated_read = order.effect_class == "read" and effect.sends > 0
    cost = order.cost_units if repeated_read else 0
    cursor.check_spending(cost, order.tokens)
    debts.incur(cursor, order)
    cursor.spend(cost, order.tokens)
    if order.safe:
        debts.discharge(cursor.run, order)
    ledger.enter_phase(cursor, effect, Phase.SENDING)
    effect.sends += 1
    effect.sent_at = world.now
    effect.expired = effect.accepted = effect.recheck = False
    effect.evidence = None
    lasts_s = ledger.lasts_s(effect)
    targets.claim(world, effect)
    targets.mark_sent(world, effect, lasts_s or 0)
    kind = "device" if order.readable and order.link and not order.follow_up else "work"
    cursor.park(kind, seconds=lasts_s, target=order.label)
    cursor.log("sent", {"correlation_id": effect.correlation_id, "attempt": effect.sends})
    ledger.drive(cursor, "send", effect)
