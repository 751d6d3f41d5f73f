"""Turns a call to Home Assistant into an order: its class, its targets, and how it will show."""

from dataclasses import dataclass
from typing import Any

from ripresa.engine import home_assistant_actions as table
from ripresa.engine import sending
from ripresa.engine.cursor import HOME_ASSISTANT, Cursor
from ripresa.engine.effect import Order
from ripresa.engine.errors import StepError
from ripresa.engine.home_assistant_actions import Rule
from ripresa.language.scalars import as_list
from ripresa.language.steps.home_assistant import TARGET_KEYS, HomeAssistantStep, StateConfirm
from ripresa.language.targets import entity_names
from ripresa.language.values import Value

MOST_NAMED_IN_LABEL = 3
# What a toggle leads to. Only a change is evidence, and here any will do.
ANY_CHANGE = {"leaves": "unavailable", "attribute": None, "moving": ()}


@dataclass(slots=True)
class Call:
    # The name that it has in the table.
    action: str
    # The websocket command.
    message: dict[str, Any]
    data: dict[str, Any]
    entity_ids: list[str]
    only_responds: bool = False
    # The action existed when the run began.
    was_known: bool = False


def render(cursor: Cursor, value: Value) -> Any:
    if "correlation_id" in value.names:
        return cursor.render(value, {"correlation_id": sending.correlation_id(cursor)})
    return cursor.render(value)


def aimed_at(message: dict[str, Any], entity_ids: list[str]) -> dict[str, Any]:
    """The same call for just these entities. A device action has only one to begin with."""
    if "service_data" not in message:
        return message
    data = {key: item for key, item in message["service_data"].items() if key not in TARGET_KEYS}
    return message | {"service_data": data | {"entity_id": entity_ids}}


def order_for(cursor: Cursor, step: HomeAssistantStep, call: Call) -> Order:
    by_entity = table.rules_by_entity(call.action, call.data, call.entity_ids)
    if owed := cursor.strand.only:
        # A debt is paid to what this run switched on, and to nothing else that the step names.
        by_entity = {name: rule for name, rule in by_entity.items() if name in owed}
        call.entity_ids = list(by_entity)
        call.message = aimed_at(call.message, call.entity_ids)
    rules = list(by_entity.values()) or [table.rule_for(call.action, call.data)]
    classes = {rule.effect for rule in rules}
    effect_class = step.effect or ("once" if "once" in classes else classes.pop())
    if call.only_responds and not step.effect:
        effect_class = "read"
    expect = {
        entity_id: expectation
        for entity_id, rule in by_entity.items()
        if (step.confirm or effect_class == "set")
        and (expectation := table.expectation(rule, call.data))
    }
    settle_s = max(rule.settle_s for rule in rules)
    timeout_s = max(rule.timeout_s for rule in rules) + _transition_s(call.data)
    request: dict[str, Any] = {
        "message": call.message,
        "was_known": call.was_known,
        "entity_ids": list(by_entity),
        "expect": expect,
        "settle_s": settle_s and settle_s + _transition_s(call.data),
    }
    if confirm := step.confirm:
        request |= _confirmation(cursor, confirm, call, by_entity, expect)
        timeout_s = render(cursor, confirm.timeout) if confirm.timeout else timeout_s
    readable = bool(request["expect"] or confirm)
    has_witness = request.get("test", {}).get("witness") is not None
    targets = [_target(name, rule) for name, rule in by_entity.items() if rule.aspect]
    if confirm and not targets:
        targets = [f"{name} {call.action}" for name in by_entity] or [call.action]
    # A script that is started beside a switch does not change which way the switch goes.
    directions = {rule.switches for rule in rules if rule.aspect}
    return Order(
        kind=HOME_ASSISTANT,
        link=HOME_ASSISTANT,
        effect_class=effect_class,
        request=request,
        label=_label(call),
        targets=targets,
        readable=readable,
        follow_up=readable and not confirm,
        has_witness=has_witness,
        witness_reliable=bool(confirm and confirm.witness_reliable),
        # The mirror misses nothing, so asking again helps only to see an unchanged witness.
        askable=has_witness,
        # With nothing to watch for, the call lasts as long as it does: a script may take an hour.
        timeout_s=timeout_s + request["settle_s"] if readable else None,
        switches=directions.pop() if len(directions) == 1 else None,
        safe=effect_class == "set" and any(rule.safe for rule in rules),
        risky=any(rule.risky for rule in rules) or rules[0].risky,
    )


def _confirmation(
    cursor: Cursor,
    confirm: StateConfirm,
    call: Call,
    by_entity: dict[str, Rule],
    expect: dict[str, Any],
) -> dict[str, Any]:
    watched = list(by_entity)
    if confirm.entity_id:
        watched = entity_names(render(cursor, confirm.entity_id))
    more = {"settle_s": render(cursor, confirm.settle)} if confirm.settle else {}
    if confirm.until or confirm.witness:
        templates = {"until": confirm.until, "witness": confirm.witness}
        names = {name for value in templates.values() if value for name in value.names}
        test = {key: value and value.source for key, value in templates.items()}
        test |= {"variables": cursor.variables(sorted(names))}
        test |= {"entity_ids": watched if confirm.entity_id else []}
        return more | {"expect": {}, "test": test}
    if watched and confirm.state is not None:
        wanted = {"values": as_list(render(cursor, confirm.state)), "attribute": None}
        moving = {name: list(rule.moving) for name, rule in by_entity.items()}
        return more | {"expect": {e: wanted | {"moving": moving.get(e, [])} for e in watched}}
    if watched and expect:
        usual = next(iter(expect.values()))
        return more | {"expect": {name: expect.get(name, usual) for name in watched}}
    if watched and call.action.endswith(".toggle"):
        return more | {"expect": dict.fromkeys(watched, ANY_CHANGE)}
    raise StepError(
        "invalid_confirm",
        f"No state is known to show {call.action}. "
        "Give 'confirm' an 'entity_id' and a 'state', an 'until' or a 'witness'.",
        fatal=True,
    )


def _transition_s(data: dict[str, Any]) -> float:
    transition = data.get("transition")
    return max(transition, 0) if isinstance(transition, int | float) else 0


def _target(entity_id: str, rule: Rule) -> str:
    return entity_id if rule.aspect == "state" else f"{entity_id} {rule.aspect}"


def _label(call: Call) -> str:
    names = [name for name in call.entity_ids if name.split(".")[0] == call.action.split(".")[0]]
    names = names or call.entity_ids
    if len(names) > MOST_NAMED_IN_LABEL:
        return f"{call.action} on {len(names)} entities"
    return f"{call.action} on {', '.join(names)}" if names else call.action
