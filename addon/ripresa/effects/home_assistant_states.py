"""Judges a call by the state that each entity should come to have."""

from contextlib import suppress
from typing import Any, Literal

from ripresa.connections.home_assistant import Json
from ripresa.connections.home_assistant_states import State, StateMirror
from ripresa.effects.driver import Report
from ripresa.effects.home_assistant_evidence import Follower, yields_to_others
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


def _steady_value(state: State, expected: Json) -> Any:
    is_unsteady = state.state in (*expected["moving"], "unknown")
    return None if is_unsteady else state.value(expected["attribute"])


class StateFollower(Follower):
    """An entity that is done with stays so, and no later send goes to it again."""

    def __init__(self, mirror: StateMirror, effect: Effect, report: Report) -> None:
        request = effect.order.request
        self._expect: dict[str, Json] = request["expect"]
        self._are_targets = self._expect.keys() <= set(request["entity_ids"])
        self._done: dict[str, Finding] = dict((effect.progress or {}).get("done", {}))
        # Of the rest: the value, if it tells anything, and the context at the last call.
        self._before: dict[str, list[Any]] = dict((effect.progress or {}).get("before", {}))
        self._noted = effect.progress or {}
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
        if reply:
            self._remember_states()
            self._note_progress()

    def _remember_states(self) -> None:
        if not (self._are_targets and yields_to_others(self.effect)):
            return
        # Until then, what an entity comes to have may be an earlier write of ours.
        is_quiet = self.mirror.clock() >= self.effect.quiet_at
        for name, expected in self._expect.items():
            if (state := self.state(name)) and not matches(expected, state):
                value = _steady_value(state, expected) if is_quiet else None
                self._before[name] = [value, state.context["id"]]
            elif name in self.missed:
                self._before.setdefault(name, [None, None])

    def _note_progress(self) -> None:
        parts = {"missed": sorted(self.missed), "done": {**self._done}, "before": {**self._before}}
        progress = {key: part for key, part in parts.items() if part}
        if progress != self._noted:
            self._noted = progress
            self.report(Progress(progress))

    def gives_way(self) -> bool:
        for name, expected in self._expect.items():
            if (state := self.state(name)) and self._changed_meanwhile(state, expected):
                self._done.setdefault(name, "changed_by_other")
        is_over = self._done.keys() == self._expect.keys()
        if is_over:
            self.tell(fresh=True, changed_by_other=True)
        return is_over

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
                if self.effect.sends > 1:
                    # The next call, which would note it, may be minutes away.
                    self._note_progress()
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
        if entity_id in self.missed and self._changed_meanwhile(state, expected):
            return "changed_by_other"
        if entity_id in self.missed:
            return "back" if order.effect_class == "set" else "pending"
        if matches(expected, state):
            return "assumed" if self.context_id or self.effect.accepted else "pending"
        is_other = self._are_targets and not order.safe and self._by_other(state, expected)
        return "changed_by_other" if is_other else "pending"

    def _changed_meanwhile(self, state: State, expected: Json) -> bool:
        """By someone else since the last call. It needs no times, which a restart makes all new."""
        if state.entity_id not in self._before or matches(expected, state):
            return False
        value, context_id = self._before[state.entity_id]
        now = _steady_value(state, expected)
        has_moved = None not in (value, now) and not _is_same(value, now, 0)
        return has_moved or (state.context["id"] != context_id and self._is_foreign(state.context))

    def _is_foreign(self, context: Json) -> bool:
        # For five seconds any change carries our call's context. After a restart, we know only
        # whose it is.
        is_ours = context["user_id"] == self.mirror.home.user_id and not context["parent_id"]
        if self.context_id:
            is_ours = context["id"] == self.context_id
        return not is_ours and bool(context["user_id"] or context["parent_id"])

    def _by_other(self, state: State, expected: Json) -> bool:
        if state.entity_id not in self.changed or state.state in (*expected["moving"], "unknown"):
            return False
        if self._is_foreign(state.context):
            return True
        if state.entity_id in self.changed_unseen:
            # It may only have been unavailable for a moment, so an "off" is sent again. But a door
            # may have met an obstacle, or been locked again by hand.
            order = self.effect.order
            return state.domain == "cover" or order.switches == "on" or bool(order.risky)
        fell_back = state.entity_id in self._matched
        return not fell_back and self.mirror.clock() >= self.effect.quiet_at
