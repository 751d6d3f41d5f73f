"""What a call does in the simulated Home Assistant."""

import json
from collections.abc import Iterator
from typing import Any

from ripresa.connections.home_assistant import Json
from ripresa.drill.scenario import as_state
from ripresa.drill.stand_ins.entities import Entities
from ripresa.drill.stand_ins.stage import Stage
from ripresa.engine import home_assistant_actions as table
from ripresa.engine.effect import Effect
from ripresa.engine.steps.home_assistant_order import aimed_at
from ripresa.language.definition import Definition
from ripresa.language.steps.home_assistant import ActionStep
from ripresa.language.targets import REGISTRY_ID

_STEPS = {"increment": 1, "decrement": -1}
_OPPOSITES = {"off": "on", "closed": "open", "open": "closed", "locked": "unlocked"}
_OPPOSITES |= {"unlocked": "locked", "disarmed": "armed_away"}


def _registry_entries(tree: Any) -> Iterator[tuple[str, str]]:
    """Device actions and triggers name an entity by its registry ID, and give its domain."""
    if isinstance(tree, dict) and REGISTRY_ID.fullmatch(key := str(tree.get("entity_id"))):
        yield key, f"{tree.get('domain', 'sensor')}.entity_{key[:8]}"
    if isinstance(tree, dict | list):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from _registry_entries(item)


class Actions:
    def __init__(self, stage: Stage, entities: Entities, flows: list[Definition]) -> None:
        self._stage, self._entities = stage, entities
        self._flows = flows
        self.registry = dict(_registry_entries([json.loads(flow.document) for flow in flows]))
        self._calls: list[Effect] = []

    def services(self) -> Json:
        """Every action that a flow names exists."""
        scripted = self._stage.scenario.actions
        steps = [step for definition in self._flows for _, step in definition.flow.steps()]
        named = [
            s.action.source for s in steps if isinstance(s, ActionStep) and s.action.is_constant
        ]
        domains: Json = {}
        for action in (*named, *scripted):
            about: Json = {}
            if table.rule_for(action, {}).effect == "read":
                about = {"response": {"optional": False}}
            elif action in scripted and scripted[action].response is not None:
                about = {"response": {"optional": True}}
            domain, _, name = action.partition(".")
            domains.setdefault(domain, {})[name] = about
        return domains

    def expect(self, effect: Effect) -> None:
        """An entity that the scenario leaves out begins in a state that the call will change."""
        self._calls.append(effect)
        request = effect.order.request
        for entity_id in (*request["expect"], *request["entity_ids"]):
            if entity_id not in self._entities.all:
                [wanted, *_] = request["expect"].get(entity_id, {}).get("values", ["on"])
                is_number = entity_id.partition(".")[0] in ("counter", "input_number", "number")
                state = "0" if is_number else _OPPOSITES.get(str(wanted), "off")
                self._entities.begin(entity_id, state, {})

    def _effect_behind(self, message: Json) -> Effect:
        """A resend may go to only some of the first call's entities."""
        sent = [(call, call.order.request["message"]) for call in reversed(self._calls)]
        alike = [(call, own) for call, own in sent if aimed_at(own, []) == aimed_at(message, [])]
        return next((call for call, own in alike if own == message), alike[0][0])

    def carry_out(self, message: Json) -> Json:
        stage, effect = self._stage, self._effect_behind(message)
        order, data = effect.order, message.get("service_data", {})
        action = order.label.partition(" on ")[0]
        context_id = f"call {len(stage.landed)}"
        narrowed = data["entity_id"] if message != order.request["message"] else None
        for entity_id, expected in order.request["expect"].items():
            is_foreseen = "values" in expected or action.endswith(".turn_on")
            if is_foreseen and (narrowed is None or entity_id in narrowed):
                self._bring(entity_id, expected, context_id, order.switches)
        for entity_id in order.request["entity_ids"]:
            self._nudge(entity_id, action.partition(".")[2], context_id)
        # The table knows some actions for what they are, whatever a flow declares.
        rule = table.rule_for(action, data)
        nature = (
            order.effect_class if rule is table.UNKNOWN or action in table.GENERIC else rule.effect
        )
        is_ignored = nature == "deduplicated" and effect.correlation_id in stage.landed
        if nature in ("once", "deduplicated") and not is_ignored:
            stage.act(order.label, "call", message)
        elif nature == "set" and not order.request["expect"]:
            stage.leave(", ".join(order.targets) or order.label, action, order.switches)
        script = stage.scenario.actions.get(action)
        if script and not is_ignored:
            self._entities.apply(script.states)
        if message.get("return_response") and not (script and script.response is not None):
            stage.lack(f"What {action} responds. Add actions: {{{action}: {{response: ...}}}}.")
        stage.succeed(effect.correlation_id)
        response = script.response if script and message.get("return_response") else None
        return {"context": {"id": context_id}, "response": response}

    def _bring(self, entity_id: str, expected: Json, context_id: str, switches: str | None) -> None:
        [value, *_], attribute = expected.get("values", ["on"]), expected["attribute"]
        if attribute:
            self._entities.set(entity_id, None, {attribute: value}, context_id)
        else:
            self._entities.set(entity_id, as_state(value), {}, context_id)
        self._stage.leave(f"{entity_id} {attribute or ''}".strip(), value, switches)

    def _nudge(self, entity_id: str, verb: str, context_id: str) -> None:
        """The actions whose outcome depends on how the entity stands."""
        state = self._entities.all[entity_id].state
        if verb == "toggle":
            state = _OPPOSITES.get(state, "off")
        elif verb in _STEPS and state.lstrip("-").replace(".", "", 1).isdecimal():
            state = f"{float(state) + _STEPS[verb]:g}"
        elif verb == "press":
            state = self._entities.render("{{ now().isoformat() }}", {})
        else:
            return
        self._entities.set(entity_id, state, {}, context_id)
        self._stage.leave(entity_id, state)
