"""Keeps a recipient under the 500 pushes a day that Home Assistant's push service allows."""

from collections.abc import Mapping
from typing import NamedTuple

from ripresa.interfaces.phone.letters import Lane

DAY_S = 86400.0


class Rate(NamedTuple):
    at_once: int
    per_day: int


RATES: Mapping[Lane, Rate] = {
    Lane.QUESTION: Rate(60, 100),
    Lane.BACKLOG: Rate(20, 30),
    Lane.AFTER_OUTAGE: Rate(25, 25),
    Lane.REMINDER: Rate(20, 80),
    Lane.ALERT: Rate(15, 25),
    Lane.REPLY: Rate(30, 50),
}


class Allowance:
    """A token bucket for each lane, kept as the time at which it is full again."""

    def __init__(self, full_at: dict[str, float]) -> None:
        self.full_at = full_at

    def wait_s(self, lane: Lane, now: float) -> float:
        spare_s = (RATES[lane].at_once - 1) * _cost_s(lane)
        wait_s = self._full_at(lane, now) - now - spare_s
        return wait_s if wait_s > 0.001 else 0

    def spend(self, lane: Lane, now: float) -> None:
        self.full_at[lane] = self._full_at(lane, now) + _cost_s(lane)

    def _full_at(self, lane: Lane, now: float) -> float:
        # A clock that was set back leaves the bucket empty at worst.
        when_empty = now + RATES[lane].at_once * _cost_s(lane)
        if self.full_at.get(lane, now) > when_empty:
            self.full_at[lane] = when_empty
        return max(self.full_at.get(lane, now), now)


def _cost_s(lane: Lane) -> float:
    return DAY_S / RATES[lane].per_day
