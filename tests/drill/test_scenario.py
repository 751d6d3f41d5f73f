"""Scenario files as people type them."""

from datetime import time

import pytest

from ripresa.drill.scenario import load_scenario
from ripresa.language.errors import FlowError


@pytest.mark.parametrize("typed", ["6:30", "06:30", '"06:30:00"'])
def test_a_time_of_day_needs_no_quotes_and_no_leading_zero(save, typed):
    assert load_scenario(save("lawn.yaml", f"starts_at: {typed}")).starts_at == time(6, 30)


@pytest.mark.parametrize("typed", ["7", "06.30", "630"])
def test_a_number_is_not_taken_for_seconds_past_midnight(save, typed):
    with pytest.raises(FlowError, match=r"lawn.yaml:1: write 'starts_at' like"):
        load_scenario(save("lawn.yaml", f"starts_at: {typed}"))
