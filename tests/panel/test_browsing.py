"""Searching runs finds the right ones, and reads no more of the journal as it grows."""

import pytest

from rig.many_runs import multiply
from ripresa.interfaces.panel import flow_views, inbox, run_list
from ripresa.journal import browsing
from ripresa.journal.database import Statement


@pytest.fixture
def runs(home):
    home.flow("water", "alias: Giardino è\nsequence: [{delay: 0}]")
    home.flow("feed", "sequence: [{stop: Jammed, error: true}]")
    home.flow("ask", "mode: parallel\nsequence: [{approval: Now?}]")
    return [
        home.dispatch(flow, idempotency_key=f"day-{day}-{flow}")
        for day in range(3)
        for flow in ("water", "feed", "ask")
    ][::-1]


def search(home, **asked):
    return home.runtime.read(lambda world: run_list.search(world, run_list.Search(**asked)))


def found(home, **asked):
    """Two at a time, to the last page."""
    ids, page = [], {"next": "~"}
    while page["next"]:
        page = search(home, **asked, limit=2, before=page["next"])
        ids += [run["run_id"] for run in page["runs"]]
    return ids


def test_runs_are_found_by_status_flow_alias_key_and_id(home, runs):
    asking, feeding, watering = runs[0::3], runs[1::3], runs[2::3]
    assert found(home) == runs
    assert found(home, status="waiting,failed") == sorted(asking + feeding, reverse=True)
    assert found(home, flow="feed") == found(home, text=" FEE ") == feeding
    assert found(home, text="giardino È") == watering
    assert found(home, text="day-1-feed") == found(home, text=feeding[1].lower()) == [feeding[1]]
    assert found(home, text=runs[0][:4], status="completed") == watering
    assert found(home, text="day-1-feed", status="completed") == found(home, text="%") == []
    assert search(home, flow="feed")["runs"][0]["error"] == "Jammed"


def test_every_query_is_a_seek_in_an_index(home, runs):
    connection = home.runtime.journal.connection
    statements = [one for one in vars(browsing).values() if isinstance(one, Statement)]
    plans = [
        (statement.sql, step)
        for statement in statements
        for *_, step in connection.execute(
            f"EXPLAIN QUERY PLAN {statement.sql}", ["x"] * statement.sql.count("?")
        )
    ]
    # A run's own questions are few, and are sorted after they are found.
    assert [
        step for sql, step in plans if not step.startswith("SEARCH") and "questions" not in sql
    ] == []
    assert any("questions_run_id" in step for _, step in plans)


def test_pages_do_no_more_work_in_a_journal_twenty_times_as_long(home, runs):
    runtime = home.runtime
    connection = runtime.journal.connection

    def instructions():
        counted = []
        connection.set_progress_handler(lambda: counted.append(1), 10)
        for asked in ({}, {"status": "completed,failed"}, {"text": "e"}, {"text": "nothing"}):
            search(home, **asked)
        runtime.read(lambda world: inbox.view(world, runtime.recovery.view))
        runtime.read(lambda world: flow_views.summary(runtime, world, "feed"))
        connection.set_progress_handler(None, 0)
        return len(counted)

    runtime.read(lambda _: multiply(connection, 300))
    short = instructions()
    multiply(connection, 6000)
    assert instructions() < short * 1.2


def test_the_inbox_does_not_look_at_flows_whose_runs_have_all_finished(home, runs):
    runtime = home.runtime
    connection = runtime.journal._peewee.connection()

    def statements():
        made = []
        connection.set_trace_callback(made.append)
        runtime.read(lambda world: inbox.view(world, runtime.recovery.view))
        connection.set_trace_callback(None)
        return len(made)

    runtime.read(lambda _: multiply(connection, 300))
    few = statements()
    connection.execute("UPDATE runs SET flow = id WHERE finished_at IS NOT NULL")
    assert statements() == few
