"""What is pruned from the journal, and what must never be."""

import asyncio
from itertools import pairwise

import pytest

from ripresa.engine.commands import Retry
from ripresa.journal import models
from ripresa.journal.artifacts import Artifacts
from ripresa.journal.models import Definitions, Keys, Receipts, RunArtifacts, Runs, Targets
from ripresa.runtime import pruning
from ripresa.runtime.pruning import Pruner

HOUR, DAY = 3600, 86400
QUICK = """
    mode: parallel
    sequence:
      - variables: {answer: 42}
      - write: {topic: lamp/set, payload: blink}
      - {stop: done, response_variable: answer}
"""


@pytest.fixture
def artifacts(tmp_path):
    return Artifacts(tmp_path / "artifacts")


@pytest.fixture
def prune(home, artifacts):
    def prune(after_s, keep_runs=1000):
        """One pass, with 30 days' retention, after the engine was away for a while."""
        home.restart(after_s)
        home.run(Pruner(home.runtime, artifacts, 30, keep_runs).prune())

    return prune


def column(home, field):
    return [row[0] for row in home.runtime.journal.rows(field.model.select(field).order_by(field))]


def test_an_old_run_leaves_nothing_but_its_key_and_its_commands_id(home, prune):
    home.flow("quick", QUICK)
    run = home.dispatch("quick", idempotency_key="monday")
    other = home.dispatch("quick", command_id="c1")
    prune(29 * DAY)
    assert column(home, Runs.id) == [run, other]
    assert (len(column(home, Targets.name)), len(column(home, Receipts.id))) == (1, 2)
    prune(2 * DAY)
    for table in (Runs, Targets, *models.RUN_PARTS):
        assert home.runtime.journal.rows(table.select()) == []
    assert (column(home, Keys.key), column(home, Receipts.id)) == (["monday"], ["command:c1"])
    assert home.dispatch("quick", idempotency_key="monday") == run
    assert home.dispatch("quick", command_id="c1") == other
    assert home.command("status", run_id=run)["error"]["code"] == "unknown_run"
    assert len(home.sent("lamp/set")) == 2


def test_the_newest_runs_are_kept_and_the_rest_go_in_small_batches(home, artifacts, monkeypatch):
    monkeypatch.setattr(pruning, "ROWS_PER_BATCH", 20)
    home.flow("quick", QUICK)
    runs = [home.dispatch("quick") for _ in range(20)]
    home.restart(HOUR)
    home.run(Pruner(home.runtime, artifacts, 30, 3).prune())
    assert column(home, Runs.id) == runs
    home.restart(2 * HOUR)
    left = [20]
    home.runtime.on_commit.append(lambda _: left.append(len(column(home, Runs.id))))
    home.run(Pruner(home.runtime, artifacts, 30, 3).prune())
    assert column(home, Runs.id) == runs[-3:]
    assert max(before - after for before, after in pairwise(left)) <= 4


def test_with_nothing_to_prune_nothing_is_written(home, artifacts):
    home.flow("quick", QUICK)
    home.dispatch("quick")
    home.restart(2 * DAY)
    commits = []
    home.runtime.on_commit.append(commits.append)
    home.run(Pruner(home.runtime, artifacts, 30, 10).prune())
    assert commits == []


def test_a_run_whose_off_is_still_pending_stays_with_its_target(home, prune):
    run = home.run_flow("""
        sequence: [{delay: 1}]
        finally:
          - write:
              topic: valve/set
              payload: "OFF"
              effect: set
              confirm: {topic: valve, until: "{{ value == 'OFF' }}"}
    """)
    home.wait(120)
    assert home.status(run) == "completed"
    prune(40 * DAY)
    assert (column(home, Runs.id), len(column(home, Targets.name))) == ([run], 1)


def test_a_run_stays_while_another_may_yet_wait_for_it(home, prune):
    home.flow("quick", QUICK)
    wanted, _unwanted = home.dispatch("quick"), home.dispatch("quick")
    waiter = home.run_flow(
        """
        sequence:
          - {start_flows: {flow: quick, inputs: [{}]}, response_variable: own}
          - wait_for_signal: go
          - {wait_for_flows: {runs: "{{ own + [other] }}"}, response_variable: results}
          - {stop: done, response_variable: results}
        """,
        other=wanted,
    )
    prune(40 * DAY)
    assert len(column(home, Runs.id)) == 3
    home.command("signal", run_id=waiter, name="go")
    assert home.state(waiter)["result"] == [42, 42]
    prune(40 * DAY)
    assert column(home, Runs.id) == []


def test_ancestors_stay_because_their_budgets_still_bind(home, prune):
    home.flow("quick", QUICK)
    home.flow("child", "sequence: [{start_flows: {flow: grandchild, inputs: [{}]}}]")
    home.flow("grandchild", "sequence: [{wait_for_signal: go}, {run_flow: quick}]")
    home.run_flow("""
        budget: {max_started_workflows: 2}
        sequence: [{start_flows: {flow: child, inputs: [{}]}}]
    """)
    prune(40 * DAY)
    [grandchild] = home.runtime.journal.active()
    home.command("signal", run_id=grandchild, name="go")
    assert home.error(grandchild) == "budget_exceeded"


def test_a_child_stays_while_its_failed_parent_can_be_retried(home, prune):
    home.flow("feed", "sequence: [{write: {topic: feeder/set}}, {stop: jammed, error: true}]")
    parent = home.run_flow("sequence: [{parallel: [{run_flow: feed}, {delay: 20d}]}]")
    home.restart(20 * DAY)
    prune(20 * DAY)
    assert home.command("retry", run_id=parent)["ok"]
    assert len(home.sent("feeder/set")) == 1


def test_a_definition_stays_while_an_undo_step_is_from_it(home, prune):
    flow = """
        sequence:
          - {id: a, write: {topic: cover, payload: up}, undo: {write: {topic: cover, payload: %s}}}
          - {id: b, wait_for_signal: go}
          - {id: c, write: {topic: pump, payload: %s}}
    """
    run = home.run_flow(flow % ("first", "slow"))
    home.flow("test", flow % ("second", "medium"))
    home.flow("test", flow % ("third", "fast"))
    assert home.resolve(run, "migrate")["ok"]
    prune(DAY)
    assert len(column(home, Definitions.hash)) == 2
    home.restart()
    home.command("cancel", run_id=run)
    assert home.sent("cover") == ["up", "first"]
    prune(40 * DAY)
    assert len(column(home, Definitions.hash)) == 1


def test_an_artifact_goes_with_its_run_unless_an_unfinished_run_holds_it(home, prune, artifacts):
    home.flow("quick", QUICK)
    made = {}
    for name in ("held", "loose", "stray"):
        made[name] = artifacts.put(name.encode(), "text/plain", name)
        artifacts.settle(name)
    for name in ("held", "loose"):
        row = RunArtifacts.insert(run_id=home.dispatch("quick"), sha256=made[name]["artifact"])
        home.runtime.journal.write(row)
    home.run_flow("sequence: [{wait_for_signal: go}]", transcript=made["held"])

    def left():
        return [name for name in made if artifacts.path(made[name]["artifact"]).exists()]

    prune(DAY)
    assert left() == ["held", "loose"]
    prune(40 * DAY)
    assert left() == ["held"]


def test_a_run_is_not_pruned_before_its_retained_topics_are_cleared(home, artifacts, monkeypatch):
    monkeypatch.setattr("ripresa.runtime.flows.SCAN_EVERY_S", DAY)
    home.plugs.append(
        lambda runtime, _: runtime.outside.spawn(Pruner(runtime, artifacts, 30, 1).run())
    )
    home.flow("quick", QUICK)
    old, new = home.dispatch("quick"), home.dispatch("quick")
    home.network.go_down()
    home.wait(5 * HOUR)
    assert column(home, Runs.id) == [old, new]
    home.network.come_up()
    home.wait(2 * HOUR)
    assert column(home, Runs.id) == [new]
    assert not home.retained(f"runs/{old}/state")


@pytest.mark.parametrize("fails_at_once", [False, True])
def test_a_child_stays_for_a_retry_that_comes_during_the_pass(home, artifacts, fails_at_once):
    home.flow("quick", QUICK)
    home.flow(
        "test",
        f"""
        sequence:
          - {{start_flows: {{flow: quick, inputs: [{{}}]}}, response_variable: own}}
          - delay: 5
          - repeat:
              count: 2
              sequence: [{{stop: broken, error: true}}]
        finally: [{{delay: {0 if fails_at_once else 5}}}]
        """,
    )
    parent = home.dispatch("test")
    home.wait(20)
    home.restart(40 * DAY)

    async def retry_and_prune():
        pruner = Pruner(home.runtime, artifacts, 30, 1000)
        return await asyncio.gather(home.runtime.execute(Retry(run_id=parent)), pruner.prune())

    reply, _ = home.run(retry_and_prune())
    assert (reply["ok"], len(column(home, Runs.id))) == (True, 2)
