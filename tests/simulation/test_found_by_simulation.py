"""Failing seeds, each cut down to its story: after any change, a seed means another history."""

import json

import pytest

from rig.steps import feed, flow
from rig.steps import valve as switch
from ripresa.drill.devices.device import Fault
from ripresa.drill.devices.generic import Feeder, Relay

FEED = "sequence: [{write: {topic: home/feeder/set, payload: {feed: 1}}}]"


def test_a_life_too_short_to_read_the_backlog_does_not_make_an_old_command_young(home):
    feeder = home.add(Feeder())
    home.flow("feed", FEED)
    home.start()
    home.kill()
    home.command("dispatch", flow="feed", idempotency_key="lunch")
    home.network.go_down()
    home.restart(3600)

    home.kill()
    home.network.come_up()
    home.restart(1)

    assert home.command("status", idempotency_key="lunch")["run"]["attention"]["cause"] == "late"
    assert feeder.feeds == 0


def test_a_queued_run_begins_when_its_hold_is_lifted_after_the_queue_has_emptied(home):
    first = home.run_flow("{mode: queued, sequence: [{delay: 60}]}")
    second = home.dispatch("test")
    home.restart(restored=True)
    home.resolve(first, "cancel")

    home.resolve(second, "continue")
    home.wait(61)

    assert home.status(second) == "completed"


GATE = """
sequence:
  - delay: 20
  - write: {topic: home/feeder/set, payload: {feed: 1}}
"""
COUNTED = """
mode: parallel
sequence:
  - write:
      topic: home/feeder/set
      payload: {feed: 1}
      confirm:
        topic: home/feeder/state
        query: {topic: home/feeder/get}
        witness: "{{ value_json.feeds }}"
        witness_reliable: true
        until: "{{ witness > witness_before }}"
        timeout: 3
"""


def jump(home, seconds):
    home.clock_error_s += seconds
    home.command("status", flow="test")


def test_a_resend_that_waited_its_turn_is_not_confirmed_by_the_other_runs_tick(home):
    feeder = home.add(Feeder())
    feeder.inject(Fault.DROP_COMMAND)
    first = home.run_flow(COUNTED)
    feeder.is_online = False
    second = home.dispatch("test")
    while home.status(first) != "needs_attention":
        home.wait(0.1)

    # It answers both at once: the first's send was lost, and the second has the target.
    feeder.on_deed = lambda _: feeder.inject(Fault.DROP_COMMAND) if feeder.feeds == 1 else None
    feeder.come_online()
    home.wait(60)

    assert (home.status(first), home.status(second), feeder.feeds) == ("completed", "completed", 2)


def test_what_a_refused_command_changed_in_memory_is_never_published(home):
    # Its step has no `id`, so it cannot be migrated.
    run_id = home.run_flow(COUNTED.replace("timeout: 3", "timeout: 60"))
    home.flow("test", COUNTED.replace("feed: 1", "feed: 2"))
    hold_id = home.state(run_id)["attention"]["hold_id"]
    together = {
        "signal": {"run_id": run_id, "name": "any"},
        "resolve": {"hold_id": hold_id, "choice": "migrate"},
    }

    for verb, fields in together.items():
        home.network.publish(f"ripresa/cmd/{verb}", json.dumps(fields).encode(), qos=1)
    home.wait()

    assert "cannot be migrated" in home.sent("ripresa/reply")[-1]
    assert home.retained(f"runs/{run_id}/state")["attention"]["hold_id"] == hold_id


def test_a_restored_run_that_was_reading_its_witness_goes_on(home):
    run_id = home.run_flow(COUNTED + "    effect: deduplicated\n")
    home.restart(restored=True)
    feeder = home.add(Feeder())

    home.resolve(run_id, "continue")
    home.wait(10)

    assert (home.status(run_id), feeder.feeds) == ("completed", 1)


def test_the_child_of_a_restored_run_does_not_feed_again_unasked(home):
    feeder = home.add(Feeder())
    home.flow("feed", FEED)
    run_id = home.run_flow("sequence: [{delay: 5}, {run_flow: {flow: feed}}]")
    restore = home.back_up()
    home.wait(10)
    home.kill()
    restore()
    home.start()

    home.resolve(run_id, "continue")

    assert feeder.feeds == 1
    assert [hold["cause"] for hold in home.retained("attention")["held"]] == ["in_doubt"]


def test_a_restart_that_waited_in_the_broker_is_late(home):
    feeder = home.add(Feeder())
    run_id = home.run_flow(GATE)
    home.restart(restored=True)
    hold_id = home.state(run_id)["attention"]["hold_id"]
    home.wait(5)
    home.kill()

    home.command("resolve", hold_id=hold_id, choice="restart")
    home.restart(3600)
    home.wait(30)

    assert (feeder.feeds, home.retained("attention")["held"][0]["cause"]) == (0, "late")


def test_an_old_write_does_not_block_its_target_after_the_clock_goes_back(home):
    feeder = home.add(Feeder())
    feeder.inject(Fault.DROP_COMMAND)
    home.run_flow(COUNTED)
    home.wait(60)

    jump(home, -1800)
    run_id = home.dispatch("test")

    assert home.status(run_id) == "completed"


def test_an_outage_counts_as_lateness_after_the_clock_goes_back(home):
    run_id = home.run_flow(GATE)

    jump(home, -1800)
    home.restart(900)

    assert home.cause(run_id) == "late"


def test_a_life_that_could_store_nothing_does_not_make_an_old_command_young(home):
    feeder = home.add(Feeder())
    home.flow("feed", FEED)
    home.start()
    home.wait(10)
    home.kill()
    home.command("dispatch", flow="feed")
    home.wait(3600)
    home.disk.is_full = True
    home.launch()
    home.wait(1)

    home.disk.is_full = False
    home.restart(1)

    assert (feeder.feeds, home.retained("attention")["held"][0]["cause"]) == (0, "late")


def test_a_life_that_journals_nothing_hides_neither_a_reboot_nor_a_clock_that_went_back(home):
    feeder = home.add(Feeder())
    run = home.run_flow(FEED.replace("[{write", "[{delay: 20}, {write"))
    home.kill()
    home.wait(3600)
    home.clock_error_s, home.clock_is_synchronised = -7200, False
    home.disk.is_full = True
    home.launch(rebooted=True)
    home.wait(1)
    home.kill()
    home.disk.is_full = False

    home.start()
    home.wait(200)

    assert (home.cause(run), feeder.feeds) == ("late", 0)


def test_the_brokers_second_copy_of_a_confirmed_on_does_not_reopen_the_valve(home):
    valve = home.add(Relay())
    home.network.delays_s = lambda sent: (
        [0.001, 2.0] if sent.qos and b"ON" in sent.payload else [0.001]
    )

    run = home.run_flow(flow(switch("ON"), "{delay: 1}", switch("OFF")))
    home.wait(60)

    assert (home.status(run), valve.is_on) == ("completed", False)


@pytest.mark.parametrize("jump_s", [-1800, 1800])
def test_an_off_waits_out_an_unconfirmed_on_exactly_whichever_way_the_clock_jumps(home, jump_s):
    valve = home.add(Relay())
    valve.inject(Fault.DROP_COMMAND)
    home.flow("on", flow(switch("ON")))
    home.flow("off", flow(switch("OFF")))
    home.start()
    home.command("cancel", run_id=home.dispatch("on"))
    valve.inject(Fault.DROP_COMMAND)
    run = home.dispatch("off")

    jump(home, jump_s)
    valve.go_offline()
    valve.come_online()
    home.wait(1)
    early = home.status(run)
    home.wait(30)

    assert (early, home.status(run)) == ("waiting", "completed")


def test_an_answer_that_a_restore_forgot_cannot_be_used_a_second_time(home):
    feeder = home.add(Feeder())
    feeder.inject(Fault.DROP_COMMAND)
    run = home.run_flow(flow(feed(reliable=False)))
    home.wait(60)
    in_doubt = home.state(run)["attention"]["hold_id"]
    home.restart(restored=True)
    used = {hold["hold_id"] for hold in home.retained("attention")["held"]} | {in_doubt}

    home.restart(restored=True)

    held = home.retained("attention")["held"]
    assert sorted(hold["cause"] for hold in held) == ["in_doubt", "restored"]
    assert len(used) == 3
    for hold_id in used:
        assert not home.command("resolve", hold_id=hold_id, choice="cancel")["ok"]
    for hold in held:
        choice = "resend" if hold["cause"] == "in_doubt" else "continue"
        home.command("resolve", hold_id=hold["hold_id"], choice=choice)
    home.wait(30)
    assert (home.status(run), feeder.feeds) == ("completed", 1)


@pytest.mark.parametrize("restarts", [0, 2])
def test_a_run_that_ends_in_a_long_broker_outage_is_shown_as_ended_and_then_cleared(home, restarts):
    run = home.run_flow(flow("{delay: 10}"))
    home.finish_starting()
    home.network.go_down()
    home.wait(5 * 3600)
    for _ in range(restarts):
        home.restart(1)

    home.network.come_up()
    home.wait(10)

    *_, last, cleared = home.sent(f"ripresa/runs/{run}/state")
    assert (json.loads(last)["status"], cleared) == ("completed", "")


def test_a_command_that_waited_in_the_broker_is_late_after_the_clock_goes_back(home):
    feeder = home.add(Feeder())
    home.flow("feed", FEED)
    home.start()
    # Before this life has caught up with its backlog.
    jump(home, -1800)
    home.kill()
    home.command("dispatch", flow="feed", idempotency_key="lunch")

    home.restart(900)

    assert feeder.feeds == 0
    assert home.command("status", idempotency_key="lunch")["run"]["attention"]["cause"] == "late"
