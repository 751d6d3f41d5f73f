"""Home Assistant's forgiving readings of booleans, lists and durations."""

import math
import re
from typing import Any

from ripresa.language.errors import Mistake, brief, refuse_unknown_keys

_BOOLEANS = {
    **dict.fromkeys(("1", "true", "yes", "on", "enable"), True),
    **dict.fromkeys(("0", "false", "no", "off", "disable"), False),
}
UNIT_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1, "milliseconds": 0.001}
_SUFFIX_SECONDS = {"d": 86400, "h": 3600, "m": 60, "min": 60, "s": 1, "ms": 0.001}
_AMOUNT = re.compile(r"(\d{1,12}(?:\.\d{1,12})?) ?(min|ms|[dhms]) ?")
_LONGEST_S = 100 * 366 * 86400


def as_boolean(value: Any) -> bool:
    if isinstance(value, int | float):
        return value != 0
    if isinstance(value, str) and (word := value.strip().lower()) in _BOOLEANS:
        return _BOOLEANS[word]
    raise Mistake(f"{brief(value)} is neither true nor false.", value)


def as_list(value: Any) -> list[Any]:
    """One item stands for a list of it, and nothing for an empty list."""
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def as_seconds(value: Any) -> float:
    if isinstance(value, dict):
        refuse_unknown_keys(value, UNIT_SECONDS)
    try:
        seconds = _seconds(value)
    except (ValueError, TypeError, OverflowError):
        seconds = math.nan
    if math.isnan(seconds):
        raise Mistake(
            f'{brief(value)} is not a duration. Write 90, "00:01:30", 1m30s or {{minutes: 1}}.'
        )
    if not 0 <= seconds <= _LONGEST_S:
        raise Mistake(f"a duration is between zero and 100 years, and {brief(value)} is not.")
    return round(seconds, 6)


def _seconds(value: Any) -> float:
    if isinstance(value, dict) and value:
        return sum(float(amount) * UNIT_SECONDS[unit] for unit, amount in value.items())
    if isinstance(value, bool):
        return math.nan
    if isinstance(value, str):
        value = value.strip()
        if ":" in value:
            hours, minutes, seconds = (value if value.count(":") == 2 else f"{value}:0").split(":")
            total = abs(int(hours)) * 3600 + int(minutes) * 60 + float(seconds)
            return -total if value.startswith("-") else total
        if value and not _AMOUNT.sub("", value):
            return sum(float(n) * _SUFFIX_SECONDS[unit] for n, unit in _AMOUNT.findall(value))
    return float(value)
