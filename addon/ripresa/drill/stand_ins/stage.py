"""What the stand-ins share, and their own record of what was done to them."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ripresa.drill.scenario import Scenario
from ripresa.drill.simulation import Simulation
from ripresa.language.values import Context

_ID = re.compile(r"[0-7][0-9A-HJKMNP-TV-Z]{25}(-\d+-\d+)?")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.+:Z-]*")
# After a crash, a person's word or a device's silence may stand where its report did.
_SUCCESS = re.compile(r"\b(confirmed|assumed|sent)\b")


def comparable(value: Any) -> str:
    """As text, without what rightly differs between two runs."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return _SUCCESS.sub("<done>", _TIME.sub("<time>", _ID.sub("<id>", text)))


class Act(NamedTuple):
    """What happens again each time that it is done: a feed, a message, a valve opening."""

    thing: str
    what: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.thing}: {self.what}"


@dataclass
class Stage:
    home: Simulation
    scenario: Scenario
    # Called when a call has succeeded outside, and before the engine can know.
    on_success: Callable[[], None]
    acts: list[Act] = field(default_factory=list)
    # How each thing that was written to stands now.
    states: dict[str, str] = field(default_factory=dict)
    switched_on: set[str] = field(default_factory=set)
    # The correlation IDs of the calls that were carried out.
    landed: list[str] = field(default_factory=list)
    # What the scenario would have to say, in order and once each.
    missing: dict[str, None] = field(default_factory=dict)

    def act(self, thing: str, what: str, detail: Any = "") -> None:
        self.acts.append(Act(comparable(thing), what, comparable(detail)))

    def leave(self, thing: str, state: Any, switches: str | None = None) -> None:
        thing = comparable(thing)
        self.states[thing] = comparable(state)
        if switches == "on":
            self.switched_on.add(thing)
        elif switches == "off":
            self.switched_on.discard(thing)

    def succeed(self, correlation_id: str) -> None:
        self.landed.append(correlation_id)
        self.on_success()

    def lack(self, what: str) -> None:
        self.missing[what] = None

    def context(self) -> Context:
        return Context(self.home.wall(), self.home.zone)
