"""When a cron expression is due. croniter reads the expression, and clock changes are ours.

The rule is cron's own. A fixed time of day comes once: at the first valid minute if the clocks
skip it, and in the first of the two hours if they repeat it. An interval, whose minute or hour
begins with `*`, follows elapsed time.
"""

from datetime import datetime, timedelta, tzinfo
from math import floor

_EPOCH = datetime(1970, 1, 1)
# No zone changes its clocks and changes them back within this time.
_STEADY_S = 14 * 86400


class CronTimes:
    """A moment is a Unix time. A reading is what the home's clocks show, counted the same way."""

    def __init__(self, expression: str, zone: tzinfo) -> None:
        from croniter import croniter

        self.zone = zone
        self._cron = croniter(expression, _EPOCH)
        self._is_interval = any(field.startswith("*") for field in expression.split()[:2])

    def key(self, moment: int) -> int:
        """Names an occurrence. Today's 07:30 keeps its key if the home's time zone changes."""
        return moment if self._is_interval else self._reading(moment)

    def moment(self, key: int) -> int:
        return key if self._is_interval else self._first_showing(key)

    def after(self, moment: float) -> int:
        start = floor(moment)
        if self._is_interval:
            return self._next_interval(start)
        reading = self._next_reading(self._reading(start))
        while (found := self._first_showing(reading)) <= start:
            reading = self._next_reading(reading)
        return found

    def newest(self, after: float, until: float) -> int | None:
        """The last occurrence between the two. It halves the span, however many lie in it."""
        found = self.after(after)
        if found > until:
            return None
        while self.after(found) <= until:
            middle = (found + until) / 2
            if (later := self.after(middle)) <= until:
                found = later
            else:
                until = middle
        return found

    def _reading(self, moment: int) -> int:
        shown = datetime.fromtimestamp(moment, self.zone).replace(tzinfo=None)
        return int((shown - _EPOCH).total_seconds())

    def _offset_s(self, moment: int) -> int:
        return self._reading(moment) - moment

    def _next_reading(self, reading: int) -> int:
        self._cron.set_current(_EPOCH + timedelta(seconds=reading))
        return int((self._cron.get_next(datetime) - _EPOCH).total_seconds())

    def _first_showing(self, reading: int) -> int:
        while True:
            moment = int(
                (_EPOCH + timedelta(seconds=reading)).replace(tzinfo=self.zone).timestamp()
            )
            if self._reading(moment) == reading:
                return moment
            reading += 60

    def _next_interval(self, start: int) -> int:
        while True:
            offset_s = self._offset_s(start + 1)
            found = self._next_reading(start + offset_s) - offset_s
            end = min(found, start + _STEADY_S)
            if self._offset_s(end) != offset_s:
                start = self._last_before_change(start + 1, end)
            elif end == found:
                return found
            else:
                start = end

    def _last_before_change(self, before: int, after: int) -> int:
        offset_s = self._offset_s(before)
        while after - before > 1:
            middle = (before + after) // 2
            if self._offset_s(middle) == offset_s:
                before = middle
            else:
                after = middle
        return before
