"""All that a template may know of the world, besides its variables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from random import Random
from typing import Any, Protocol


@dataclass(slots=True)
class Context:
    now: float
    zone: tzinfo = UTC
    secrets: Mapping[str, Any] = field(default_factory=dict)
    seed: str = ""
    _random: Random | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def random(self) -> Random:
        """One stream for the context, so that two equal templates in a step draw apart."""
        if self._random is None:
            self._random = Random(self.seed)
        return self._random


class Remote(Protocol):
    """Home Assistant. Both methods raise TemplateError when it reports an error."""

    async def render_template(self, template: str, variables: dict[str, Any]) -> Any: ...

    async def test_condition(
        self, condition: dict[str, Any], variables: dict[str, Any]
    ) -> bool: ...
