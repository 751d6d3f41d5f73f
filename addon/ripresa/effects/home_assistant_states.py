"""Judges a call by the state that each entity should come to have."""

from contextlib import suppress
from typing import Any, Literal

from ripresa.connections.home_assistant import Json
from ripresa.connections.home_assistant_states import State, StateMirror
from ripresa.effects.driver import Report
from ripresa.effects.home_assistant_evidence import Follower
from ripresa.engine.effect import Effect, Outcome, Progress
from ripresa.engine.steps.home_assistant_order import ANY_CHANGE, aimed_at

Finding = Literal["shown", "assumed", "changed_by_other", "away", "back", "pending"]
CONCLUSIVE = ("shown", "assumed", "changed_by_other")


def matches(expected: Json, state: State) -> bool:
    value = state.value(expected["attribute"])
    if "leaves" in expected:
        return value not in (expected["leaves"], "unknown")
    tolerance = expected.get("tolerance", 0)
    return any(_is_same(wanted, value, tolerance) for wanted in expected["values"])


def _is_same(wanted: Any, value: Any, tolerance: float) -> bool:
    with suppress(TypeError, ValueError):
        return abs(float(wanted) - float(value)) <= tolerance
    return str(wanted) == str(value)


class StateFollower(Follower):
    """An entity that is done with stays so, and no later send goes to it again."""

    def __init__(self, mirror: StateMirror, effect: Effect, report: Report) -> None:
        request = effect.order.request
        self._expect: dict[str, Json] = request["expect"]
        self._are_targets = self._expect.keys() <= set(request["entity_ids"])
        self._done: dict[str, Finding] = dict((effect.progress or {}).get("done", {}))
        # Those that have changed to the expected state since the send, whatever they have now.
        self._matched: set[str] = set()
        super().__init__(mirror, effect, report, list(self._expect))

    def differs(self, old: State, new: State) -> bool:
        expected = self._expect[new.entity_id]
        if old.value(expected["attribute"]) == new.value(expected["attribute"]):
            return False
        if matches(expected, new):
            self._matched.add(new.entity_id)
        return True

    def calling(self) -> None:
        self._matched.clear()
        super().calling()

    def called(self, reply: Json | None) -> None:
        super().called(reply)
        progress = {"missed": sorted(self.missed), "done": dict(self._done)}
        if reply and progress != (self.effect.progress or {"missed": [], "done": {}}):
            self.report(Progress(progress))

    def narrowed(self, message: Json) -> Json:
        if not self._done or not self._are_targets:
            return message
        return aimed_at(message, [name for name in self._expect if name not in self._done])

    async def examine(self) -> None:
        found = {name: self._done.get(name) or self._finding(name) for name in self._expect}
        kinds = set(found.values())
        if not kinds.issubset(CONCLUSIVE):
            self.unsettle()
            # Until then an earlier write of ours may still arrive and undo what we see.
            if self.mirror.clock() >= self.effect.quiet_at:
                self._done = {name: kind for name, kind in found.items() if kind in CONCLUSIVE}
            self._tell_unfinished(found)
        elif "changed_by_other" in kinds:
            self.tell(fresh=True, changed_by_other=True)
        elif "shown" in kinds:
            if self.has_settled():
                self.tell(fresh=True, landed=True)
        elif self.is_asked:
            self.tell(fresh=True)
        elif self.has_settled():
            self.tell(fresh=False, landed=True, online=True)

    def _tell_unfinished(self, found: dict[str, Finding]) -> None:
        back = [name for name, kind in found.items() if kind == "back"]
        if back or "away" in found.values():
            self.tell(fresh=False, online=False)
        elif self.is_asked:
            self.tell(fresh=True)
        if back:
            # Nothing more will come of the send, so there is no use in waiting for its timeout.
            self.report(Outcome("lost", message=f"{back[0]} was unavailable"))
            if self.is_asked:
                self.tell(fresh=True)
            self.tell(fresh=False, online=True)

    def _finding(self, entity_id: str) -> Finding:
        state, expected = self.state(entity_id), self._expect[entity_id]
        order = self.effect.order
        if state is None:
            return "away"
        # A relay that pulses is off again at once, and must not be pulsed twice for that.
        pulsed = entity_id in self._matched and not (order.safe or order.request["settle_s"])
        if (pulsed or matches(expected, state)) and self.shows(entity_id):
            # Any change shows a toggle, so dropping out while we were down would pass for one.
            is_any = expected.get("leaves") == ANY_CHANGE["leaves"]
            return "pending" if is_any and entity_id in self.changed_unseen else "shown"
        if entity_id in self.missed:
            return "back" if order.effect_class == "set" else "pending"
        if matches(expected, state):
            return "assumed" if self.context_id or self.effect.accepted else "pending"
        is_other = self._are_targets and not order.safe and self._by_other(state, expected)
        return "changed_by_other" if is_other else "pending"

    def _by_other(self, state: State, expected: Json) -> bool:
        if state.entity_id not in self.changed or state.state in (*expected["moving"], "unknown"):
            return False
        context = state.context
        # For five seconds any change carries our call's context. After a restart, we know only
        # whose it is.
        is_ours = context["user_id"] == self.mirror.home.user_id and not context["parent_id"]
        if self.context_id:
            is_ours = context["id"] == self.context_id
        if not is_ours and (context["user_id"] or context["parent_id"]):
            return True
        if state.entity_id in self.changed_unseen:
            # It may only have been unavailable for a moment, so an "off" is sent again. But a door
            # may have met an obstacle, or been locked again by hand.
            order = self.effect.order
            return state.domain == "cover" or order.switches == "on" or bool(order.risky)
        fell_back = state.entity_id in self._matched
        return not fell_back and self.mirror.clock() >= self.effect.quiet_at
