"""The step that calls a Python action."""

from pydantic import field_validator

from ripresa.language.errors import Mistake, brief
from ripresa.language.steps.base import EffectStep
from ripresa.language.values import Duration, Exact


class CallStep(EffectStep):
    kind = "call"
    call: str
    data: Exact = Exact({})
    timeout: Duration | None = None

    @field_validator("call")
    @classmethod
    def _names_a_function(cls, name: str) -> str:
        if not name.isidentifier():
            raise Mistake(
                f"'call' takes the name of a function in actions/, which {brief(name)} is not. "
                "For an action of Home Assistant's, use 'action'."
            )
        return name
