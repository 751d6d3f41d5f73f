"""What each command does. A Refusal undoes everything that its command had changed."""

from dataclasses import replace
from hmac import compare_digest
from typing import Any

from ripresa.engine import (
    commands,
    compatibility,
    ending,
    evidence,
    failure,
    ledger,
    migration,
    questions,
    retrying,
    starting,
    strands,
    views,
)
from ripresa.engine.commands import Sender
from ripresa.engine.cursor import Cursor
from ripresa.engine.errors import BudgetError, Failure, Refusal
from ripresa.engine.run import Lateness, Question, Role, Run, Strand
from ripresa.engine.steps import approval, waits
from ripresa.engine.world import World
from ripresa.language.steps.waits import ApprovalStep, WaitForSignalStep

MAX_EARLY_SIGNALS = 100

Reply = dict[str, Any]


def apply(
    world: World, command: commands.Command, sender: Sender, answers: dict[str, Any]
) -> Reply:
    try:
        match command:
            case commands.Dispatch():
                return _dispatch(world, command, sender, answers)
            case commands.Approve() | commands.Deny():
                return _decide(world, command, sender)
            case commands.Resolve():
                return _resolve(world, command, sender)
            case commands.RunCommand():
                return _for_runs(world, command, sender)
    except BudgetError as error:
        raise Refusal("budget_exceeded", str(error)) from error
    raise Refusal("invalid_command", f"{type(command).__name__} is not a command.")


def _dispatch(
    world: World, command: commands.Dispatch, sender: Sender, answers: dict[str, Any]
) -> Reply:
    request = starting.Start(command.flow, command.input or {}, command.idempotency_key)
    request.late = sender.late
    run = starting.start(world, request, answers)
    reply: Reply = {"run_id": run.id, "flow": run.flow, "duplicate": False}
    if isinstance(run, starting.Duplicate):
        reply |= {"duplicate": True, "input_differs": run.input_differs}
    return reply


def _pending(
    world: World, question_id: str, kind: str, command: commands.Answer, sender: Sender
) -> tuple[Run, Question]:
    question = world.question(question_id)
    run = world.run(question.run_id) if question and question.kind == kind else None
    if question is None or run is None:
        raise Refusal("unknown_approval", f"No {kind} '{question_id}'.")
    if question.approvers and not _may_answer(question, command.token, sender):
        raise Refusal("not_allowed", "Only this run's approvers can answer.")
    if question.answer == "expired" or (
        question.answer is None and _is_overdue(world, run, question)
    ):
        raise Refusal("expired", "The time to answer is over.")
    if run.damage and question.strand is not None:
        raise Refusal("wrong_state", f"The run cannot be read: {run.damage}")
    if question.answer == "withdrawn":
        raise Refusal("expired", "The question was withdrawn.")
    if question.answer:
        who = f" by {question.by}" if question.by else ""
        raise Refusal("already_answered", f"It was already answered{who}: {question.answer}.")
    return run, question


def _is_overdue(world: World, run: Run, question: Question) -> bool:
    due = run.timers.get(f"wait:{question.strand}")
    return question.kind == "approval" and (due is None or due <= world.now)


def _is_one_of(sender: Sender, approvers: list[str] | set[str]) -> bool:
    return not {name.casefold() for name in approvers}.isdisjoint(map(str.casefold, sender.user))


def _may_answer(question: Question, token: str | None, sender: Sender) -> bool:
    if sender.user:
        return _is_one_of(sender, question.approvers)
    return token is not None and compare_digest(token.encode(), question.token.encode())


def _who(command: commands.Answer, sender: Sender) -> str | None:
    return sender.user[0] if sender.user else command.by


def _decide(world: World, command: commands.Approve | commands.Deny, sender: Sender) -> Reply:
    run, question = _pending(world, command.approval_id, "approval", command, sender)
    decision = "approved" if isinstance(command, commands.Approve) else "denied"
    answer = {"decision": decision, "by": _who(command, sender), "comment": command.comment}
    questions.close(world, run, question.id, decision, answer["by"], command.comment)
    cursor = Cursor(world, run, run.strands[question.strand or 0])
    cursor.strand.late = replace(sender.late)
    step = cursor.step
    if isinstance(step, ApprovalStep) and (decision == "approved" or step.response_variable):
        # Here, so that the sender is the one who hears if the budget cannot pay for it.
        approval.conclude(cursor, step, answer)
    else:
        run.clear_timer(strands.timer("wait", cursor.strand))
        strands.wake(world, run, cursor.strand, answer=answer)
    return {"run_id": run.id, "flow": run.flow, "approval_id": question.id, "decision": decision}


def _resolve(world: World, command: commands.Resolve, sender: Sender) -> Reply:
    run, hold = _pending(world, command.hold_id, "hold", command, sender)
    choice = command.choice
    if choice not in hold.choices:
        raise Refusal("invalid_command", f"The choice must be one of: {', '.join(hold.choices)}.")
    if run.damage and choice == "continue":
        raise Refusal("wrong_state", f"The run still cannot be read: {run.damage}")
    questions.close(world, run, hold.id, choice, _who(command, sender), command.comment)
    reply: Reply = {"run_id": run.id, "flow": run.flow, "hold_id": hold.id, "choice": choice}
    strand = None if hold.strand is None else run.strands[hold.strand]
    for answered in [strand] if strand else run.strands.values():
        answered.late = replace(sender.late)
        answered.since = world.now
        run.touch(answered)
    if choice in ("cancel", "restart"):
        if strand and strand.role is not Role.MAIN:
            skip_held_step(world, run, strand)
        ending.end(world, run, "cancelled", Failure("cancelled", "Cancelled at a hold.", hold.step))
        run.late = replace(sender.late)
        if choice == "restart":
            reply["new_run_id"] = starting.restart(world, run, sender.late).id
    elif strand:
        cursor = Cursor(world, run, strand)
        if effect := ledger.effect_of(cursor):
            evidence.on_choice(cursor, effect, choice)
        else:
            strands.wake(world, run, strand, choice=choice)
    else:
        if choice == "migrate":
            migration.migrate(world, run)
        run.crashes = 0
        compatibility.accept(world, run, hold.cause or "")
        compatibility.review(world, run)
    return reply


def skip_held_step(world: World, run: Run, strand: Strand) -> None:
    """Cleanup cannot be cancelled, but it can leave out a step."""
    cursor = Cursor(world, run, strand)
    failure.leave(cursor, len(strand.frames) - 1)
    cursor.skip()
    strands.wake(world, run, strand)


def _select(world: World, command: commands.RunCommand) -> tuple[Run, list[str]]:
    """The first of the runs that it names, and the IDs of all."""
    if command.run_id:
        ids, missing = [command.run_id], f"No run '{command.run_id}'."
    elif command.idempotency_key:
        owner = world.key_owner(command.idempotency_key)
        ids, missing = [owner[0]] if owner else [], "No run has that idempotency key."
    else:
        flow = command.flow or ""
        ids, missing = world.active(flow), f"'{flow}' has no active run."
        if not ids:
            starting.plan_named(world, flow)
    first = world.run(ids[0]) if ids else None
    if first is None:
        raise Refusal("unknown_run", missing)
    return first, ids


def _for_runs(world: World, command: commands.RunCommand, sender: Sender) -> Reply:
    first, ids = _select(world, command)
    reply: Reply = {"run_id": first.id, "flow": first.flow}
    by_flow = not (command.run_id or command.idempotency_key)
    if isinstance(command, commands.GetStatus):
        reply["run"] = views.state(world, first)
    else:
        runs = [run for run in map(world.run, ids) if run]
        # Of a flow's runs, those that are already ending are none of the command's business.
        for run in ([run for run in runs if not run.ending] if by_flow else []) or runs:
            _for_run(world, run, command, sender)
    if by_flow:
        reply["run_ids"] = ids
    return reply


def _for_run(world: World, run: Run, command: commands.RunCommand, sender: Sender) -> None:
    if isinstance(command, commands.Retry):
        late = _restart_lateness(world, run, sender, run.late, run.updated_at)
        retrying.retry(world, run, late)
    elif run.finished:
        raise Refusal("wrong_state", f"Run {run.id} is already {run.status}.")
    elif isinstance(command, commands.Signal):
        _signal(world, run, command, sender)
    elif isinstance(command, commands.Cancel):
        ending.end(world, run, "cancelled", Failure("cancelled", "Cancelled by a command."))
        run.late = replace(sender.late)
    elif run.ending:
        raise Refusal("wrong_state", f"Run {run.id} is cleaning up, which cannot be paused.")
    elif run.paused != isinstance(command, commands.Pause):
        run.paused = not run.paused
        run.log(world.now, "paused" if run.paused else "resumed")
        for strand in run.strands.values():
            if not run.paused and strand.wait is None:
                strand.late = _restart_lateness(world, run, sender, strand.late, strand.since)
                strand.since = world.now
                run.touch(strand)
        if not run.paused and run.queued:
            starting.dequeue(world, run, sender.late)


def _restart_lateness(
    world: World, run: Run, sender: Sender, late: Lateness, stopped_at: float
) -> Lateness:
    """Only who could have approved a run can vouch that it is still wanted, hours later."""
    guards = questions.guards(world, run)
    if not guards or _is_one_of(sender, guards):
        return replace(sender.late)
    return replace(late, seconds=late.seconds + max(world.now - stopped_at, 0))


def _signal(world: World, run: Run, command: commands.Signal, sender: Sender) -> None:
    number = run.next_number()
    run.signals.append((command.name, number))
    run.put(f"signal:{number}", command.data)
    run.log(world.now, "signal", None, command.name)
    waiting = [
        (strand.wait.token, strand.wait.detail["names"], strand)
        for strand in run.strands.values()
        if strand.wait and strand.wait.kind == "signal"
    ]
    for _, names, strand in sorted(waiting):
        cursor = Cursor(world, run, strand)
        step = cursor.step
        if isinstance(step, WaitForSignalStep) and waits.take_signals(cursor, step, names):
            strand.late = replace(sender.late)
            break
    if len(run.signals) > MAX_EARLY_SIGNALS:
        raise Refusal("overloaded", f"Run {run.id} holds {MAX_EARLY_SIGNALS} unused signals.")
