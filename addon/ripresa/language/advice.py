"""Warnings about a flow that is valid, and yet probably not what its author wants."""

from collections.abc import Iterator

from ripresa.language.flow import Flow
from ripresa.language.steps.base import Step
from ripresa.language.steps.children import WaitForFlowsStep
from ripresa.language.steps.waits import WaitForSignalStep, WaitForTriggerStep, WaitTemplateStep


def is_unbounded_wait(step: Step) -> bool:
    match step:
        case WaitTemplateStep(timeout=None) | WaitForTriggerStep(timeout=None):
            return True
        case WaitForSignalStep(wait_for_signal=wait):
            return wait.timeout is None
        case WaitForFlowsStep(wait_for_flows=wait_for_flows):
            return wait_for_flows.timeout is None
    return False


def unbounded_waits(flow: Flow) -> Iterator[str]:
    """The paths of the waits that no timeout ends. The flow's own does not cover its cleanup."""
    for path, step in flow.steps():
        is_cleanup = path.startswith("finally/") or "/undo/" in path
        if is_unbounded_wait(step) and (flow.timeout is None or is_cleanup):
            yield path
