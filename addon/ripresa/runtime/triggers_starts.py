"""Turns a trigger's firings into runs. Each run shares its commit with the trigger's new memo."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ripresa.engine import starting
from ripresa.engine.cursor import HOME_ASSISTANT
from ripresa.engine.errors import Needed, Refusal
from ripresa.engine.run import Lateness
from ripresa.engine.world import Trust
from ripresa.language.values import TemplateError, Value
from ripresa.runtime.outside import LATE_KEY
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.transaction import Transaction

# Firings of one trigger that may wait for their commit.
MAX_WAITING = 1000
ON_TIME_S = 1.0
# These fire at the wrong moment if the clock is wrong.
BY_THE_CLOCK = frozenset({"cron", "time", "time_pattern", "sun", "calendar"})


@dataclass(slots=True)
class _Firing:
    data: dict[str, Any]
    # The flow's `trigger_variables`, and the trigger's own `variables`.
    known: dict[str, Any]
    own: dict[str, Value]
    # By the steady clock.
    happened_at: float


class Starter:
    def __init__(self, runtime: Runtime, flow: str, note: str, changed: Callable[[], None]) -> None:
        self._runtime = runtime
        self.flow = flow
        self._note = note
        self._changed = changed
        # The newest, which may not be stored yet.
        self.memo: Any = runtime.journal.note(note)
        # A start may wait for Home Assistant. No later memo may pass it, or a crash would lose it.
        self._line: deque[tuple[_Firing | None, Any]] = deque()
        self._waiting = 0

    def remember(self, memo: Any) -> None:
        if memo != self.memo:
            self._join_line(None, memo)

    def fire(
        self, known: dict[str, Any], own: dict[str, Value], data: dict[str, Any], memo: Any
    ) -> None:
        intake, by_clock = self._runtime.intake, data["platform"] in BY_THE_CLOCK
        # The clock makes no flood, and must not suffer from another trigger's.
        if self._waiting >= MAX_WAITING or not (by_clock or intake.takes_firings):
            refusal = Refusal("overloaded", "Its trigger fires faster than runs can start.")
            intake.drops.add(self.flow, refusal)
            self.remember(memo)
            return
        self._waiting += 1
        firing = _Firing(data, known, own, self._runtime.around.steady() - data.pop(LATE_KEY, 0))
        if memo is None and self.memo is None and not self._line:
            # With no memo to keep in order, a burst can share one commit.
            intake.firing(partial(self._start, firing), self._started, in_line=not by_clock)
        else:
            self._join_line(firing, memo)

    def _join_line(self, firing: _Firing | None, memo: Any) -> None:
        self.memo = memo
        if len(self._line) > 1 and self._line[-1][0] is None:
            self._line.pop()
        self._line.append((firing, memo))
        if len(self._line) == 1:
            self._submit_first()
        self._changed()

    def _submit_first(self) -> None:
        firing, memo = self._line[0]

        def apply(world: Transaction, answers: dict[str, Any]) -> Refusal | None:
            if world.journal.note(self._note) != memo:
                world.set_note(self._note, memo)
            return self._start(firing, world, answers) if firing else None

        def done(refusal: Refusal | None) -> None:
            self._line.popleft()
            if self._line:
                self._submit_first()
            if firing:
                self._started(refusal)

        self._runtime.intake.firing(apply, done, in_line=False)

    def _start(
        self, firing: _Firing, world: Transaction, answers: dict[str, Any]
    ) -> Refusal | None:
        """A refusal is returned. Raising it would throw the memo away too."""
        kind = firing.data["platform"]
        late_s = self._runtime.around.steady() - firing.happened_at
        blind = kind in BY_THE_CLOCK and world.clock is not Trust.TRUSTED
        late = Lateness(late_s if late_s > ON_TIME_S else 0, world.epoch if blind else None)
        try:
            request = starting.Start(self.flow, _input(firing, world, answers), late=late)
            request.source = kind
            request.states = self._runtime.around.states_at(firing.data)
            run = starting.start(world, request, answers)
        except TemplateError as error:
            return Refusal("invalid_input", f"In the trigger's variables: {error}")
        except Refusal as refusal:
            # Conditions that do not hold are the flow working as it was written.
            return None if refusal.code == "not_allowed" else refusal
        if isinstance(run, starting.Duplicate):
            return Refusal("duplicate", f"Its idempotency key was used by run {run.id}.")
        return None

    def _started(self, refusal: Refusal | None) -> None:
        self._waiting -= 1
        if refusal:
            self._runtime.intake.drops.add(self.flow, refusal)


def _input(firing: _Firing, world: Transaction, answers: dict[str, Any]) -> dict[str, Any]:
    values = {"trigger": firing.data}
    for name, value in firing.own.items():
        variables, context = firing.known | values, world.context(world.new_token())
        key = f"trigger variable {name}"
        if value.is_local:
            rendered = value.render(variables, context)
        elif world.link(HOME_ASSISTANT) is None:
            raise TemplateError(f"'{name}' needs Home Assistant, which is not set up.")
        elif key not in answers:
            raise Needed(key, "render", (value, variables, context), HOME_ASSISTANT)
        elif isinstance(rendered := answers[key], Exception):
            raise TemplateError(str(rendered))
        values[name] = rendered
    return values
