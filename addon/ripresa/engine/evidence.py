"""What becomes of an effect when its driver, its timer or a person has news of it."""

from dataclasses import asdict

from ripresa.engine import debts, ledger, questions, recovery, strands, targets
from ripresa.engine.cursor import Cursor
from ripresa.engine.effect import UNSENT, Effect, Outcome, Phase, Progress, Reading
from ripresa.engine.intents import Notice
from ripresa.engine.recovery import Evidence, Verdict
from ripresa.engine.run import Role

NOT_SENT_REST_S = 1.0


def on_outcome(cursor: Cursor, effect: Effect, outcome: Outcome) -> None:
    if effect.phase not in (*ledger.UNDER_WAY, Phase.ASKING):
        return
    order = effect.order
    used = 0 if outcome.kind == "not_sent" else outcome.tokens
    if used is not None:
        cursor.spend(0, used - order.tokens, effect.sent_at)
    if outcome.kind == "lost":
        effect.error = outcome.message or None
        if effect.phase is Phase.SENDING:
            doubt(cursor, effect)
    elif outcome.kind in ("not_sent", "failed"):
        targets.mark_confirmed(cursor.world, effect)
        _did_not_act(cursor, effect, outcome)
    else:
        effect.result, effect.accepted = outcome.result, True
        if outcome.kind == "done" or not order.readable:
            ledger.settle(cursor, effect, "confirmed" if outcome.kind == "done" else "sent")
        elif order.follow_up:
            ledger.hand_over(cursor, effect, "sent")


def _did_not_act(cursor: Cursor, effect: Effect, outcome: Outcome) -> None:
    order = effect.order
    if outcome.kind == "not_sent":
        effect.sends -= 1
        if order.effect_class == "read" and effect.sends:
            cursor.spend(-order.cost_units, 0, effect.sent_at)
        effect.witnessed = effect.witnessed and effect.sends > 0
        if order.link and not cursor.world.link(order.link):
            ledger.make_ready(cursor, effect)
        else:
            ledger.rest(cursor, effect, outcome.retry_after_s or NOT_SENT_REST_S, outcome.message)
    elif outcome.code == "file_changed" and cursor.strand.role is not Role.FOLLOW_UP:
        ledger.enter_phase(cursor, effect, Phase.READY)
        questions.hold(cursor.world, cursor.run, cursor.strand, outcome.code, outcome.message)
    elif outcome.fatal:
        effect.fatal = True
        ledger.settle(cursor, effect, "failed", outcome.code, outcome.message)
    elif order.safe or cursor.strand.role is Role.FOLLOW_UP:
        effect.error = outcome.message
        _send_again(cursor, effect, wait=True)
    elif (cursor.step.retry or outcome.transient) and ledger.attempts_left(cursor, effect):
        backoff_s = ledger.backoff_s(cursor, effect.sends - effect.forgiven)
        ledger.rest(cursor, effect, max(backoff_s, outcome.retry_after_s or 0), outcome.message)
    else:
        ledger.settle(cursor, effect, "failed", outcome.code, outcome.message)


def on_progress(cursor: Cursor, effect: Effect, progress: Progress) -> None:
    run, wait = cursor.run, cursor.strand.wait
    effect.progress = progress.data
    run.record(effect)
    if wait and progress.note:
        wait.detail["message"] = progress.note
        run.touch(cursor.strand)
    if progress.alert:
        cursor.world.emit(Notice("alert", run.id, run.flow, progress.note))


def on_reading(cursor: Cursor, effect: Effect, reading: Reading) -> None:
    """A reading that decides nothing marks nothing as changed, and so commits nothing."""
    phase = effect.phase
    came_back = reading.online is True and effect.online is False
    if reading.online is not None:
        effect.online = reading.online
    if phase is Phase.WITNESSING:
        if reading.fresh or (reading.online is None and not effect.order.askable):
            _witness(cursor, effect, reading)
        return
    if phase is Phase.SETTLED or not effect.sends:
        return
    if reading.fresh:
        effect.evidence, effect.evidence_at = reading, cursor.world.now
    if came_back and effect.order.safe and phase in ledger.UNDER_WAY:
        # It was away when we sent, and an "off" should not sit out the rest of a backoff.
        ledger.make_ready(cursor, effect)
    elif phase is Phase.SENDING:
        _while_sending(cursor, effect, reading)
    elif phase in (Phase.CHECKING, Phase.ASKING):
        if reading.fresh or effect.order.timeout_s is None:
            judge(cursor, effect, reading)
        elif came_back:
            ledger.drive(cursor, "read", effect)
    elif phase is Phase.RESTING and came_back:
        ledger.make_ready(cursor, effect)
    elif not effect.recheck and not (effect.order.safe and phase is Phase.READY):
        # Between sends, or held as late: the last send may show after all.
        found = _weigh(cursor, effect, reading)
        if recovery.decide(effect, found) in (Verdict.CONFIRMED, Verdict.SUPERSEDED):
            judge(cursor, effect, reading)


def _witness(cursor: Cursor, effect: Effect, reading: Reading | None) -> None:
    if effect.sends and _weigh(cursor, effect, reading) is Evidence.LANDED:
        judge(cursor, effect, reading)
        return
    effect.witnessed = True
    effect.witness_before = reading.witness if reading else None
    ledger.make_ready(cursor, effect)


def _while_sending(cursor: Cursor, effect: Effect, reading: Reading) -> None:
    is_set = effect.order.effect_class == "set"
    if not reading.fresh:
        if is_set and reading.landed and reading.online:
            _confirm(cursor, effect, reading, "assumed")
    elif reading.landed and (is_set or _weigh(cursor, effect, reading) is Evidence.LANDED):
        _confirm(cursor, effect, reading, "confirmed")
    elif is_set and (
        targets.overtaken(cursor.world, effect)
        or (reading.changed_by_other and not effect.order.safe)
    ):
        ledger.settle(cursor, effect, "superseded")


def _confirm(cursor: Cursor, effect: Effect, reading: Reading | None, status: str) -> None:
    if reading and reading.result is not None:
        effect.result = reading.result
    if effect.order.safe and effect.quiet_at > cursor.world.now:
        # An earlier "on" of ours may still arrive, and undo what we have just seen.
        effect.recheck = True
        ledger.rest(cursor, effect, effect.quiet_at - cursor.world.now)
    else:
        ledger.settle(cursor, effect, status)


def on_timer(cursor: Cursor, effect: Effect) -> None:
    phase, wait = effect.phase, cursor.strand.wait
    if wait and wait.kind == "connection" and phase is not Phase.SETTLED:
        effect.expired = True
        cursor.run.record(effect)
        if effect.order.safe and (cursor.exempt or debts.owes_elsewhere(cursor, effect.order)):
            _keep_pending(cursor, effect)
        elif effect.order.safe:
            ledger.alert(cursor, effect)
    elif phase is Phase.WITNESSING:
        _witness(cursor, effect, None)
    elif phase is Phase.RESTING and effect.recheck:
        effect.recheck, effect.quiet_at, effect.expired = False, 0, True
        effect.forgiven += 1
        doubt(cursor, effect)
    elif phase in (Phase.READY, Phase.RESTING):
        ledger.make_ready(cursor, effect)
    elif phase in ledger.UNDER_WAY:
        asked_after_expiry = phase is Phase.CHECKING and effect.expired
        effect.expired = True
        if asked_after_expiry or not effect.order.askable:
            judge(cursor, effect, None)
        else:
            doubt(cursor, effect)


def on_restart(cursor: Cursor, effect: Effect) -> None:
    """Whatever was under way has lost its driver."""
    order, phase = effect.order, effect.phase
    if not effect.sends:
        effect.witnessed = False
    if phase is Phase.WITNESSING:
        ledger.make_ready(cursor, effect)
    elif phase is Phase.ASKING:
        listen(cursor, effect)
    elif phase is Phase.SENDING and order.resumable:
        effect.forgiven += 1
        ledger.make_ready(cursor, effect)
    elif order.safe and phase in (*ledger.UNDER_WAY, Phase.RESTING):
        # It may have been journaled and never sent, and no reading excuses a safe write.
        effect.forgiven = min(effect.forgiven + 1, effect.sends)
        ledger.make_ready(cursor, effect)
    elif phase in ledger.UNDER_WAY:
        doubt(cursor, effect)


def on_link_up(cursor: Cursor, effect: Effect) -> None:
    if effect.phase is Phase.ASKING:
        listen(cursor, effect)
    elif effect.phase is Phase.RESTING and effect.order.safe and not effect.recheck:
        ledger.make_ready(cursor, effect)


def on_link_down(cursor: Cursor, effect: Effect) -> None:
    if effect.phase is Phase.WITNESSING:
        ledger.make_ready(cursor, effect)
    elif effect.phase in ledger.UNDER_WAY and effect.order.readable:
        doubt(cursor, effect)


def listen(cursor: Cursor, effect: Effect) -> None:
    """While a person is asked, the device may still answer for them."""
    if effect.order.readable:
        ledger.drive(cursor, "read", effect)


def presume_sent(cursor: Cursor, effect: Effect) -> None:
    """A restored journal is behind the world: a one-shot effect may have gone out since."""
    # Old readings prove nothing either.
    effect.witness_before = None
    if effect.order.effect_class == "once" and effect.phase in UNSENT:
        ledger.enter_phase(cursor, effect, Phase.CHECKING)
        effect.sends = effect.forgiven = max(effect.sends, 1)
        effect.expired = True
        targets.rank(cursor.world, effect)
        # Its run is about to be held, and must not keep the target meanwhile.
        targets.release(cursor.world, effect, cursor.strand.late)
        strands.wake(cursor.world, cursor.run, cursor.strand)


def doubt(cursor: Cursor, effect: Effect) -> None:
    effect.phase = Phase.CHECKING
    cursor.run.record(effect)
    cursor.log("in_doubt", {"correlation_id": effect.correlation_id})
    check(cursor, effect)


def check(cursor: Cursor, effect: Effect) -> None:
    """Asks the target what happened."""
    order = effect.order
    if not cursor.time_left_s():
        effect.expired = True
    if not order.readable:
        judge(cursor, effect, None)
    elif order.link and not cursor.world.link(order.link):
        ledger.await_link(cursor, effect)
    else:
        # Until the last send has expired, its timer runs on, and the target is asked again then.
        seconds = order.timeout_s if effect.expired else None
        cursor.park("device", seconds=seconds, target=order.label)
        ledger.drive(cursor, "read", effect)


def _weigh(cursor: Cursor, effect: Effect, reading: Reading | None) -> Evidence:
    return recovery.weigh(effect, reading, targets.overtaken(cursor.world, effect))


def judge(cursor: Cursor, effect: Effect, reading: Reading | None) -> None:
    verdict = recovery.decide(effect, _weigh(cursor, effect, reading))
    if verdict is Verdict.CONFIRMED:
        _confirm(cursor, effect, reading, "confirmed")
    elif verdict is Verdict.SUPERSEDED:
        ledger.settle(cursor, effect, "superseded")
    elif verdict is Verdict.SEND_AGAIN:
        if effect.phase is Phase.ASKING and cursor.strand.wait:
            strands.postpone(cursor.world, cursor.run, cursor.strand, cursor.strand.wait.since)
        _send_again(cursor, effect)
    elif effect.phase is not Phase.ASKING and (effect.expired or not effect.order.readable):
        _on_doubt(cursor, effect)


def _send_again(cursor: Cursor, effect: Effect, *, wait: bool = False) -> None:
    alone = cursor.strand.role is Role.FOLLOW_UP
    retry = cursor.step.retry
    exhausted = not ledger.attempts_left(cursor, effect)
    if exhausted and not alone and not effect.order.safe:
        ledger.settle(cursor, effect, "unconfirmed", "unconfirmed", _unconfirmed(effect))
    elif exhausted or wait or (retry and retry.backoff):
        ledger.rest(cursor, effect, ledger.backoff_s(cursor, effect.sends - effect.forgiven))
        if exhausted and effect.order.safe:
            _keep_pending(cursor, effect)
    else:
        ledger.make_ready(cursor, effect)


def _keep_pending(cursor: Cursor, effect: Effect) -> None:
    ledger.alert(cursor, effect)
    ledger.hand_over(cursor, effect, "unconfirmed", f"{_unconfirmed(effect)} It stays pending.")


def _unconfirmed(effect: Effect) -> str:
    reason = f" ({effect.error})" if effect.error else ""
    return f"{effect.order.label} was not confirmed after {effect.sends} sends{reason}."


def _on_doubt(cursor: Cursor, effect: Effect) -> None:
    world, run, strand, order = cursor.world, cursor.run, cursor.strand, effect.order
    policy = ledger.policy_of(cursor).on_doubt
    if policy == "resend" or strand.role is Role.DEBT:
        _send_again(cursor, effect)
    elif strand.role is Role.FOLLOW_UP:
        ledger.settle(cursor, effect, "unconfirmed", "unconfirmed", _unconfirmed(effect))
    elif policy == "skip":
        error = effect.error or "It may or may not have happened."
        ledger.settle(cursor, effect, "skipped", "in_doubt", error)
        ledger.list_unconfirmed(run, effect)
    else:
        ledger.enter_phase(cursor, effect, Phase.ASKING)
        targets.release(world, effect, strand.late)
        if not order.readable:
            why = "nothing can confirm it"
        elif effect.online is False:
            why = "the device says that it is offline"
        elif effect.evidence:
            why = "what the device reports does not settle it"
        else:
            why = "the device has not reported since"
        why += f" ({effect.error})" if effect.error else ""
        questions.hold(
            world,
            run,
            strand,
            "in_doubt",
            f"{order.label} may or may not have happened: {why}. Did it?",
            target=order.label,
            correlation_id=effect.correlation_id,
            sent_at=effect.sent_at,
            readable=order.readable,
            evidence=effect.evidence and asdict(effect.evidence),
            evidence_at=effect.evidence_at,
        )


def on_choice(cursor: Cursor, effect: Effect, choice: str) -> None:
    """A person's answer to a hold on this effect, other than ending the run."""
    if choice == "landed":
        # Only a device confirms. A person's word leaves it recorded as sent.
        ledger.settle(cursor, effect, "sent")
    elif choice == "skip":
        ledger.settle(cursor, effect, "skipped", "late")
    else:
        seen = effect.evidence.witness if effect.evidence else effect.witness_before
        if seen != effect.witness_before or targets.overtaken(cursor.world, effect):
            effect.witnessed = False
        if choice == "continue":
            effect.progress = None
        effect.forgiven = effect.sends
        if effect.order.effect_class == "set":
            targets.rank(cursor.world, effect)
        ledger.make_ready(cursor, effect)
