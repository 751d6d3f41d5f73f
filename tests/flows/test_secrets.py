"""A secret reaches the device that it is for, and nothing else that we publish or log."""

import pytest

from rig.waiting import wait_until

ACTION = """
from pydantic import BaseModel
from ripresa import action

class Login(BaseModel):
    code: str

@action(effect="read")
def log_in(login: Login):
    print("trying", login)
    raise PermissionError({"refused": login.code})
"""
FLOWS = {
    "door": """
        variables: {code: !secret door_code}
        sequence:
          - write: {topic: door/set, payload: !secret door_code}
          - approval: {message: "Is {{ code }} right?"}
          - {stop: done, response_variable: code}
    """,
    "template": """
        variables: {code: !secret door_code}
        sequence: [{delay: "{{ code }}"}]
    """,
    "long_template": """
        variables: {code: !secret door_code}
        sequence: [{delay: "{{ 'x' * pad }} {{ code }}"}]
    """,
    "action": "sequence: [{call: log_in, data: {code: !secret door_code}}]",
    "child": """
        sequence: [{run_flow: {flow: number, input: {count: !secret door_code}}}]
    """,
    "number": "fields: {count: {selector: {number: }}}\nsequence: [{delay: 0}]",
    "long_action": """
        variables: {code: !secret door_code}
        sequence: [{call: log_in, data: {code: "{{ 'x' * pad }} {{ code }}"}}]
    """,
    "jump": "sequence: [{goto: !secret door_code}]",
}
# They put the secret across the places at which a message or a value in it may be shortened.
CUTS = [("long_template", 105), ("long_template", 148), ("long_action", 230), ("long_action", 3930)]


@pytest.mark.parametrize(
    "secret",
    ["tortoise-4711-lettuce", pytest.param('tortoise "è" \\4711\'lettuce', marks=pytest.mark.full)],
)
def test_a_secret_stays_out_of_the_log_and_of_our_topics(engine, secret):
    quoted = secret.replace("'", "''")
    (engine.flows / "secrets.yaml").write_text(f"door_code: '{quoted}'", encoding="utf-8")
    (engine.flows / "actions").mkdir()
    (engine.flows / "actions" / "door.py").write_text(ACTION)
    for name, text in FLOWS.items():
        engine.write_flow(name, text)
    door = engine.broker.client("door/set")
    engine.environment["RIPRESA_LOG_LEVEL"] = "debug"
    engine.start()

    run = engine.dispatch("door")
    waiting_for = engine.wait_for_run(run, "waiting", waiting_for="approval")["waiting_for"]
    assert waiting_for["message"] == "Is **secret** right?"
    engine.client.wait_for("ripresa/approvals", lambda message: run in message.text)
    engine.command("approve", approval_id=waiting_for["approval_id"])
    assert engine.wait_for_run(run, "completed")["result"] == "**secret**"
    assert door.wait_for("door/set").text == secret
    failing = [engine.dispatch(name) for name in ("template", "action", "child", "jump")]
    # Messages shorten long values, and must not cut a secret in two.
    for name, pad in CUTS:
        failing.append(engine.dispatch(name, input={"pad": pad}))
        engine.wait_for_run(failing[-1], "failed")
    for failed in failing:
        engine.wait_for_run(failed, "failed")
    for each in (run, *failing):
        assert engine.command("status", run_id=each)["ok"]
    wait_until(lambda: "PermissionError" in engine.log and "trying" in engine.log, "the traceback")
    engine.client.catch_up()

    told = [*engine.log.splitlines(), *(message.text for message in engine.client.on("ripresa/#"))]
    assert [text for text in told if "tortoise" in text or "lettuce" in text] == []
