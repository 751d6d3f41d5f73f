"""Approvals and holds: asked once, answered once."""

from dataclasses import replace
from typing import Any, Literal

from ripresa.engine import strands
from ripresa.engine.intents import Notice
from ripresa.engine.run import Question, Run, Strand
from ripresa.engine.world import World

HOLD_REMINDER_S = 3600.0

CHOICES = {
    "in_doubt": ["landed", "resend", "cancel"],
    "late": ["run", "skip", "cancel"],
    "definition_changed": ["continue", "migrate", "restart", "cancel"],
}
OTHER_CHOICES = ["continue", "restart", "cancel"]


def open_question(
    world: World,
    run: Run,
    kind: Literal["approval", "hold"],
    message: str,
    choices: list[str],
    **fields: Any,
) -> Question:
    question = Question(
        world.new_id(), run.id, run.flow, kind, message, choices, world.new_token(), world.now
    )
    question = replace(question, **fields)
    question.approvers = question.approvers or list(world.policy.default_approvers)
    return _ask(world, run, question)


def _ask(world: World, run: Run, question: Question) -> Question:
    run.questions[question.id] = run.changes.questions[question.id] = question
    if question.remind_s:
        run.set_timer(f"remind:{question.id}", world.now + question.remind_s)
    detail = {"id": question.id, "message": question.message}
    run.log(world.now, f"{question.kind}_asked", question.step, detail)
    notify(world, question, "approval_requested" if question.kind == "approval" else "held")
    return question


def hold(
    world: World, run: Run, strand: Strand | None, cause: str, message: str, **detail: Any
) -> Question:
    """Stops a strand, or with None the whole run, until a person chooses."""
    # Whoever guards the run's approvals guards its holds, or a hold would be a way around them.
    approvals = world.plan(run.definition).approvals
    question = open_question(
        world,
        run,
        "hold",
        message,
        CHOICES.get(cause, OTHER_CHOICES),
        cause=cause,
        strand=strand.id if strand else None,
        step=strand.frames[-1].path if strand else None,
        approvers=sorted(guards(world, run)),
        notify=sorted({name for approval in approvals for name in approval.notify}),
        remind_s=HOLD_REMINDER_S,
        detail=detail,
    )
    if strand:
        run.clear_timer(strands.timer("wait", strand))
        strands.park(world, run, strand, "hold").question = question.id
    else:
        run.quarantine = question.id
    return question


def hold_anew(world: World, run: Run, strand: Strand) -> None:
    """Gives the strand's hold a new ID and token, so that no answer to the old ones fits it."""
    wait = strand.wait
    if wait and (old := run.questions.get(wait.question or "")):
        renewed = replace(old, id=world.new_id(), token=world.new_token(), asked_at=world.now)
        close(world, run, old.id, "withdrawn")
        wait.question = _ask(world, run, renewed).id
        run.touch(strand)


def guards(world: World, run: Run) -> set[str]:
    """The people who alone may answer for a run. Empty if anyone may."""
    approvals = world.plan(run.definition).approvals
    named = {name for approval in approvals for name in approval.approvers}
    return named or set(world.policy.default_approvers)


def close(
    world: World,
    run: Run,
    question_id: str | None,
    answer: str,
    by: str | None = None,
    comment: str | None = None,
) -> None:
    question = run.questions.pop(question_id or "", None)
    if question is None:
        return
    question.answer, question.by, question.comment = answer, by, comment
    question.answered_at = world.now
    run.changes.questions[question.id] = question
    run.clear_timer(f"remind:{question.id}")
    if run.quarantine == question.id:
        run.quarantine = None
    detail = {"id": question.id, "answer": answer, "by": by}
    run.log(world.now, f"{question.kind}_closed", question.step, detail)
    notify(world, question, "approval_closed" if question.kind == "approval" else "hold_closed")


def remind(world: World, run: Run, question_id: str) -> None:
    question = run.questions.get(question_id)
    if question and question.remind_s:
        run.set_timer(f"remind:{question.id}", world.now + question.remind_s)
        notify(world, question, "reminder")


def notify(world: World, question: Question, event_type: str) -> None:
    world.emit(
        Notice(event_type, question.run_id, question.flow, question.message, replace(question))
    )
