"""Ten times the items or rounds is ten times the work. benchmarks/long_runs.py takes the time."""

import pytest

from rig.long_flows import LONG_FLOWS
from rig.work import counting


def cost(home, flow, size):
    with counting(home) as counts:
        run = home.dispatch(flow, input={"size": size})
        while home.runtime.journal.active():
            home.wait(1)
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
