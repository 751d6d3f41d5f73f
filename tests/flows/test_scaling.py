"""Ten times the items or rounds is ten times the work. benchmarks/scaling.py takes the time."""

import sys
from collections import Counter

import pytest

from rig.long_flows import LONG_FLOWS


def cost(home, flow, size):
    """The lines of Python, the steps of SQLite and the bytes written, for one run."""
    journal, counts = home.runtime.journal, Counter()
    write, connection = journal.write, journal._peewee.connection()

    def counting_write(statement, *values):
        counts["bytes"] += sum(len(str(value)) for value in values)
        return write(statement, *values)

    def trace(frame, event, _):
        counts["lines"] += 1
        return trace if "/ripresa/" in frame.f_code.co_filename else None

    journal.write, before = counting_write, sys.gettrace()
    connection.set_progress_handler(lambda: counts.update(["sqlite"]), 100)
    sys.settrace(trace)
    try:
        run = home.dispatch(flow, input={"size": size})
        while journal.active():
            home.wait(1)
    finally:
        sys.settrace(before)
        del journal.write
    assert home.state(run)["result"] == size
    return counts


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("for_each, a write each", 100),
        ("loop, a write each", 100),
        *(pytest.param(name, flow[0], marks=pytest.mark.full) for name, flow in LONG_FLOWS.items()),
    ],
)
def test_ten_times_the_size_costs_ten_times_as_much(home, name, size, monkeypatch):
    # A run that fits in one turn stores only its end, which would be no fair tenth.
    monkeypatch.setattr("ripresa.runtime.transaction.STEPS_PER_TURN", 10)
    home.flow("long", LONG_FLOWS[name][1])
    home.dispatch("long", input={"size": 1})
    home.wait(2)
    small, large = cost(home, "long", size // 10), cost(home, "long", size)
    growth = {measure: large[measure] / small[measure] for measure in small}
    assert max(growth.values()) < 12, growth
