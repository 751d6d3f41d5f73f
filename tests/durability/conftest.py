"""A real engine, a real broker and a cat feeder whose own count is the judge."""

import pytest

from rig.disk import Disk

FEED = """
mode: parallel
max: 1000
budget: {max_cost_units: 1}
sequence:
  - approval: {message: "Feed the cat?"}
  - write:
      topic: home/feeder/set
      payload: {feed: 1, id: "{{ correlation_id }}"}
      confirm:
        topic: home/feeder/state
        query: {topic: home/feeder/get, payload: ""}
        witness: "{{ value_json.last_id }}"
        witness_reliable: true
        until: "{{ value_json.last_id == correlation_id }}"
        timeout: 3
"""

FEED_BLINDLY = """
sequence:
  - approval: {message: "Feed the cat?"}
  - write: {topic: home/feeder/set, payload: {feed: 1}}
"""


@pytest.fixture
def engine(engine):
    engine.write_flow("feed", FEED)
    engine.write_flow("feed_blindly", FEED_BLINDLY)
    return engine


@pytest.fixture
def disk(engine, tmp_path):
    disk = Disk(tmp_path / "disk", watched=engine.data)
    engine.environment |= disk.environment
    return disk


@pytest.fixture
def ask(engine):
    """Starts a feed, and returns its run and the approval that it waits for."""

    def ask(flow="feed", **fields):
        run_id = engine.dispatch(flow, **fields)
        state = engine.wait_for_run(run_id, "waiting", waiting_for="approval")
        return run_id, state["waiting_for"]["approval_id"]

    return ask
