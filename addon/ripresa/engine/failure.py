"""Where a step's failure goes: a retry, the next step, the parent strand or the run's end."""

from dataclasses import asdict
from typing import Any

from ripresa.engine import budget, debts, ending, ledger, strands
from ripresa.engine.cursor import HANDLERS, Charge, Cursor
from ripresa.engine.errors import STOPPED, BudgetError, Cancellation, Failure, StepError
from ripresa.engine.intents import Notice
from ripresa.engine.run import Role
from ripresa.engine.steps import groups
from ripresa.language.steps.base import EffectStep


def fail(cursor: Cursor, error: StepError) -> None:
    """The frames stay as they are until something catches it, so a retry resumes at that step."""
    world, run, strand, failure = cursor.world, cursor.run, cursor.strand, error.failure
    if failure.step is None:
        failure.step = cursor.frame.path
        if failure.code != STOPPED:
            cursor.log("error", {"code": failure.code, "message": failure.message})
    if strand.role is Role.MAIN and isinstance(error, BudgetError | Cancellation):
        strand.failure = failure
        ending.end(world, run, "failed" if isinstance(error, BudgetError) else "cancelled", failure)
        return
    try:
        if strand.role is not Role.FOLLOW_UP and _catch(cursor, failure, error.result):
            return
    except BudgetError as overspent:
        fail(cursor, overspent)
        return
    strand.failure = failure
    run.reserve(strand, False)
    if strand.parent is not None:
        # The other branches may go on for hours.
        ledger.interrupt(cursor)
        debts.pay_for_branch(world, run, strand)
        run.clear_timer(strands.timer("wait", strand))
        strands.park(world, run, strand, "failed")
        groups.branch_failed(cursor)
    elif strand.role is not Role.MAIN:
        if strand.role is Role.DEBT and failure.code != "unconfirmed":
            message = f"An owed 'off' ({failure.step}) could not be sent: {failure.message}"
            world.emit(Notice("alert", run.id, run.flow, message))
        ending.remove(world, run, strand)
    elif failure.code == STOPPED:
        ending.end(world, run, "completed", on_purpose=True)
    else:
        ending.end(world, run, "failed", failure)


def _catch(cursor: Cursor, failure: Failure, result: Any) -> bool:
    strand = cursor.strand
    top = len(strand.frames) - 1
    for depth in range(top, -1, -1):
        frame = strand.frames[depth]
        step = cursor.plan.steps.get(frame.path)
        if step is None or failure.code == STOPPED:
            continue
        if depth < top and HANDLERS[type(step)].catches:
            # The step goes on, so it is the judge of which "offs" are due now.
            ending.unwind(cursor, depth)
            strand.news = {"failure": asdict(failure)}
            return True
        # An effect spends its attempts itself, under one correlation ID.
        retry = None if failure.fatal or isinstance(step, EffectStep) else step.retry
        if retry and frame.retries + 1 < retry.attempts:
            frame.retries += 1
            strand.failure = failure
            seconds = ledger.backoff_s(cursor, frame.retries, retry)
            strands.park(cursor.world, cursor.run, strand, "delay", seconds=seconds, retry=True)
            return True
        cleaning = strand.role is Role.CLEANUP and strand.parent is None and depth == 0
        if cleaning or (step.continue_on_error and not failure.fatal):
            _go_on(cursor, depth, result if depth == top else None)
            return True
    return False


def leave(cursor: Cursor, depth: int) -> None:
    """Gives up the step at `depth`, and sends the "offs" that it would have come to."""
    ending.unwind(cursor, depth)
    debts.pay(cursor.world, cursor.run, strand=cursor.strand, under=f"{cursor.frame.path}/")


def _go_on(cursor: Cursor, depth: int, result: Any) -> None:
    run, failed = cursor.run, cursor.plan.steps.get(cursor.frame.path)
    # A failed step counts, or a loop of them would never meet its budget.
    counts = failed is not None and HANDLERS[type(failed)].charge is not Charge.NEVER
    if counts and not cursor.strand.reserved:
        budget.check_transition(run, cursor.limits)
    if result is not None and cursor.step.response_variable:
        cursor.assign({cursor.step.response_variable: result})
    if counts:
        cursor.count_transition()
    leave(cursor, depth)
    cursor.skip()


def revive(cursor: Cursor) -> None:
    """Makes a failed or interrupted strand try its step again. Finished steps stay finished."""
    strand = cursor.strand
    strand.failure = None
    step = cursor.plan.steps.get(cursor.frame.path)
    if effect := ledger.effect_of(cursor):
        ledger.reopen(cursor, effect)
    if step and HANDLERS[type(step)].resumes:
        if "handed_over" not in cursor.news:
            strand.news = {"retry": True}
    else:
        cursor.reset_step()
