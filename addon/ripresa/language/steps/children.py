"""Steps that start and await other runs."""

from pydantic import field_validator

from ripresa.language.steps.base import Boolean, Model, Step, must_give
from ripresa.language.steps.control import Quorum
from ripresa.language.values import Duration, Exact, Text


class StartFlows(Model):
    flow: Text
    inputs: Exact = Exact([{}])

    @field_validator("inputs")
    @classmethod
    def _inputs_is_a_list(cls, inputs: Exact) -> Exact:
        return must_give(list, inputs)


class StartFlowsStep(Step):
    kind = "start_flows"
    start_flows: StartFlows


class WaitForFlows(Model):
    shorthand = "runs"
    runs: Exact
    until: Quorum = "all"
    timeout: Duration | None = None


class WaitForFlowsStep(Step):
    kind = "wait_for_flows"
    wait_for_flows: WaitForFlows
    continue_on_timeout: Boolean = True


class RunFlow(Model):
    shorthand = "flow"
    flow: Text
    input: Exact = Exact({})

    @field_validator("input")
    @classmethod
    def _input_is_a_mapping(cls, given: Exact) -> Exact:
        return must_give(dict, given)


class RunFlowStep(Step):
    kind = "run_flow"
    run_flow: RunFlow
