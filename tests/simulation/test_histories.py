import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from rig.chaos import promises
from rig.chaos.history import CRASHES, TRAPS, play
from rig.chaos.mishaps import Mishaps
from rig.chaos.soak import soak

CRASHES_IN_CI = 10_000


def judge(seeds):
    total = Counter()
    for seed in seeds:
        record, tally = play(seed)
        assert promises.broken(record) == [], f"script/simulate {seed} --trace"
        total.update(tally)
    return total


@pytest.fixture(scope="module")
def a_few_histories():
    return [play(seed)[0] for seed in range(5)]


@pytest.mark.xdist_group("histories")
@pytest.mark.parametrize("promise", promises.PROMISES, ids=lambda promise: promise.__name__)
def test_promise(a_few_histories, promise):
    assert any(record.writes for record in a_few_histories)
    assert [breach for record in a_few_histories for breach in promise(record)] == []


@pytest.mark.full
@pytest.mark.timeout(1200)
def test_ten_thousand_crashes_keep_every_promise():
    total = judge(range(CRASHES_IN_CI // CRASHES))

    assert total["crashes"] >= CRASHES_IN_CI
    holds = ("in_doubt", "late", "restored", "definition_changed")
    rare = [*(f"crash {where}" for where in TRAPS), *(f"question: {cause}" for cause in holds)]
    assert [one for one in (*rare, *Mishaps.KINDS, "power cuts", "rivals") if not total[one]] == []


@pytest.mark.full
def test_a_seed_gives_the_same_history_in_another_process():
    def trace(hash_seed):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        command = [sys.executable, "-m", "rig.chaos", "0", "--crashes", "160", "--trace"]
        output = subprocess.check_output(command, cwd=Path(__file__).parents[1], env=environment)
        return [line for line in output.splitlines() if b"cpu_s" not in line]

    assert trace("1") == trace("2")


@pytest.mark.full
def test_the_real_process_keeps_its_promises_under_random_sigkill():
    breaches, total = soak(kills=10, minutes=4, seed=0)

    assert breaches == []
    assert total["writes"] > 0
