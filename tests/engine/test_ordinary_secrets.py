"""A secret that is also one of our own words is hidden only where a flow could have put it."""

import pytest

from rig.steps import flow
from ripresa.interfaces.panel import inbox


@pytest.mark.parametrize(
    "word",
    ["on", "status", "waiting", "approval", "error", "failed", "test", "sequence", "2027", "1000"],
)
def test_an_ordinary_word_as_a_secret_garbles_no_state(home, word):
    (home.flows / "secrets.yaml").write_text(f"word: '{word}'")
    run = home.run_flow(flow("{approval: Ready}", "{stop: Broken, error: true}"))
    assert home.command("status", run_id=run)["run"] == home.state(run)
    home.approve(run)
    assert home.retained(f"runs/{run}/state") == home.state(run)
    assert not [sent for sent in home.network.log if b"**secret**" in sent.payload]


@pytest.mark.parametrize("word", ["status", "waiting", "2027"])
def test_it_stays_hidden_in_what_a_flow_says_and_returns(home, word):
    (home.flows / "secrets.yaml").write_text(f"word: '{word}'")
    run = home.run_flow("""
        variables: {word: !secret word}
        sequence:
          - approval: "Is it {{ word }}?"
          - variables: {shown: "{{ {'status': word, word: {'error': {'code': word}}} }}"}
          - {stop: done, response_variable: shown}
    """)
    assert home.retained(f"runs/{run}/state")["waiting_for"]["message"] == "Is it **secret**?"
    home.approve(run)
    result = home.retained(f"runs/{run}/state")["result"]
    assert "**secret**" in result
    assert word not in str(result)


def test_it_stays_hidden_in_the_steps_that_an_approval_allows(home):
    (home.flows / "secrets.yaml").write_text("pin: '4711'")
    home.run_flow("""
        variables: {pin: !secret pin}
        sequence:
          - approval: Go?
          - event: door
            event_data: {status: "{{ pin }}"}
    """)
    runtime = home.runtime
    view = runtime.read(lambda world: inbox.view(world, runtime.recovery.view))
    assert "4711" in str(view["questions"][0]["allows"])
    assert "4711" not in str(runtime.library.secrets.redact_view(view)["questions"][0]["allows"])
