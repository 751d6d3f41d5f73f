"""A bad command gets an error, is acknowledged, and changes nothing."""

import json

BAD_COMMANDS = [
    ("dispatch", b"", "invalid_command"),
    ("dispatch", b"feed the cat", "invalid_command"),
    ("dispatch", b'{"flow": "feed"', "invalid_command"),
    ("dispatch", b"\xff\xfe\x00\x80", "invalid_command"),
    ("dispatch", b'["feed"]', "invalid_command"),
    ("dispatch", b'{"flow": ["feed"]}', "invalid_command"),
    ("dispatch", b'{"flow": "feed", "input": {"portions": NaN}}', "invalid_command"),
    ("dispatch", b'{"flow": "feed", "sequence": [{"delay": 1}]}', "invalid_command"),
    ("dispatch", b'{"flow": "feed", "request_id": "a/#"}', "invalid_command"),
    ("dispatch", b'{"flow": "fed"}', "unknown_flow"),
    ("dispatch", json.dumps({"flow": "feed", "input": {"photo": "x" * 300_000}}), "too_large"),
    ("dispatch", '{"flow": "feed", "input": {"a": ' + "[" * 100 + "]" * 100 + "}}", "too_large"),
    ("dispatch", "[" * 100_000, "too_large"),
    ("approve", b'{"approval_id": "nobody asked"}', "unknown_approval"),
    ("cancel", b'{"run_id": "no such run"}', "unknown_run"),
    ("dispach", b'{"flow": "feed"}', "invalid_command"),
]


def test_bad_commands_are_refused_once_and_change_nothing(engine):
    engine.start()
    client = engine.client
    for number, (verb, payload, code) in enumerate(BAD_COMMANDS, 1):
        client.publish(f"ripresa/cmd/{verb}", payload)
        reply = client.wait_for("ripresa/reply", count=number).json
        assert (reply["ok"], reply["error"]["code"]) == (False, code), payload[:80]

    # Had one not been acknowledged, the broker would now bring it again.
    assert engine.stop() == 0
    engine.start()
    run_id = engine.dispatch("feed")
    engine.wait_for_run(run_id, "waiting")
    assert len(client.on("ripresa/reply")) == len(BAD_COMMANDS)
    assert {m.json["run_id"] for m in client.on("ripresa/runs/+/state")} == {run_id}
    assert "Traceback" not in engine.log


def test_retained_command_never_acts(engine):
    client = engine.client
    client.publish("ripresa/flows/feed/dispatch", "before we started", retain=True)
    engine.start()
    client.publish("ripresa/cmd/dispatch", {"flow": "feed", "request_id": "live"}, retain=True)
    assert not engine.reply_to("live")["ok"]
    engine.kill()
    client.publish("ripresa/cmd/dispatch", {"flow": "feed", "request_id": "away"}, retain=True)

    engine.start()

    assert not engine.reply_to("away")["ok"]
    run_id = engine.dispatch("feed")
    engine.wait_for_run(run_id, "waiting")
    assert {m.json["run_id"] for m in client.on("ripresa/runs/+/state")} == {run_id}


def test_clearing_a_retained_command_starts_nothing(engine):
    engine.start()
    engine.client.publish("ripresa/flows/feed/dispatch", b"", retain=True)

    run_id = engine.dispatch("feed")

    engine.wait_for_run(run_id, "waiting")
    assert {m.json["run_id"] for m in engine.client.on("ripresa/runs/+/state")} == {run_id}
