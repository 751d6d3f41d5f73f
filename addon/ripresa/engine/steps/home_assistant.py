"""Steps that Home Assistant carries out: actions, device actions, events and scenes."""

from collections.abc import Callable, Iterator
from typing import Any

from ripresa.engine import home_assistant_actions as table
from ripresa.engine import ledger, sending
from ripresa.engine.compatibility import DEPENDENCIES, Dependency
from ripresa.engine.cursor import HOME_ASSISTANT, Charge, Cursor, handles
from ripresa.engine.debts import SWITCHING, Switching
from ripresa.engine.effect import Order
from ripresa.engine.errors import StepError
from ripresa.engine.steps.home_assistant_order import Call, order_for, render
from ripresa.language.errors import brief
from ripresa.language.steps.home_assistant import (
    ACTION_NAME,
    TARGET_KEYS,
    ActionStep,
    ConversationResponseStep,
    DeviceActionStep,
    EventStep,
    HomeAssistantStep,
    SceneStep,
)
from ripresa.language.targets import REGISTRY_ID, entity_names, names_a_group
from ripresa.language.templates.revival import for_home_assistant
from ripresa.language.values import TemplateError, Text, Value, is_template

# What the runtime is asked, and what `World.fingerprint` is asked about.
ASK_ENTITY_IDS = "home_assistant.entity_ids"
ASK_TARGETED = "home_assistant.targeted"
ASK_RESPONSE = "home_assistant.response"
ACTION_PIN = "home_assistant_action"

# Home Assistant reads `{{ x | to_json }}` back into a mapping, but these get it as the text it was.
TEXT_KEYS = {
    **dict.fromkeys(table.MESSAGE_DOMAINS, ("message", "title")),
    "mqtt": ("payload",),
    "input_text": ("value",),
    "text": ("value",),
}
SCENE_MEMBERS = Value(
    "{{ states.scene | selectattr('entity_id', 'in', scenes) | map(attribute='attributes')"
    " | map(attribute='entity_id', default=[]) | map('list') | list }}"
)


def _mapping(
    cursor: Cursor, value: Value | None, text_keys: tuple[str, ...] = ()
) -> dict[str, Any]:
    if value is None:
        return {}
    source, texts = value.source, {}
    if isinstance(source, dict) and (keys := [k for k in text_keys if is_template(source.get(k))]):
        texts = {key: render(cursor, Text(source.pop(key))) for key in keys}
        value = Value(source)
    rendered = render(cursor, value)
    if not isinstance(rendered, dict):
        raise TemplateError(f"{brief(source)} must give a mapping, not {brief(rendered)}.")
    return rendered | texts


def _entity_ids(cursor: Cursor, given: Any) -> list[str]:
    names = entity_names(given)
    if any(map(REGISTRY_ID.fullmatch, names)):
        return list(cursor.ask(ASK_ENTITY_IDS, names, HOME_ASSISTANT))
    return names


def _reached(cursor: Cursor, action: str, data: dict[str, Any]) -> list[str]:
    target = {key: data[key] for key in TARGET_KEYS if key in data}
    named = [name for name in entity_names(target.get("entity_id")) if "." in name]
    is_followed = action in table.GENERIC or table.rule_for(action, data).aspect is not None
    if is_followed and target.get("entity_id") == "all":
        every = f"states.{action.partition('.')[0]} | map(attribute='entity_id') | list"
        return list(cursor.render(Value("{{ " + every + " }}")))
    if is_followed and (target.keys() - {"entity_id"} or names_a_group(target)):
        return list(cursor.ask(ASK_TARGETED, target, HOME_ASSISTANT))
    return named


def _scene_members(cursor: Cursor, call: Call) -> list[str]:
    if call.action == "scene.apply" and isinstance(call.data.get("entities"), dict):
        return list(map(str, call.data["entities"]))
    if call.action != "scene.turn_on":
        return []
    found = cursor.render(SCENE_MEMBERS, {"scenes": call.entity_ids})
    return [name for members in found for name in entity_names(members)]


def _action_call(cursor: Cursor, step: ActionStep) -> Call:
    try:
        action = render(cursor, step.action).lower()
        if not ACTION_NAME.fullmatch(action):
            raise TemplateError(f"{brief(action)} is not an action, such as 'light.turn_on'.")
        text_keys = TEXT_KEYS.get(action.partition(".")[0], ())
        target = _mapping(cursor, step.target)
        data = _mapping(cursor, step.data, text_keys)
        data |= _mapping(cursor, step.data_template, text_keys)
        if step.entity_id:
            target["entity_id"] = render(cursor, step.entity_id)
    except TemplateError as error:
        # Unlike other template errors, these give way to `continue_on_error` in Home Assistant.
        raise StepError("template_error", str(error)) from error
    if "entity_id" in target:
        names = _entity_ids(cursor, target["entity_id"])
        target["entity_id"] = names[0] if names in (["all"], ["none"]) else names
    domain, _, service = action.partition(".")
    # In one mapping, as Home Assistant's own scripts hand them on.
    data |= target
    message = {"type": "call_service", "domain": domain, "service": service, "service_data": data}
    call = Call(action, message, data, _reached(cursor, action, data))
    if step.response_variable:
        response = cursor.ask(ASK_RESPONSE, action, HOME_ASSISTANT)
        call.only_responds = response == "only"
        message["return_response"] = response != "none"
    call.was_known = f"{ACTION_PIN}:{action}" in cursor.run.pins
    return call


def _device_action_name(step: DeviceActionStep) -> str:
    kind = (step.model_extra or {}).get("type")
    name = f"{step.domain}.{kind.source if kind else 'device_action'}"
    return table.DEVICE_ACTIONS.get(name, name)


def _device_call(cursor: Cursor, step: DeviceActionStep) -> Call:
    own = Value(step.model_extra or {})
    keys = own.with_secrets(cursor.world.context(""))
    prelude, variables = for_home_assistant(own.names, frozenset(), cursor.variables(own.names))
    config = {key: prelude + item if is_template(item) else item for key, item in keys.items()}
    config |= {"device_id": step.device_id, "domain": step.domain}
    message = {"type": "execute_script", "sequence": [config], "variables": variables}
    return Call(
        _device_action_name(step), message, keys, _entity_ids(cursor, keys.get("entity_id"))
    )


def _event_call(cursor: Cursor, step: EventStep) -> Call:
    try:
        data = {key: render(cursor, value) for key, value in step.event_data.items()}
    except TemplateError as error:
        # Home Assistant fires it all the same.
        cursor.log("template_error", str(error))
        data = {}
    message = {"type": "fire_event", "event_type": step.event, "event_data": data}
    return Call(f"event {step.event}", message, {}, [])


def _scene_call(_cursor: Cursor, step: SceneStep) -> Call:
    data = {"entity_id": step.scene}
    message = {
        "type": "call_service",
        "domain": "scene",
        "service": "turn_on",
        "service_data": data,
    }
    return Call("scene.turn_on", message, data, [step.scene])


CALLS: dict[type[HomeAssistantStep], Callable[[Cursor, Any], Call]] = {
    ActionStep: _action_call,
    DeviceActionStep: _device_call,
    EventStep: _event_call,
    SceneStep: _scene_call,
}


def describe(cursor: Cursor, step: HomeAssistantStep) -> Order:
    call = CALLS[type(step)](cursor, step)
    order = order_for(cursor, step, call)
    if any(name.startswith(table.RISKY_DOMAINS) for name in _scene_members(cursor, call)):
        order.risky = True
    return order


@handles(*CALLS, charge=Charge.RESERVED)
def perform(cursor: Cursor, step: HomeAssistantStep) -> None:
    try:
        result = sending.perform(cursor, lambda: describe(cursor, step))
    except StepError as error:
        effect = ledger.effect_of(cursor)
        if effect and effect.order.request["message"].get("return_response"):
            # As in Home Assistant, there is then no response to put in the variable.
            error.result = None
        raise
    if result:
        cursor.finish(result.report() if result.value is None else result.value)


@handles(ConversationResponseStep, charge=Charge.AT_ONCE)
def set_conversation_response(cursor: Cursor, step: ConversationResponseStep) -> None:
    response = step.set_conversation_response
    cursor.finish(output=response and cursor.render(response))


def _action_may_switch(step: ActionStep, direction: str) -> bool:
    if not step.action.is_constant or step.safe:
        return True
    action, sources = step.action.source, [v.source for v in (step.data, step.data_template) if v]
    if action not in table.GENERIC and all(isinstance(source, dict) for source in sources):
        data = {key: item for source in sources for key, item in source.items()}
        if Value([data.get(key) for key in table.DECIDING_KEYS]).is_constant:
            return table.rule_for(action, data).switches == direction
    return table.may_switch(action, direction)


def _named_by_action(step: ActionStep) -> Iterator[str]:
    for value in (step.target, step.data):
        source = value.source if value else {}
        for key in TARGET_KEYS[:-1]:
            given = source.get(key) if isinstance(source, dict) else None
            yield from [str(given)] if is_template(given) else entity_names(given)


def _dependencies(step: HomeAssistantStep) -> Iterator[Dependency]:
    yield Dependency(f"{HOME_ASSISTANT}:user", "credentials_changed", "The Home Assistant user")
    if isinstance(step, ActionStep) and step.action.is_constant:
        name = step.action.source
        label = f"The Home Assistant action '{name}'"
        yield Dependency(f"{ACTION_PIN}:{name}", "action_changed", label)


SWITCHING[ActionStep] = Switching(HOME_ASSISTANT, describe, _action_may_switch, _named_by_action)
SWITCHING[DeviceActionStep] = Switching(
    HOME_ASSISTANT,
    describe,
    lambda step, direction: table.may_switch(_device_action_name(step), direction),
    lambda step: [f"device {step.device_id}"],
)
DEPENDENCIES.update(dict.fromkeys(CALLS, _dependencies))
