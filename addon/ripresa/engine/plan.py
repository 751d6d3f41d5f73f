"""A definition, indexed by step path. Flows with the same content share one."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from ripresa.engine.run import Frame
from ripresa.language.definition import Definition
from ripresa.language.steps.base import Step, Steps
from ripresa.language.steps.control import ChooseStep, GotoStep, IfStep, ParallelStep, RepeatStep
from ripresa.language.steps.waits import Approval, ApprovalStep
from ripresa.language.values import Value

# The block of a run's first frame, in which the flow's variables and conditions are evaluated.
OPENING = "opening"


def values_in(node: Any) -> Iterator[Value]:
    if isinstance(node, Value):
        yield node
    elif isinstance(node, BaseModel):
        for _, child in node:
            yield from values_in(child)
    elif isinstance(node, dict):
        yield from values_in(list(node.values()))
    elif isinstance(node, list | tuple):
        for child in node:
            yield from values_in(child)


def split(path: str) -> tuple[str, int]:
    block, _, index = path.rpartition("/")
    return block, int(index)


class Plan:
    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.hash = definition.hash
        self.flow = definition.flow
        self.blocks: dict[str, Steps] = {}
        # In the order of the file.
        self.steps: dict[str, Step] = {}
        # The path of the step that holds each nested block.
        self.owners: dict[str, str] = {}
        self._names: dict[str, frozenset[str]] = {}
        # Analyses that other modules make once for each plan.
        self.memo: dict[str, Any] = {}
        self._index("sequence", self.flow.sequence)
        self._index("finally", self.flow.finally_)

    def _index(self, block: str, steps: Steps) -> None:
        self.blocks[block] = steps
        for index, step in enumerate(steps):
            path = f"{block}/{index}"
            self.steps[path] = step
            for name, nested in (*step.blocks(), ("undo", step.undo)):
                if nested or name != "undo":
                    self.owners[f"{path}/{name}"] = path
                    self._index(f"{path}/{name}", nested)

    @cached_property
    def late_after_s(self) -> float:
        return self.flow.late_after.seconds

    @cached_property
    def approvals(self) -> list[Approval]:
        return [step.approval for step in self.steps.values() if isinstance(step, ApprovalStep)]

    def names(self, path: str) -> frozenset[str]:
        """The variables that a step or a block reads."""
        if path not in self._names:
            node = self.steps.get(path) or self.blocks[path]
            self._names[path] = frozenset().union(*(value.names for value in values_in(node)))
        return self._names[path]

    def ancestors(self, path: str) -> list[str]:
        """The paths of the steps around this one, outermost first."""
        owner = self.owners.get(split(path)[0])
        return [*self.ancestors(owner), owner] if owner else []

    def within(self, path: str) -> Iterator[str]:
        """A step's path, and those of all the steps inside it."""
        yield path
        step = self.steps[path]
        for name, nested in (*step.blocks(), ("undo", step.undo)):
            for index in range(len(nested)):
                yield from self.within(f"{path}/{name}/{index}")

    def ahead(self, frames: list[Frame], *, again: bool = True) -> list[str]:
        """The steps that a strand can still reach, its present one included, nearest first.

        With `again`, that includes earlier steps to which a loop or a `goto` may return.
        """
        if frames[0].block == OPENING:
            frames = [Frame("sequence")]
        paths: list[str] = []
        for frame in reversed(frames):
            steps = self.blocks[frame.block]
            if frame.index < len(steps) and (frame is frames[-1] or self._reenters(frame, again)):
                paths += self.within(frame.path)
            if not frame.single:
                for index in range(frame.index + 1, len(steps)):
                    paths += self.within(f"{frame.block}/{index}")
        if again and any(isinstance(self.steps[path], GotoStep) for path in paths):
            for index in range(len(self.blocks[frames[0].block])):
                paths += self.within(f"{frames[0].block}/{index}")
        return list(dict.fromkeys(paths))

    def _reenters(self, frame: Frame, again: bool) -> bool:
        """Whether a step that is inside one of its blocks may yet run any of them."""
        step = self.steps[frame.path]
        if isinstance(step, RepeatStep):
            return again
        return not isinstance(step, IfStep | ChooseStep | ParallelStep) and step.kind != "sequence"
