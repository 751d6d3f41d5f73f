"""How an artifact appears among a run's variables."""

from typing import Any


def is_reference(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("artifact"), str)
        and "size_bytes" in value
        and "media_type" in value
    )
