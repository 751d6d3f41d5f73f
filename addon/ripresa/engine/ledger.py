"""Moves of an effect that sending, evidence and endings all make."""

from copy import copy
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from ripresa.engine import questions, strands, targets
from ripresa.engine.cursor import Cursor
from ripresa.engine.effect import Effect, Phase
from ripresa.engine.errors import INTERRUPTED
from ripresa.engine.intents import Drive, Notice
from ripresa.engine.run import Frame, Role, Run
from ripresa.language.steps.base import EffectStep, Retry
from ripresa.language.values import Duration, TemplateError

DEFAULT_ATTEMPTS = 3
DEFAULT_BACKOFF_S = 1.0
MAX_BACKOFF_S = 300.0
GIVE_UP_SAFE_S = 86400.0
CLEANUP_PATIENCE_S = 10.0
# Long enough for an ordinary restart of Home Assistant to raise no alarm.
LINK_PATIENCE_S = 120.0
# A broker counts expiry in whole seconds.
EXPIRY_MARGIN_S = 1.0
MAX_LISTED_UNCONFIRMED = 50

UNDER_WAY = (Phase.SENDING, Phase.CHECKING)


@dataclass(slots=True)
class Result:
    """How an effect went, for its step."""

    status: str
    correlation_id: str
    error: str | None
    # What the driver returned.
    value: Any

    def report(self) -> dict[str, Any]:
        return {"status": self.status, "correlation_id": self.correlation_id, "error": self.error}


def effect_of(cursor: Cursor) -> Effect | None:
    number = cursor.strand.effect
    return None if number is None else cursor.run.effects[number]


def policy_of(cursor: Cursor) -> EffectStep:
    """The step whose keys (`retry`, `late`, `on_doubt`...) govern the strand's effect."""
    step = cursor.step
    assert isinstance(step, EffectStep)
    return step


def drive(cursor: Cursor, verb: Literal["send", "read", "release"], effect: Effect) -> None:
    cursor.world.emit(Drive(verb, cursor.run.id, copy(effect)))


def enter_phase(cursor: Cursor, effect: Effect, phase: Phase) -> None:
    effect.phase = phase
    cursor.run.record(effect)
    cursor.run.clear_timer(strands.timer("wait", cursor.strand))
    if cursor.strand.wait:
        questions.close(cursor.world, cursor.run, cursor.strand.wait.question, "withdrawn")


def lasts_s(effect: Effect) -> float | None:
    """How long after a send we stop expecting it to act."""
    timeout_s = effect.order.timeout_s
    if timeout_s is not None and effect.order.effect_class == "once":
        return timeout_s + EXPIRY_MARGIN_S
    return timeout_s


def await_link(cursor: Cursor, effect: Effect) -> None:
    # Cleaning up must get on to its next step, and people must hear of an "off" that is stuck.
    link, seconds = effect.order.link, None
    if effect.order.safe and not effect.alerted:
        seconds = CLEANUP_PATIENCE_S if cursor.exempt else LINK_PATIENCE_S
    cursor.park("connection", seconds=seconds, on=f"link:{link}", connection=link)


def make_ready(cursor: Cursor, effect: Effect) -> None:
    enter_phase(cursor, effect, Phase.READY)
    strands.wake(cursor.world, cursor.run, cursor.strand)


def rest(cursor: Cursor, effect: Effect, seconds: float, message: str = "") -> None:
    enter_phase(cursor, effect, Phase.RESTING)
    detail = {"message": message} if message else {}
    cursor.park("device", seconds=seconds, target=effect.order.label, **detail)


def attempts_left(cursor: Cursor, effect: Effect) -> bool:
    retry = cursor.step.retry
    return effect.sends - effect.forgiven < (retry.attempts if retry else DEFAULT_ATTEMPTS)


def _seconds_or(cursor: Cursor, duration: Duration | None, default_s: float) -> float:
    """These are read while handling a failure, which must not fail in its turn."""
    try:
        return float(cursor.render(duration)) if duration and duration.is_local else default_s
    except TemplateError as error:
        cursor.log("error", {"code": "template_error", "message": str(error)})
        return default_s


def backoff_s(cursor: Cursor, failures: int, retry: Retry | None = None) -> float:
    retry = retry or cursor.step.retry
    first_s = _seconds_or(cursor, retry.backoff if retry else None, DEFAULT_BACKOFF_S)
    if retry and failures >= retry.attempts:
        # Only what is never given up comes here, and it must not hammer its device.
        first_s = max(first_s, DEFAULT_BACKOFF_S)
    doubled_s: float = first_s * 2 ** min(max(failures - 1, 0), 30)
    return min(doubled_s, max(first_s, MAX_BACKOFF_S))


def settle(
    cursor: Cursor, effect: Effect, status: str, code: str | None = None, error: str | None = None
) -> None:
    """Closes the ledger row, and lets the step take in how it went."""
    world, run = cursor.world, cursor.run
    enter_phase(cursor, effect, Phase.SETTLED)
    effect.status, effect.code, effect.error = status, code, error
    if status == "confirmed":
        targets.mark_confirmed(world, effect)
    targets.release(world, effect, cursor.strand.late)
    if status == "unconfirmed":
        list_unconfirmed(run, effect)
    drive(cursor, "release", effect)
    cursor.log("effect", {"correlation_id": effect.correlation_id, "status": status, "code": code})
    strands.wake(world, run, cursor.strand)


def list_unconfirmed(run: Run, effect: Effect) -> None:
    run.unconfirmed = [*run.unconfirmed, summary(effect)][-MAX_LISTED_UNCONFIRMED:]


def reopen(cursor: Cursor, effect: Effect) -> None:
    """Takes up a failed or interrupted effect again, under the same correlation ID."""
    run = cursor.run
    if effect.status not in ("failed", "unconfirmed", "cancelled"):
        return
    cut_off = effect.code == INTERRUPTED and effect.sends > 0
    enter_phase(cursor, effect, Phase.CHECKING if cut_off else Phase.READY)
    effect.status, effect.code, effect.error, effect.fatal = "pending", None, None, False
    effect.forgiven = effect.sends
    effect.witnessed = cut_off
    run.unconfirmed = [
        entry for entry in run.unconfirmed if entry["correlation_id"] != effect.correlation_id
    ]


def forget(cursor: Cursor, effect: Effect) -> None:
    del cursor.run.effects[effect.number]
    cursor.run.record(effect)
    cursor.strand.effect = None


def summary(effect: Effect) -> dict[str, object]:
    return {
        "correlation_id": effect.correlation_id,
        "step": effect.step,
        "target": effect.order.label,
        "pending": effect.phase is not Phase.SETTLED,
    }


def alert(cursor: Cursor, effect: Effect) -> None:
    if not effect.alerted:
        effect.alerted = True
        cursor.run.record(effect)
        message = f"{effect.order.label} has not been confirmed."
        notice = Notice("unconfirmed", cursor.run.id, cursor.run.flow, message)
        notice.detail = summary(effect) | {"safe": effect.order.safe}
        cursor.world.emit(notice)


def detach(cursor: Cursor, effect: Effect) -> Cursor:
    """Hands the effect, with its wait, to a strand of its own, so that the step can move on."""
    world, run, strand = cursor.world, cursor.run, cursor.strand
    step, frame = policy_of(cursor), cursor.frame
    heir = strands.spawn(world, run, Frame(frame.block, frame.index, True, {}), Role.FOLLOW_UP)
    heir.definition = cursor.plan.hash
    heir.locals = cursor.variables(step.only_if.names) if step.only_if else {}
    heir.late = replace(strand.late)
    heir.effect, strand.effect, effect.strand = effect.number, None, heir.id
    heir.wait = strand.wait and replace(strand.wait)
    if (due := run.timers.get(strands.timer("wait", strand))) is not None:
        run.set_timer(strands.timer("wait", heir), due)
    run.clear_timer(strands.timer("wait", strand))
    run.record(effect)
    if not effect.order.safe:
        run.set_timer(strands.timer("give_up", heir), world.now + cursor.plan.late_after_s)
    elif not effect.step.startswith("finally/"):
        limit_s = _seconds_or(cursor, step.give_up_after, GIVE_UP_SAFE_S)
        run.set_timer(strands.timer("give_up", heir), world.now + limit_s)
    return Cursor(world, run, heir)


def hand_over(cursor: Cursor, effect: Effect, status: str, error: str | None = None) -> None:
    """Ends the step with this status, while its effect goes on."""
    if cursor.strand.role is not Role.FOLLOW_UP:
        detach(cursor, effect)
        result = Result(status, effect.correlation_id, error, effect.result)
        strands.wake(cursor.world, cursor.run, cursor.strand, handed_over=asdict(result))


def interrupt(cursor: Cursor) -> None:
    """The step is over before its effect is. A safe one goes on alone; any other is closed."""
    effect = effect_of(cursor)
    if effect is None:
        return
    if effect.phase is not Phase.SETTLED:
        if effect.order.safe and cursor.strand.role is not Role.FOLLOW_UP:
            heir = detach(cursor, effect)
            if heir.strand.wait and heir.strand.wait.kind in ("hold", "need"):
                make_ready(heir, effect)
            return
        settle(cursor, effect, "unconfirmed" if effect.sends else "cancelled", INTERRUPTED)


def abandon(cursor: Cursor) -> None:
    interrupt(cursor)
    if effect := effect_of(cursor):
        forget(cursor, effect)
