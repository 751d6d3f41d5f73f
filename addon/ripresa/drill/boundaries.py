"""The moments at which the engine touches the world, and so at which a crash can matter."""

from collections.abc import Callable
from enum import StrEnum


class Boundary(StrEnum):
    COMMITTING = "committing"
    COMMITTED = "committed"
    PUBLISHED = "published"
    ACKNOWLEDGED = "acknowledged"


# Told of each boundary and of what crosses it. It may raise `Killed`.
Passing = Callable[[Boundary, str], None]


class Killed(BaseException):
    """Unwinds the engine's stack at a crash. No `except Exception` can carry on past it."""
