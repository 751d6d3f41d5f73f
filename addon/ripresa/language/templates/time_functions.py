"""Home Assistant's date and time functions, on the context's clock and time zone."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any

from ripresa.language.templates.functions import NO_DEFAULT, Function, is_a, or_default
from ripresa.language.templates.limits import RENDERING

_DATE_AND_TIME = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)[T ](\d\d?):(\d\d?)(?::(\d\d?))?(.*)")


def _zone() -> tzinfo:
    return RENDERING.get().context.zone


def _now() -> datetime:
    return datetime.fromtimestamp(RENDERING.get().context.now, _zone())


def _parse(text: str) -> datetime:
    """ISO 8601, and also without leading zeros, without a day, or with 24:00 for midnight."""
    if match := _DATE_AND_TIME.fullmatch(text):
        year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
        day_ends = (hour, minute, second) == (24, 0, 0)
        clock = f"{0 if day_ends else hour:02}:{minute:02}:{second:02}{match[7].upper()}"
        return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{clock}") + timedelta(
            day_ends
        )
    return datetime.fromisoformat(f"{text}-01" if len(text) == 7 else text)


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=_zone())


def _as_local(value: datetime) -> datetime:
    return _aware(value).astimezone(_zone())


def _as_datetime(value: Any, default: Any = NO_DEFAULT) -> Any:
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime.combine(value, time())
    if moment := or_default("", value, None, lambda n: datetime.fromtimestamp(float(n), UTC)):
        return moment
    if default is NO_DEFAULT and isinstance(value, str):
        default = None
    return or_default("as_datetime", value, default, _parse)


def _as_timestamp(value: Any, default: Any = NO_DEFAULT) -> Any:
    def convert(value: Any) -> float:
        return _aware(value if isinstance(value, datetime) else _parse(str(value))).timestamp()

    return or_default("as_timestamp", value, default, convert)


def _strptime(string: str, fmt: str, default: Any = NO_DEFAULT) -> Any:
    return or_default("strptime", string, default, lambda text: datetime.strptime(text, fmt))


def _today_at(time_str: str = "") -> datetime:
    hour, minute, *rest = (int(part) for part in str(time_str or "0:0").split(":")[:3])
    return datetime.combine(_now(), time(hour, minute, rest[0] if rest else 0), _zone())


def _timestamp_custom(
    value: Any,
    date_format: str = "%Y-%m-%d %H:%M:%S",
    local: bool = True,
    default: Any = NO_DEFAULT,
) -> Any:
    def convert(value: float) -> str:
        return datetime.fromtimestamp(value, _zone() if local else UTC).strftime(date_format)

    return or_default("timestamp_custom", value, default, convert)


def _timestamp_in_iso(name: str, *, local: bool) -> Function:
    def convert(value: float) -> str:
        return datetime.fromtimestamp(value, _zone() if local else UTC).isoformat()

    return lambda value, default=NO_DEFAULT: or_default(name, value, default, convert)


_FUNCTIONS_AND_FILTERS: dict[str, Function] = {
    "as_datetime": _as_datetime,
    "as_local": _as_local,
    "as_timestamp": _as_timestamp,
    "today_at": _today_at,
}
GLOBALS: dict[str, Any] = {
    **_FUNCTIONS_AND_FILTERS,
    "now": _now,
    "strptime": _strptime,
    "timedelta": timedelta,
    "utcnow": lambda: _now().astimezone(UTC),
}
FILTERS: dict[str, Function] = {
    **_FUNCTIONS_AND_FILTERS,
    "timestamp_custom": _timestamp_custom,
    "timestamp_local": _timestamp_in_iso("timestamp_local", local=True),
    "timestamp_utc": _timestamp_in_iso("timestamp_utc", local=False),
}
TESTS: dict[str, Function] = {"datetime": is_a(datetime), "timedelta": is_a(timedelta)}
READ_THE_CLOCK = frozenset({"now", "utcnow", "today_at"})
