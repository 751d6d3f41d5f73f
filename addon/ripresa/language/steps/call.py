"""The step that calls a Python action."""

from ripresa.language.steps.base import EffectStep
from ripresa.language.values import Duration, Exact


class CallStep(EffectStep):
    kind = "call"
    call: str
    data: Exact = Exact({})
    timeout: Duration | None = None
