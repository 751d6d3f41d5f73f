"""SIGKILL at each boundary of a feed. The proxy, the feeder or the disk picks the moment."""

import signal

import pytest

from rig.waiting import wait_until

WRITE = b'{"feed":1,"id":'


@pytest.mark.full
def test_feeder_is_fed_once_when_killed_before_the_send(engine, proxy, feeder, ask):
    engine.broker_url = proxy.url
    engine.start()
    run_id, approval_id = ask()
    send = proxy.stall_at(WRITE)
    engine.send("approve", approval_id=approval_id)
    send.wait()
    engine.kill()
    assert feeder.commands == []

    engine.start()

    state = engine.wait_for_run(run_id, "completed")
    assert feeder.feeds == 1
    assert state["budget"]["cost_units"] == 1
    lost, resent = (packet for packet in proxy.sent if WRITE in packet)
    assert feeder.last_id.encode() in lost
    assert feeder.last_id.encode() in resent


def test_feeder_is_not_repeated_when_killed_after_sending(engine, feeder, ask):
    engine.start()
    run_id, approval_id = ask()
    feeder.on_deed = lambda _: engine.kill()
    engine.send("approve", approval_id=approval_id)
    wait_until(lambda: engine.process.returncode == -signal.SIGKILL)
    feeder.on_deed = lambda _: None

    engine.start()

    engine.wait_for_run(run_id, "completed")
    assert (len(feeder.commands), feeder.feeds) == (1, 1)


@pytest.mark.full
@pytest.mark.parametrize(("choice", "writes"), [("landed", 0), ("resend", 1)])
def test_person_decides_when_the_feeder_cannot_tell(engine, disk, feeder, ask, choice, writes):
    engine.start()
    run_id, approval_id = ask("feed_blindly")
    # The intent is stored and the engine dies: no later one can know whether it was sent.
    disk.kill_after_next_sync()
    engine.send("approve", approval_id=approval_id)
    assert engine.wait_for_exit() == -signal.SIGKILL
    engine.start()

    hold = engine.wait_for_run(run_id, "needs_attention")["attention"]
    assert (hold["cause"], feeder.feeds) == ("in_doubt", 0)
    if choice == "landed":
        feeder.feed_by_hand()
    assert engine.command("resolve", hold_id=hold["hold_id"], choice=choice)["ok"]

    engine.wait_for_run(run_id, "completed")
    wait_until(lambda: feeder.feeds == 1)
    assert len(feeder.commands) == writes


def test_approval_given_while_we_are_down_is_used(engine, feeder, ask):
    engine.start()
    run_id, approval_id = ask()
    engine.kill()
    request_id = engine.send("approve", approval_id=approval_id)

    engine.start()

    assert engine.reply_to(request_id)["ok"]
    engine.wait_for_run(run_id, "completed")
    assert feeder.feeds == 1


@pytest.mark.parametrize("moment", ["before", "after"])
def test_one_command_acts_once_when_killed_at_its_commit(engine, disk, moment):
    engine.start()
    engine.dispatch("feed")
    getattr(disk, f"kill_{moment}_next_sync")()
    request_id = engine.send("dispatch", flow="feed")
    assert engine.wait_for_exit() == -signal.SIGKILL
    engine.client.catch_up()
    assert engine.client.on(f"ripresa/reply/{request_id}") == [], "replied before the sync"

    engine.start()

    assert engine.reply_to(request_id)["ok"]
    engine.dispatch("feed")
    engine.client.wait_for("ripresa/approvals", lambda message: message.json["count"] >= 3)
    assert engine.stop() == 0
    engine.client.catch_up()
    assert len({message.topic for message in engine.client.on("ripresa/runs/+/state")}) == 3


@pytest.mark.full
def test_finished_feed_is_not_repeated_when_killed_after_its_commit(engine, disk, feeder, ask):
    engine.start()
    run_id, approval_id = ask()
    feeder.on_deed = lambda _: disk.kill_after_next_sync()
    engine.send("approve", approval_id=approval_id)
    assert engine.wait_for_exit() == -signal.SIGKILL
    feeder.on_deed = lambda _: None
    feeder.go_offline()

    engine.start()

    engine.wait_for_run(run_id, "completed")
    assert (len(feeder.commands), feeder.feeds) == (1, 1)


@pytest.mark.full
def test_feeder_is_not_repeated_when_the_broker_is_killed_too(engine, broker, feeder, ask):
    engine.start()
    run_id, approval_id = ask()
    waiting_run_id, _ = ask()
    feeder.on_deed = lambda _: (engine.kill(), broker.kill())
    engine.client.publish("ripresa/cmd/approve", {"approval_id": approval_id}, qos=0)
    wait_until(lambda: engine.process.returncode == -signal.SIGKILL)
    feeder.on_deed = lambda _: None
    broker.kill()

    # After a power cut the engine may well be up before the broker.
    engine.launch()
    wait_until(lambda: "is not running" in engine.log, "the engine to miss the broker")
    broker.start()

    engine.wait_for_run(run_id, "completed")
    assert (len(feeder.commands), feeder.feeds) == (1, 1)
    dashboard = broker.client("ripresa/#")
    for topic in ["state", "budget"]:
        dashboard.wait_for(f"ripresa/runs/{waiting_run_id}/{topic}")
    assert dashboard.wait_for("ripresa/status").text == "online"
    assert dashboard.wait_for("ripresa/approvals").json["count"] == 1
