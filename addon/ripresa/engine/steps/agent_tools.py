"""An agent's calls, judged: which are allowed, which only repeat, and which "offs" it owes."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from ripresa.engine import debts
from ripresa.engine.cursor import Cursor
from ripresa.engine.effect import Order
from ripresa.engine.run import Frame
from ripresa.engine.steps.agent_words import Call
from ripresa.language.steps.agent import ARGUMENTS, DATA, Agent, AgentStep, Tool
from ripresa.language.structure import problems

# For each tool. Every one is rendered before an "on" is sent.
MAX_FORESEEN_CALLS = 64


def allowed(agent: Agent, call: Call) -> Tool | str:
    """The tool, or why the call is refused. This is the allow-list."""
    tool = next((tool for tool in agent.tools if tool.name == call["tool"]), None)
    if tool is None:
        return "there is no such tool"
    if not isinstance(call["arguments"], dict):
        return "the arguments must be a short JSON object"
    return next(problems(call["arguments"], tool.fields), tool)


def variables(call: Call) -> dict[str, Any]:
    data = {key: value for key, value in call["arguments"].items() if key != "entity_id"}
    return {ARGUMENTS: call["arguments"], DATA: data}


def block(frame: Frame, tool: str) -> str:
    return f"{frame.path}/agent/tools/{tool}"


def _as_step(frame: Frame, call: Call) -> debts.Later:
    return f"{block(frame, call['tool'])}/0", variables(call)


def same(call: Call, other: Call) -> bool:
    return (call["tool"], call["arguments"]) == (other["tool"], other["arguments"])


def repeats(cursor: Cursor, call: Call, earlier: list[Call]) -> bool:
    """Close, open, close has no repeat in it: the second "close" takes back the "open"."""
    places = [place for place, other in enumerate(earlier) if same(call, other)]
    if not places:
        return False
    order = _foresee(cursor, call)
    if not order or order.effect_class != "set" or order.switches == "on" or order.risky:
        return True
    since = (_foresee(cursor, other) for other in earlier[places[-1] + 1 :])
    return not any(other and set(other.targets) & set(order.targets) for other in since)


def _foresee(cursor: Cursor, call: Call) -> Order | None:
    path, own = _as_step(cursor.frame, call)
    is_known = type(cursor.plan.steps.get(path)) in debts.SWITCHING
    return debts.foresee(cursor, path, own) if is_known else None


def _later(step: AgentStep, frame: Frame, later: list[debts.Later]) -> list[debts.Later]:
    """The rest of the approved plan. With nobody asked, whatever the model could still call."""
    state, agent = frame.state or {}, step.agent
    if agent.approve:
        return [*(_as_step(frame, call) for call in state["plan"][1:]), *later]
    possible = (call for tool in agent.tools for call in _calls_like(tool, state["running"]))
    # Last, because these debts end with the agent, and those to later steps must not.
    return [*later, *(_as_step(frame, c) for c in possible if isinstance(allowed(agent, c), Tool))]


def _calls_like(tool: Tool, model_call: Call) -> Iterator[Call]:
    """The tool's calls for the same entity, with each choice that its required fields offer."""
    given, options = model_call["arguments"], {}
    for name, schema in tool.fields["properties"].items():
        choices = schema.get("enum", [False, True] if schema.get("type") == "boolean" else [])
        if name in given and (name == "entity_id" or not choices):
            options[name] = [given[name]]
        elif name in given or name in tool.fields.get("required", ()):
            options[name] = choices
    for values in islice(product(*options.values()), MAX_FORESEEN_CALLS):
        yield {"tool": tool.name, "arguments": dict(zip(options, values, strict=True))}


def owed(cursor: Cursor) -> list[Call]:
    """The calls that would switch off what the agent has switched on."""
    tools = block(cursor.frame, "")
    return [
        {"tool": debt.block.removeprefix(tools), "arguments": debt.locals[ARGUMENTS]}
        for debt in cursor.run.debts
        if debt.strand == cursor.strand.id and f"{debt.block.rpartition('/')[0]}/" == tools
    ]


def pay(cursor: Cursor, under: str) -> None:
    debts.pay(cursor.world, cursor.run, strand=cursor.strand, under=under)


def write_off(cursor: Cursor) -> None:
    """A model that has finished has chosen what to leave on."""
    run, tools = cursor.run, block(cursor.frame, "")
    run.debts = [
        debt
        for debt in run.debts
        if debt.strand != cursor.strand.id or not debt.block.startswith(tools)
    ]


debts.PICKING[AgentStep] = _later
