"""Cron times against cronsim, which follows Debian's cron through clock changes."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from dateutil.tz import gettz

from ripresa.runtime.cron_times import CronTimes

EXPRESSIONS = [
    "30 2 * * *",
    "0 2 * * *",
    "0 3 * * *",
    "0 0 * * *",
    "45 23 * * *",
    "15,45 1-3 * * *",
    "0 12 * * sun",
    "0 * * * *",
    "*/20 * * * *",
    "*/20 2 * * *",
    "30 */2 * * *",
    "*/30 2 25-31 3,10 *",
]
# The days before each change of 2027. Santiago changes at midnight.
NIGHTS = {
    "Europe/Rome": [(3, 27), (10, 30)],
    "America/New_York": [(3, 13), (11, 6)],
    "America/Santiago": [(4, 3), (9, 4)],
    "Australia/Sydney": [(4, 2), (10, 1)],
}


def occurrences(times, start, count):
    found = [start]
    for _ in range(count):
        found.append(times.after(found[-1]))
    return found[1:]


@pytest.mark.parametrize("make_zone", [ZoneInfo, gettz])
@pytest.mark.parametrize("name", NIGHTS)
def test_both_clock_change_nights_match_cronsim(name, make_zone):
    for month, day in NIGHTS[name]:
        start = datetime(2027, month, day, 9, 7, tzinfo=UTC)
        for expression in EXPRESSIONS:
            count = 100 if expression == "*/20 * * * *" else 36
            oracle = CronSim(expression, start.astimezone(ZoneInfo(name)))
            # Two times in a skipped hour both become its end, where one run is enough.
            expected = sorted({int(next(oracle).timestamp()) for _ in range(count)})
            times = CronTimes(expression, make_zone(name))
            assert occurrences(times, start.timestamp(), len(expected)) == expected, expression


def test_a_restart_in_the_repeated_hour_does_not_find_its_time_again():
    second_two_fifteen = datetime(2027, 10, 31, 1, 15, tzinfo=UTC).timestamp()
    found = CronTimes("30 2 * * *", ZoneInfo("Europe/Rome")).after(second_two_fifteen)
    assert found == datetime(2027, 11, 1, 1, 30, tzinfo=UTC).timestamp()


def test_the_newest_of_a_decade_of_minutes_is_found_without_visiting_them():
    times, looks = CronTimes("* * * 1 *", UTC), []
    after = times.after
    times.after = lambda moment: looks.append(moment) or after(moment)
    start, end = (datetime(year, 6, 1, tzinfo=UTC).timestamp() for year in (2017, 2027))
    assert times.newest(start, end) == datetime(2027, 1, 31, 23, 59, tzinfo=UTC).timestamp()
    assert len(looks) < 100
    assert times.newest(end - 3600, end) is None
