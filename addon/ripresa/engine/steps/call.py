"""The `call` step."""

from dataclasses import dataclass, replace
from typing import cast

from ripresa.engine import ledger, sending
from ripresa.engine.compatibility import DEPENDENCIES, Dependency
from ripresa.engine.cursor import Charge, Cursor, handles
from ripresa.engine.effect import Order, Phase
from ripresa.engine.errors import StepError
from ripresa.language.errors import brief
from ripresa.language.steps.base import EffectClass
from ripresa.language.steps.call import CallStep

# The kind of the order, of the fingerprint, and of the question why an action is missing.
PYTHON = "python"


@dataclass(frozen=True, slots=True)
class Terms:
    """What an action declares. Its fingerprint spells this out, so a call need not ask."""

    effect_class: EffectClass
    cost_units: float
    readable: bool

    def fingerprint(self, digest: str) -> str:
        return f"{self.effect_class} {self.cost_units} {int(self.readable)} {digest}"

    @classmethod
    def of(cls, fingerprint: str) -> "Terms":
        effect_class, cost_units, readable, _ = fingerprint.split()
        cost = float(cost_units)
        whole = int(cost) if cost.is_integer() else cost
        return cls(cast(EffectClass, effect_class), whole, readable == "1")


def _on_terms(order: Order, step: CallStep, terms: Terms) -> Order:
    effect_class = step.effect or terms.effect_class
    resumable = effect_class != "once" and not terms.readable
    return replace(order, effect_class=effect_class, readable=terms.readable, resumable=resumable)


def _describe(cursor: Cursor, step: CallStep) -> Order:
    fingerprint = cursor.world.fingerprint(f"{PYTHON}:{step.call}")
    if fingerprint is None:
        raise StepError("not_configured", "Python actions are not set up here.", fatal=True)
    if not fingerprint:
        raise StepError("unknown_action", cursor.ask(PYTHON, step.call), fatal=True)
    own = {"correlation_id": sending.correlation_id(cursor)}
    data = cursor.render(step.data, own)
    if not isinstance(data, dict):
        raise StepError("invalid_input", f"'data' is a mapping, not {brief(data)}.", fatal=True)
    timeout_s = None if step.timeout is None else cursor.render(step.timeout)
    request = {"action": step.call, "data": data, "timeout_s": timeout_s}
    terms, label = Terms.of(fingerprint), f"Python action {step.call}"
    order = Order(PYTHON, "once", request, label, timeout_s=None, cost_units=terms.cost_units)
    return _on_terms(order, step, terms)


@handles(CallStep, charge=Charge.RESERVED)
def call(cursor: Cursor, step: CallStep) -> None:
    effect = ledger.effect_of(cursor)
    is_ready = effect and effect.phase is Phase.READY
    if effect and is_ready and (fingerprint := cursor.world.fingerprint(f"{PYTHON}:{step.call}")):
        # It may have been edited since the last attempt, and become harmful to repeat.
        effect.order = _on_terms(effect.order, step, Terms.of(fingerprint))
    if result := sending.perform(cursor, lambda: _describe(cursor, step)):
        cursor.finish(result.value if result.status == "confirmed" else result.report())


DEPENDENCIES[CallStep] = lambda step: [
    Dependency(f"{PYTHON}:{step.call}", "action_changed", f"The Python action '{step.call}'")
]
