"""Asking a person before going on."""

from typing import Any

from ripresa.engine import questions
from ripresa.engine.cursor import Charge, Cursor, handles
from ripresa.engine.errors import Cancellation, StepError
from ripresa.engine.run import Watch
from ripresa.engine.steps.waits import condition_watch, timeout_s
from ripresa.language.steps.waits import ApprovalStep

# Longer texts fit no notification, and would swell every list of pending approvals.
MAX_MESSAGE_LENGTH = 4000


@handles(ApprovalStep, charge=Charge.AT_END)
def approval(cursor: Cursor, step: ApprovalStep) -> None:
    if "answer" in cursor.news:
        conclude(cursor, step, cursor.news["answer"])
        return
    question, watch = step.approval, None
    message = cursor.render(question.message)
    fields = {
        "title": cursor.render(question.title) if question.title else None,
        "notify": list(question.notify),
        "approvers": list(question.approvers),
        "remind_s": timeout_s(cursor, question.remind),
    }
    seconds = cursor.render(question.timeout)
    if question.cancel_if:
        if cursor.test(question.cancel_if):
            conclude(cursor, step, {"decision": "withdrawn", "by": None, "comment": None})
            return
        watch = condition_watch(cursor, question.cancel_if)
    ask(cursor, message, seconds, watch, **fields)


def ask(
    cursor: Cursor, message: str, seconds: float, watch: Watch | None = None, **fields: Any
) -> None:
    """The handler is entered again with `news["answer"]`: the decision, `by` and `comment`."""
    question = questions.open_question(
        cursor.world,
        cursor.run,
        "approval",
        _shortened(message),
        ["approved", "denied"],
        strand=cursor.strand.id,
        step=cursor.frame.path,
        until=cursor.world.now + seconds,
        **fields,
    )
    wait = cursor.park(
        "approval", seconds=seconds, watch=watch, approval_id=question.id, message=question.message
    )
    wait.question = question.id


def _shortened(message: str) -> str:
    """Between words, as half a secret would not be redacted."""
    if len(message) <= MAX_MESSAGE_LENGTH:
        return message
    return message[: MAX_MESSAGE_LENGTH - 2].rpartition(" ")[0] + " …"


def conclude(cursor: Cursor, step: ApprovalStep, answer: dict[str, Any]) -> None:
    decision = answer["decision"]
    if decision == "approved" or step.response_variable:
        cursor.finish(answer)
    elif decision == "expired":
        raise StepError("approval_expired", "Nobody answered in time.", fatal=True)
    elif decision == "withdrawn":
        raise Cancellation("withdrawn", "The question no longer applied.")
    else:
        raise Cancellation("denied", f"Denied by {answer['by']}." if answer["by"] else "Denied.")
