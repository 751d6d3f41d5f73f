"""How an artifact appears among a run's variables."""

from typing import Any


def is_reference(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("artifact"), str)
        and type(value.get("size_bytes")) is int
        and value["size_bytes"] >= 0
        and "media_type" in value
    )
