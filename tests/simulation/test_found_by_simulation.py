"""Failing seeds, each cut down to its story: after any change, a seed means another history."""

from ripresa.drill.devices.generic import Feeder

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
