"""Starting other runs, and waiting for them."""

from dataclasses import replace
from typing import Any

from ripresa.engine import budget, compatibility, retrying, starting
from ripresa.engine.cursor import Charge, Cursor, handles
from ripresa.engine.errors import Refusal, StepError
from ripresa.engine.intents import Notice
from ripresa.engine.run import Run, Status
from ripresa.engine.steps.groups import wins_needed
from ripresa.engine.steps.waits import end_wait, time_out, timeout_s
from ripresa.language.steps.children import RunFlowStep, StartFlowsStep, WaitForFlowsStep


def _start(cursor: Cursor, flow: str, inputs: Any) -> list[str]:
    """Starts all of the runs or none."""
    world, parent = cursor.world, cursor.run
    if not isinstance(inputs, list) or not all(isinstance(entry, dict) for entry in inputs):
        raise StepError("invalid_input", "Each input of a flow must be a mapping.", fatal=True)
    # Cleanup is exempt from its own run's limit. Its ancestors' still end a chain of starts.
    payers = _ancestors(cursor) if cursor.exempt else [parent, *_ancestors(cursor)]
    ids, runs, keys = [], [], dict[str, str]()
    try:
        starting.plan_named(world, flow)
        for entry in inputs:
            request = starting.Start(flow, entry, None, parent.id, cursor.strand.late, parent.id)
            run = starting.prepare(world, request)
            if isinstance(run, Run) and (not run.key or keys.setdefault(run.key, run.id) == run.id):
                runs.append(run)
                for payer in payers:
                    limits = world.plan(payer.definition).flow.budget
                    total = payer.usage.started_workflows + len(runs)
                    budget.check(limits, "started_workflows", total)
            ids.append(keys[run.key] if isinstance(run, Run) and run.key else run.id)
        if runs:
            starting.check_room(world, runs[0], len(runs))
    except Refusal as refusal:
        world.emit(Notice("dropped", None, flow, refusal.message, None, {"code": refusal.code}))
        raise StepError(refusal.code, refusal.message) from refusal
    for payer in payers:
        payer.usage.started_workflows += len(runs)
        payer.changes.any = True
    for run in runs:
        # The run that the backup has forgotten may have started this child already.
        run.restored = parent.restored
        starting.admit(world, run)
    cursor.log("started", {"flow": flow, "runs": ids})
    return ids


def _ancestors(cursor: Cursor) -> list[Run]:
    found, run = [], cursor.run
    while run.parent and (parent := cursor.world.run(run.parent)):
        found.append(run := parent)
    return found


def _held(cursor: Cursor) -> bool:
    return not cursor.exempt and compatibility.review(cursor.world, cursor.run)


@handles(StartFlowsStep, charge=Charge.AT_ONCE)
def start_flows(cursor: Cursor, step: StartFlowsStep) -> None:
    flow, inputs = cursor.render(step.start_flows.flow), cursor.render(step.start_flows.inputs)
    if _held(cursor):
        return
    if step.response_variable and isinstance(inputs, list):
        # The IDs must fit before any run starts.
        cursor.check_room({step.response_variable: [cursor.run.id] * len(inputs)})
    ids = _start(cursor, flow, inputs)
    if not _was_replaced(cursor):
        cursor.finish(ids)


def _was_replaced(cursor: Cursor) -> bool:
    """Under `mode: restart`, starting a run may end the very run that starts it."""
    return cursor.strand.id not in cursor.run.strands


def _await(cursor: Cursor, ids: list[str]) -> dict[str, Any]:
    """The state in which runs that end list themselves."""
    runs = [cursor.world.run(run_id) for run_id in ids]
    if None in runs or cursor.run.id in ids:
        raise StepError("unknown_run", "A run to wait for does not exist, or is this one.")
    token = cursor.run.next_number()
    for run in filter(None, runs):
        if not run.finished:
            # A strand has one wait, so any earlier one of its own is over.
            waiter = (cursor.run.id, cursor.strand.id)
            run.awaited_by = [entry for entry in run.awaited_by if entry[:2] != waiter]
            run.awaited_by.append((*waiter, token))
            run.changes.any = True
    ended = [run.id for run in filter(None, runs) if run.finished]
    return {"token": token, "ended": ended}


def _failure_of(run: Run) -> StepError:
    error = run.ending and run.ending.error
    reason = f": {error.message}" if error else "."
    return StepError("child_failed", f"Run {run.id} of '{run.flow}' {run.status}{reason}")


@handles(RunFlowStep, charge=Charge.AT_END, resumes=True)
def run_flow(cursor: Cursor, step: RunFlowStep) -> None:
    world, state = cursor.world, cursor.state
    child = world.run(state["child"]) if state else None
    if child and cursor.news.get("retry") and child.status is not Status.COMPLETED:
        try:
            # From its failed step, so that what it has finished is not done again.
            retrying.retry(world, child, replace(cursor.strand.late))
            cursor.state = {"child": child.id, **_await(cursor, [child.id])}
        except Refusal as refusal:
            raise StepError("child_failed", refusal.message, fatal=True) from refusal
    elif child is None:
        flow, given = cursor.render(step.run_flow.flow), cursor.render(step.run_flow.input)
        if _held(cursor):
            return
        # It does not start if its end could not be paid for.
        budget.check_transition(cursor.run, cursor.limits)
        cursor.check_spending(step.cost_units or 0)
        [child_id] = _start(cursor, flow, [given])
        if _was_replaced(cursor):
            return
        cursor.state = {"child": child_id, **_await(cursor, [child_id])}
        child = world.run(child_id)
        assert child is not None
    if not child.finished:
        cursor.park("flows", runs=[child.id])
    elif child.status is Status.COMPLETED:
        cursor.finish(child.cells.get("result"))
    else:
        raise _failure_of(child)


@handles(WaitForFlowsStep, charge=Charge.AT_END)
def wait_for_flows(cursor: Cursor, step: WaitForFlowsStep) -> None:
    wait, run, state, seconds = step.wait_for_flows, cursor.run, cursor.state, None
    if state is None:
        ids, seconds = cursor.render(wait.runs), timeout_s(cursor, wait.timeout)
        ids = [ids] if isinstance(ids, str) else ids
        if not isinstance(ids, list) or not all(isinstance(run_id, str) for run_id in ids):
            raise StepError("invalid_input", "runs must be a list of run IDs.", fatal=True)
        ids = list(dict.fromkeys(ids))
        state = _await(cursor, ids) | {"count": len(ids), "won": 0, "lost": 0}
        state["items"] = f"items:{state['token']}"
        run.put(state["items"], ids)
        cursor.state = state
    failure = None
    while state["ended"]:
        ended = cursor.world.run(state["ended"].pop())
        won = ended is not None and ended.status is Status.COMPLETED
        state["won" if won else "lost"] += 1
        failure = _failure_of(ended) if ended and not won else failure
    needed = wins_needed(wait.until, state["count"])
    if state["won"] >= needed:
        end_wait(cursor, _results(cursor, state, wait.until == "all"))
    elif state["count"] - state["lost"] < needed:
        raise failure or StepError(
            "no_quorum", f"{needed} runs of {state['count']} cannot succeed."
        )
    elif seconds is None and wait.timeout and not cursor.time_left_s():
        time_out(cursor, step.continue_on_timeout, _results(cursor, state, wait.until == "all"))
    else:
        cursor.park("flows", seconds=seconds, remaining=needed - state["won"])


def _results(cursor: Cursor, state: dict[str, Any], every: bool) -> list[Any]:
    runs = [cursor.world.run(run_id) for run_id in cursor.run.cells[state["items"]]]
    done = [run if run and run.status is Status.COMPLETED else None for run in runs]
    return [run and run.cells.get("result") for run in done if run or every]
