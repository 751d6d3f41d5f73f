"""The `agent` step: the model plans, the engine acts.

    turn     one question to the model. It answers with calls, or with words when it has finished
    calls    each is checked against the allow-list. A read runs at once; a change joins the plan
    approve  the person sees the exact plan, as an ordinary approval
    act      the plan's steps run in order. If one fails the rest are dropped, and the model has
             another turn, whose plan needs another approval

With `approve: false` a change runs at once, as a read does. Tools and the approval are blocks of
the step, so the engine journals, charges and recovers them as it does any other step.
"""

import hashlib
import json
from typing import Any

from pydantic_core import to_json

from ripresa.engine import budget
from ripresa.engine.compatibility import DEPENDENCIES
from ripresa.engine.cursor import Charge, Cursor, handles
from ripresa.engine.errors import BudgetError, StepError
from ripresa.engine.sending import FAILED
from ripresa.engine.steps import agent_tools as calls
from ripresa.engine.steps import agent_words as words
from ripresa.engine.steps.agent_words import Call
from ripresa.engine.steps.approval import MAX_MESSAGE_LENGTH
from ripresa.engine.steps.models import Prompt, ask_model, model_dependencies
from ripresa.language.secrets import Secrets
from ripresa.language.steps.agent import APPROVE, ARGUMENTS, DATA, PLAN, Agent, AgentStep
from ripresa.language.structure import parse_json

State = dict[str, Any]


@handles(AgentStep, charge=Charge.RESERVED, catches=True)
def agent(cursor: Cursor, step: AgentStep) -> None:
    """Each entry makes one move. The interpreter enters again unless the move parks or pushes."""
    state, agent = cursor.state, step.agent
    if state is None:
        cursor.state = {
            "messages": words.opening(agent, cursor.render(agent.goal)),
            "turns": 0,
            "calls": 0,
            # Calls of the last turn that are not yet dealt with.
            "asked": [],
            "plan": [],
            # The model has nothing to add to the plan.
            "finished": False,
            # The digest of the plan, and of the tools, that the person approved.
            "approved": None,
            "changes": [],
            "refused": [],
            "model_says": "",
            "broken_off": False,
        }
    elif "heard" in state:
        _block_ended(cursor, agent, state)
    elif state["asked"]:
        _take_call(cursor, agent, state)
    elif not state["finished"]:
        _take_turn(cursor, agent, state)
    elif state["plan"]:
        _carry_out(cursor, agent, state)
    else:
        _conclude(cursor, state)


def _take_turn(cursor: Cursor, agent: Agent, state: State) -> None:
    if state["turns"] >= agent.max_turns:
        raise _overspent("max_turns", agent.max_turns, state)
    result = ask_model(
        cursor, agent, lambda: Prompt(state["messages"][:], tools=[*map(words.offer, agent.tools)])
    )
    if result is None:
        return
    if result.value is None:
        # `only_if` or `late` skipped the turn, so the plan is incomplete.
        _drop_plan(cursor, state)
        state["finished"] = True
        return
    # A turn is a step of its own to the budget, and the next reserves anew.
    cursor.count_transition()
    cursor.run.reserve(cursor.strand, False)
    state["turns"] += 1
    text, wanted = words.shortened(result.value["text"]), result.value["calls"]
    cursor.log("agent_turn", {"says": text, "calls": [call["name"][:64] for call in wanted[:20]]})
    if state["calls"] + len(wanted) > agent.max_calls:
        raise _overspent("max_calls", agent.max_calls, state)
    for call in wanted:
        state["calls"] += 1
        # Our own IDs, since some servers repeat theirs. Mistral wants nine characters.
        asked = {"id": f"call{state['calls']:05}", "tool": call["name"][:64]}
        state["asked"].append(asked | {"arguments": _arguments(call["arguments"])})
    state["messages"].append(_as_message(text, state["asked"]))
    state["model_says"] = text
    # A model that only repeats its plan has finished it.
    state["finished"] = all(
        any(calls.same(call, planned) for planned in state["plan"]) for call in state["asked"]
    )


def _arguments(text: str) -> Any:
    try:
        return parse_json(text) if len(text) <= MAX_MESSAGE_LENGTH else None
    except ValueError:
        return None


def _as_message(text: str, asked: list[Call]) -> dict[str, Any]:
    tool_calls = [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": call["tool"], "arguments": json.dumps(call["arguments"] or {})},
        }
        for call in asked
    ]
    return {"role": "assistant", "content": text} | ({"tool_calls": tool_calls} if asked else {})


def _take_call(cursor: Cursor, agent: Agent, state: State) -> None:
    call = state["asked"][0]
    tool = calls.allowed(agent, call)
    # What failed may be put to a person again. With nobody asked, it may have landed after all.
    again = ("not_run", *FAILED) if agent.approve else ()
    made = [change for change in state["changes"] if change["status"] not in again]
    if isinstance(tool, str):
        _refuse(cursor, state, call, tool)
    elif tool.read:
        states = cursor.render(words.STATES, {"agent_entities": list(tool.read)})
        budget.check_transition(cursor.run, cursor.limits)
        cursor.count_transition()
        cursor.log("agent_read", list(tool.read))
        _reply(cursor, state, states)
    elif tool.changes_things and calls.repeats(cursor, call, [*made, *state["plan"]]):
        _reply(cursor, state, words.REPEATED)
    elif not (tool.changes_things and agent.approve):
        _run_tool(cursor, state, call)
    elif len(words.question([*state["plan"], call])) > MAX_MESSAGE_LENGTH:
        # An approval would cut the list short, and nobody approves what they cannot see.
        _refuse(cursor, state, call, "the plan would be too long to show to the person")
    else:
        state["plan"].append(call)
        state["finished"] = False
        _reply(cursor, state, words.PLANNED)


def _refuse(cursor: Cursor, state: State, call: Call, reason: str) -> None:
    refusal = {"tool": call["tool"], "reason": reason}
    state["refused"].append(refusal)
    cursor.log("agent_refused", refusal)
    _reply(cursor, state, f"Refused: {reason}.")


def _reply(cursor: Cursor, state: State, result: Any) -> None:
    content = words.shortened(_redacted(cursor, result))
    call_id = state["asked"].pop(0)["id"]
    state["messages"].append({"role": "tool", "tool_call_id": call_id, "content": content})


def _redacted(cursor: Cursor, value: Any) -> Any:
    return Secrets(cursor.world.context("").secrets).redact(value)


def _digest(agent: Agent, plan: list[Call]) -> str:
    """Of the tools too, because a migrated run may have others under the same names."""
    tools = agent.model_dump(mode="json", include={"tools"}, exclude_defaults=True)
    return hashlib.sha256(to_json([tools, plan])).hexdigest()


def _carry_out(cursor: Cursor, agent: Agent, state: State) -> None:
    plan = state["plan"]
    if any(isinstance(calls.allowed(agent, call), str) for call in plan):
        _break_off(cursor, state)
    elif agent.approve and state["approved"] != (digest := _digest(agent, plan)):
        state["running"] = {"digest": digest}
        _push(cursor, state, APPROVE, {PLAN: words.question(plan)})
    else:
        _run_tool(cursor, state, plan[0])


def _run_tool(cursor: Cursor, state: State, call: Call) -> None:
    state["running"] = call
    _push(cursor, state, f"agent/tools/{call['tool']}", calls.variables(call))


def _push(cursor: Cursor, state: State, block: str, variables: dict[str, Any]) -> None:
    state["heard"] = []
    cursor.strand.locals |= variables
    cursor.push(block)


def _block_ended(cursor: Cursor, agent: Agent, state: State) -> None:
    heard, call, failure = state.pop("heard"), state.pop("running"), cursor.news.get("failure")
    cursor.strand.news = None
    for name in (ARGUMENTS, DATA, PLAN):
        cursor.strand.locals.pop(name, None)
    results = [value for what, value in heard if what == "step"]
    if failure and "tool" in call:
        calls.pay(cursor, f"{calls.block(cursor.frame, call['tool'])}/0/write/off/")
    # No other plan helps with a missing connection, and nothing was sent, so a retry is safe.
    if failure and ("digest" in call or failure["code"] == "not_configured"):
        raise StepError(failure["code"], failure["message"], fatal=failure["fatal"])
    if "digest" in call:
        if results[-1]["decision"] == "approved":
            state["approved"] = call["digest"]
        return

    # A flow has no row in the ledger: its own steps have.
    no_effect = {"status": "completed" if results else "skipped", "correlation_id": None}
    outcome = next(
        (value for what, value in heard if what == "effect"), no_effect | {"error": None}
    )
    if failure:
        status = outcome["status"] if outcome["status"] in FAILED else "failed"
        outcome = outcome | {"status": status, "error": failure["message"]}
    tool = calls.allowed(agent, call)
    if isinstance(tool, str) or tool.changes_things:
        state["changes"].append({"tool": call["tool"], "arguments": call["arguments"]} | outcome)
        state["broken_off"] = failure is not None
    was_planned = not state["asked"]
    if not was_planned:
        _reply(cursor, state, outcome | {"result": results[-1] if results else None})
    else:
        still_approved = state["approved"] == _digest(agent, state["plan"])
        del state["plan"][0]
        state["approved"] = _digest(agent, state["plan"]) if still_approved else None
        if failure:
            _break_off(cursor, state)


def _drop_plan(cursor: Cursor, state: State) -> None:
    """Nothing more of it runs, but for the "offs" to what is on by now."""
    owed = calls.owed(cursor)
    calls.pay(cursor, calls.block(cursor.frame, ""))
    dropped = [call for call in state["plan"] if not any(calls.same(call, off) for off in owed)]
    for status, listed in (("not_run", dropped), ("owed", owed)):
        outcome = {"status": status, "correlation_id": None, "error": None}
        for call in listed:
            state["changes"].append({key: call[key] for key in ("tool", "arguments")} | outcome)
    state["plan"], state["approved"] = [], None


def _break_off(cursor: Cursor, state: State) -> None:
    _drop_plan(cursor, state)
    state["messages"].append(_redacted(cursor, words.after_failure(state["changes"])))
    state["finished"], state["broken_off"] = False, True


def _overspent(limit: str, allowed: int, state: State) -> BudgetError:
    message = f"The agent would pass {limit} ({allowed}). {words.report(state['changes'])}"
    return BudgetError(limit, message)


def _conclude(cursor: Cursor, state: State) -> None:
    if state["broken_off"]:
        _drop_plan(cursor, state)
    result = {"report": words.report(state["changes"])}
    result |= {key: state[key] for key in ("changes", "refused", "model_says", "turns")}
    if state["broken_off"]:
        # Retrying the run gives the model another turn.
        state["finished"] = False
        state["messages"].append(_redacted(cursor, words.after_failure(state["changes"])))
        error = StepError("agent_failed", f"The agent's last change failed.\n{result['report']}")
        error.result = result
        raise error
    budget.check_transition(cursor.run, cursor.limits)
    cursor.check_room({name: result} if (name := cursor.step.response_variable) else {})
    calls.write_off(cursor)
    cursor.finish(result)


DEPENDENCIES[AgentStep] = lambda step: model_dependencies(step.agent)
