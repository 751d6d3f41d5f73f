"""The simulated Home Assistant's entities, and the templates and conditions that read them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time
from functools import cache, lru_cache
from typing import Any

import jinja2

from ripresa.drill.scenario import EntityState, States, as_state
from ripresa.drill.stand_ins.stage import Stage
from ripresa.language.scalars import as_list, as_seconds
from ripresa.language.templates import results
from ripresa.language.templates.limits import RENDERING, Rendering
from ripresa.language.templates.sandbox import Sandbox
from ripresa.language.values import TemplateError

LONG_AGO_S = 3600.0
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


@dataclass
class Entity:
    entity_id: str
    state: str
    attributes: dict[str, Any]
    last_changed: datetime
    last_updated: datetime
    context_id: str

    @property
    def name(self) -> str:
        return str(self.attributes.get("friendly_name", self.entity_id.partition(".")[2]))


class _States:
    """`states("light.hall")`, `states["light.hall"]` and `states.light.hall`."""

    def __init__(self, entities: "Entities", domain: str = "") -> None:
        self._entities, self._domain = entities, domain

    def __call__(self, entity_id: str, **_: Any) -> str:
        return self._entities.read(entity_id).state

    def __getitem__(self, key: str) -> Any:
        name = self._domain + key
        return self._entities.read(name) if "." in name else _States(self._entities, f"{key}.")

    def __iter__(self) -> Iterator[Entity]:
        names = [name for name in sorted(self._entities.all) if name.startswith(self._domain)]
        return map(self._entities.read, names)


@cache
def _sandbox() -> Sandbox:
    sandbox = Sandbox()
    for name in ("states", "state_attr", "has_value", "is_state", "is_state_attr"):
        call = jinja2.pass_context(lambda seen, *given, name=name: seen[name](*given))
        sandbox.filters[name] = sandbox.tests[name] = call
    return sandbox


@lru_cache(maxsize=1024)
def _compiled(source: str) -> jinja2.Template:
    return _sandbox().from_string(_sandbox().with_limits(_sandbox().parse(source)))


class Entities:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.all: dict[str, Entity] = {}
        self.on_change: Callable[[Entity], None] = lambda _: None
        # Those that the last template read.
        self.were_read: list[str] = []
        self._long_ago = datetime.fromtimestamp(stage.home.wall() - LONG_AGO_S, UTC)
        self.apply(stage.scenario.states, self.begin)

    def begin(self, entity_id: str, state: str | None, attributes: dict[str, Any]) -> None:
        """Makes an entity that has stood like this since before the run."""
        then = self._long_ago
        self.all[entity_id] = Entity(entity_id, state or "on", attributes, then, then, "")

    def apply(self, states: States, how: Callable[..., None] | None = None) -> None:
        for entity_id, given in states.items():
            wanted = EntityState.of(given)
            state = wanted.state.source
            if not wanted.state.is_constant:
                state = self.render(state, {})
            (how or self.set)(entity_id, as_state(state), wanted.attributes)

    def set(
        self, entity_id: str, state: str | None, attributes: dict[str, Any], context_id: str = ""
    ) -> None:
        now = datetime.fromtimestamp(self._stage.home.wall(), UTC)
        old = self.all.get(entity_id) or Entity(entity_id, "", {}, now, now, "")
        state, attributes = state or old.state, old.attributes | attributes
        if (state, attributes) != (old.state, old.attributes) or entity_id not in self.all:
            changed = now if state != old.state else old.last_changed
            new = self.all[entity_id] = Entity(
                entity_id, state, attributes, changed, now, context_id
            )
            self.on_change(new)

    def read(self, entity_id: str) -> Entity:
        self.were_read.append(entity_id)
        if entity_id not in self.all:
            self._stage.lack(f"The state of {entity_id}. Add states: {{{entity_id}: ...}}.")
            self.begin(entity_id, "unknown", {})
        return self.all[entity_id]

    def render(self, source: str, variables: dict[str, Any]) -> Any:
        """Raises TemplateError."""
        read, scenario = self.read, self._stage.scenario
        functions = {
            "states": _States(self),
            "state_attr": lambda name, key: read(name).attributes.get(key),
            "is_state": lambda name, wanted: read(name).state in as_list(wanted),
            "is_state_attr": lambda name, key, wanted: read(name).attributes.get(key) == wanted,
            "has_value": lambda name: read(name).state not in ("unknown", "unavailable"),
        } | {name: lambda *_, v=value, **__: v for name, value in scenario.functions.items()}
        self.were_read = []
        token = RENDERING.set(Rendering(self._stage.context()))
        try:
            return results.parse(_compiled(source).render(functions | variables).strip())
        except Exception as error:
            self._stage.lack(
                f"A template fails in the drill: {error}. If it calls a function that only Home "
                "Assistant has, add functions: {<name>: <what it gives>}. If it reads more of its "
                "trigger, add input: {trigger: {...}}."
            )
            raise TemplateError(str(error)) from error
        finally:
            RENDERING.reset(token)

    def holds(self, condition: dict[str, Any], variables: dict[str, Any]) -> bool:
        kind = condition["condition"]
        if kind in self._stage.scenario.conditions:
            return self._stage.scenario.conditions[kind]
        if kind in ("and", "or", "not"):
            parts = [one for one in condition["conditions"] if one.get("enabled", True)]
            found = (self.holds(part, variables) for part in parts)
            return all(found) if kind == "and" else any(found) == (kind == "or")
        if kind == "template":
            return str(self.render(str(condition["value_template"]), variables)).lower() == "true"
        if kind == "trigger":
            return variables.get("trigger", {}).get("id") in condition["id"]
        if kind in ("state", "numeric_state"):
            test = self._has_state if kind == "state" else self._is_within
            each = (test(self.read(name), condition) for name in as_list(condition["entity_id"]))
            return any(each) if condition.get("match") == "any" else all(each)
        if kind == "time":
            return self._is_time(condition)
        self._stage.lack(f"Whether a '{kind}' condition holds. Add conditions: {{{kind}: true}}.")
        return True

    def _has_state(self, entity: Entity, condition: dict[str, Any]) -> bool:
        wanted = as_list(condition["state"])
        if "attribute" in condition:
            return entity.attributes.get(condition["attribute"]) in wanted
        lasted_s = self._stage.home.wall() - entity.last_changed.timestamp()
        held = "for" not in condition or lasted_s >= as_seconds(condition["for"])
        return held and entity.state in map(as_state, wanted)

    def number(self, given: Any) -> float:
        """A limit may be another entity."""
        is_entity = isinstance(given, str) and given[:1].isalpha()
        return float(self.read(given).state if is_entity else given)

    def _is_within(self, entity: Entity, condition: dict[str, Any]) -> bool:
        value = entity.attributes.get(condition.get("attribute", ""), entity.state)
        if "value_template" in condition:
            value = self.render(condition["value_template"], {"state": entity})
        try:
            low, high = condition.get("above", "-inf"), condition.get("below", "+inf")
            return self.number(low) < float(value) < self.number(high)
        except (TypeError, ValueError):
            return False

    def _is_time(self, condition: dict[str, Any]) -> bool:
        def moment(given: str) -> time:
            text = self.read(given).state if given[:1].isalpha() else given
            hour, minute, second, *_ = (*map(int, text.split(":")), 0)
            return time(hour, minute, second)

        now = datetime.fromtimestamp(self._stage.home.wall(), self._stage.home.zone)
        after = moment(condition.get("after", "0:00"))
        before = moment(condition["before"]) if "before" in condition else time.max
        is_within = after <= now.time() < before or (
            before < after and not before <= now.time() < after
        )
        return is_within and _WEEKDAYS[now.weekday()] in as_list(
            condition.get("weekday", [*_WEEKDAYS])
        )
