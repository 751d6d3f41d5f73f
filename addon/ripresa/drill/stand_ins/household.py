"""Whoever answers a run's questions, and makes happen what it waits for."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ripresa.drill.devices.device import encode
from ripresa.drill.scenario import as_state
from ripresa.drill.simulation import PREFIX
from ripresa.drill.stand_ins.home_assistant import Core
from ripresa.drill.stand_ins.stage import Stage
from ripresa.engine import debts
from ripresa.engine.run import Question, Run, Wait
from ripresa.language.scalars import as_list
from ripresa.language.values import Text

# An event exists only at its moment, so it comes again until the engine has heard it.
REPEAT_S = 1.0
MAX_REPEATS = 5000


@dataclass(frozen=True, slots=True)
class Hold:
    step: str
    cause: str
    message: str
    answer: str
    advice: str


class Household:
    def __init__(
        self, stage: Stage, core: Core, name_step: Callable[[Run, str | None], str]
    ) -> None:
        self._name_step = name_step
        self._stage, self._core, self._home = stage, core, stage.home
        self._reaction_s = stage.scenario.reaction.seconds
        self._seen: set[object] = set()
        self.holds: list[Hold] = []

    def look_at(self, run: Run) -> None:
        for question in run.questions.values():
            if self._is_new(question.id):
                (self._decide if question.kind == "approval" else self._resolve)(run, question)
        for strand in run.strands.values():
            wait = strand.wait
            if wait and wait.kind in ("signal", "trigger") and self._is_new((run.id, wait.token)):
                if wait.kind == "signal":
                    self._signal(run, wait)
                else:
                    self._later(self._trigger, run.id, strand.id, wait, 0)

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _later(self, *call: Any) -> None:
        self._home.loop.call_later(self._reaction_s, *call)

    def _send(self, verb: str, **fields: Any) -> None:
        publish = self._home.network.publish
        self._later(partial(publish, f"{PREFIX}/cmd/{verb}", json.dumps(fields).encode(), qos=1))

    def _decide(self, run: Run, question: Question) -> None:
        if (verb := self._stage.scenario.approvals) != "ignore":
            self._send(verb, approval_id=question.id, token=question.token, by="drill")

    def _resolve(self, run: Run, hold: Question) -> None:
        """They go and look, and answer truthfully."""
        if hold.cause == "in_doubt":
            choice = "landed" if hold.detail["correlation_id"] in self._stage.landed else "resend"
            advice = "Add a 'confirm' with a witness, so that the device can answer instead."
            if hold.detail["readable"]:
                advice = "Add a witness that can be asked for, and 'witness_reliable' if it is."
            advice += " Or set 'on_doubt: skip', if it matters little that it is left out."
        elif hold.cause == "late":
            choice, advice = "run", "Set 'late' to run, skip or cancel, or raise 'late_after'."
        else:
            choice, advice = hold.choices[0], ""
        on = self._stage.switched_on
        if on and not self._home.runtime.read(lambda world: debts.owes(world, run)):
            advice += (
                f" Meanwhile {', '.join(sorted(on))} stays on: add 'finally' to switch it off."
            )
        step = self._name_step(run, hold.step)
        self.holds.append(Hold(step, hold.cause or "", hold.message, choice, advice.strip()))
        self._send("resolve", hold_id=hold.id, choice=choice, token=hold.token)

    def _signal(self, run: Run, wait: Wait) -> None:
        """Those that the scenario has data for, else all that would do."""
        given = self._stage.scenario.signals
        names = [name for name in wait.detail["names"] if name in given] or wait.detail["names"]
        for name in names:
            self._send("signal", run_id=run.id, name=name, data=given.get(name))

    def _trigger(self, run_id: str, strand_id: int, wait: Wait, repeats: int) -> None:
        """The first of the wait's triggers comes true, unless the scenario moves the states."""
        assert wait.watch
        spec, scenario = wait.watch.specs[0], self._stage.scenario
        kind, context = spec["trigger"], self._stage.context()
        if "entity_id" in spec and kind in ("state", "numeric_state"):
            [entity_id, *_] = as_list(spec["entity_id"])
            if not any(entity_id in change.states for change in scenario.changes):
                self._move(entity_id, spec)
            return
        if kind in ("cron", "template") or not self._still_waits(run_id, strand_id, wait):
            return
        if kind == "mqtt":
            topic, payload = (
                Text(spec.get(key, "")).render(wait.watch.variables, context)
                for key in ("topic", "payload")
            )
            given = scenario.triggers.get(kind, {})
            topic = given.get("topic", topic.replace("+", "any").replace("#", "any"))
            self._home.network.publish(topic, encode(given.get("payload", payload)))
        elif self._core.link:
            event = {"event_type": spec.get("event_type"), "data": spec.get("event_data", {})}
            data = {"event": event} if kind == "event" else {}
            self._core.link.fire(kind, data | scenario.triggers.get(kind, {}))
        if repeats < MAX_REPEATS:
            self._home.loop.call_later(
                REPEAT_S, self._trigger, run_id, strand_id, wait, repeats + 1
            )

    def _still_waits(self, run_id: str, strand_id: int, wait: Wait) -> bool:
        if not self._home.is_running:
            return True
        run = self._home.runtime.store.run(run_id, keep=False)
        strand = run and run.strands.get(strand_id)
        return bool(strand and strand.wait and strand.wait.token == wait.token)

    def prepare(self, spec: dict[str, Any]) -> None:
        """An awaited entity that the scenario leaves out begins as the trigger needs it to."""
        if spec.get("trigger") in ("state", "numeric_state"):
            for entity_id in as_list(spec["entity_id"]):
                if entity_id not in self._core.entities.all:
                    before = self._from_and_to(spec)[0]
                    self._core.entities.begin(entity_id, *_as_state_or_attribute(spec, before))

    def _move(self, entity_id: str, spec: dict[str, Any]) -> None:
        after = self._from_and_to(spec)[1]
        self._core.entities.set(entity_id, *_as_state_or_attribute(spec, after))

    def _from_and_to(self, spec: dict[str, Any]) -> tuple[Any, Any]:
        if spec["trigger"] == "numeric_state":
            number = self._core.entities.number
            above = number(spec["above"]) if "above" in spec else number(spec["below"]) - 2
            below = number(spec["below"]) if "below" in spec else above + 2
            return above - 1 if "above" in spec else below + 1, (above + below) / 2
        old, new = ([*as_list(spec.get(key)), None][0] for key in ("from", "to"))
        if new is None:
            new = "off" if as_state(old) == "on" else "on"
        return old if old is not None else "off" if as_state(new) != "off" else "on", new


def _as_state_or_attribute(spec: dict[str, Any], value: Any) -> tuple[str | None, dict[str, Any]]:
    return (None, {spec["attribute"]: value}) if "attribute" in spec else (as_state(value), {})
