"""Promise 8: nothing risky happens late. And the clocks that make that hard to tell."""

import asyncio
import json

import pytest

from rig.steps import ASK, feed, flow
from rig.steps import valve as switch
from ripresa.drill.devices.device import Fault

HOUR = 3600
NAP = "{delay: 1200}"


def test_a_delay_that_spans_a_reboot_is_not_late(home, feeder):
    run = home.run_flow(flow(NAP, feed()))
    home.restart(1100)
    home.wait(101)
    assert (home.status(run), feeder.feeds) == ("completed", 1)


@pytest.mark.parametrize(
    ("choice", "status", "feeds"),
    [("run", "completed", 1), ("skip", "completed", 0), ("cancel", "cancelled", 0)],
)
def test_nothing_risky_happens_late_without_asking(home, feeder, choice, status, feeds):
    run = home.run_flow(flow(NAP, feed()))
    home.restart(6 * HOUR)
    assert (home.cause(run), feeder.feeds) == ("late", 0)
    home.resolve(run, choice)
    assert (home.status(run), feeder.feeds) == (status, feeds)


@pytest.mark.parametrize(
    ("policy", "status", "feeds"),
    [("run", "completed", 1), ("skip", "completed", 0), ("cancel", "cancelled", 0)],
)
def test_the_steps_late_key_decides(home, feeder, policy, status, feeds):
    run = home.run_flow(flow(NAP, feed(late=policy)))
    home.restart(6 * HOUR)
    assert (home.status(run), feeder.feeds) == (status, feeds)


def test_an_off_runs_however_late(home, valve):
    run = home.run_flow(flow(switch("ON"), NAP, switch("OFF")))
    home.restart(6 * HOUR)
    assert (home.status(run), valve.is_on) == ("completed", False)


def test_lateness_adds_up_and_passes_to_children(home, feeder):
    home.flow("kid", flow("{delay: 10}", feed()))
    home.run_flow(flow("{delay: 10}", "{run_flow: {flow: kid}}"))
    home.restart(400)
    home.restart(400)
    assert ([hold["cause"] for hold in home.retained("attention")["held"]], feeder.feeds) == (
        ["late"],
        0,
    )


def test_a_run_that_queued_through_the_outage_is_late_too(home, feeder):
    home.run_flow(flow("{delay: 10}", feed(late="skip"), mode="queued"))
    second = home.dispatch("test")
    home.restart(6 * HOUR)
    home.wait(20)
    assert (home.status(second), feeder.feeds) == ("completed", 0)


def test_an_answer_starts_lateness_from_zero(home, feeder):
    run = home.run_flow(flow(NAP, ASK, feed()))
    home.restart(6 * HOUR)
    home.approve(run)
    assert feeder.feeds == 1


def test_the_brokers_outage_counts(home, feeder):
    run = home.run_flow(flow("{delay: 5}", feed()))
    home.network.go_down()
    home.wait(HOUR)
    home.network.come_up()
    home.wait()
    assert (home.cause(run), feeder.feeds) == ("late", 0)


def test_a_resend_on_proof_is_checked_for_lateness_too(home, feeder):
    feeder.inject(Fault.DROP_COMMAND)
    run = home.run_flow(flow(feed()))
    home.restart(6 * HOUR)
    assert (home.cause(run), feeder.feeds) == ("late", 0)


@pytest.mark.parametrize(("sent_at", "feeds"), [(None, 0), ("2027-01-04T17:59:00Z", 1)])
def test_a_command_that_waited_in_the_broker_counts_from_its_sent_at(home, feeder, sent_at, feeds):
    home.flow("test", flow(feed()))
    home.start()
    home.kill()
    home.wait(6 * HOUR)
    home.command("dispatch", flow="test", sent_at=sent_at)
    home.start()
    assert (feeder.feeds, home.retained("attention")["count"]) == (feeds, 1 - feeds)


def test_pausing_is_no_way_to_put_an_approved_step_off_until_night(home, feeder):
    guarded = "{approval: {message: 'Open?', approvers: [anna]}}"
    run = home.run_flow(flow(guarded, "{delay: 5}", feed()))
    home.approve(run, token=home.runtime.journal.pending("approval")[0].token)
    home.command("pause", run_id=run)
    home.wait(HOUR)
    home.command("resume", run_id=run)
    assert (home.cause(run), home.resolve(run, "run")["error"]["code"]) == ("late", "not_allowed")


def test_recovery_is_reported_with_one_notice(home, feeder):
    home.flow("skips", flow(NAP, feed(late="skip")))
    home.run_flow(flow(NAP, feed()))
    home.dispatch("skips")
    home.restart(6 * HOUR)
    home.wait(120)
    report = home.retained("recovery")
    assert [report[key] for key in ("outage_s", "resumed", "skipped", "held")] == [
        6 * HOUR,
        2,
        1,
        1,
    ]
    assert [json.loads(e)["event_type"] for e in home.sent("ripresa/events")].count(
        "recovered"
    ) == 1


@pytest.mark.parametrize("jump_s", [5 * HOUR, -5 * HOUR])
def test_a_clock_jump_leaves_a_delay_its_length(home, feeder, jump_s):
    run = home.run_flow(flow(NAP, feed()))
    home.wait(600)
    home.clock_error_s = jump_s
    home.wait(590)
    assert home.status(run) == "waiting"
    home.restart(20)
    assert (home.status(run), feeder.feeds) == ("completed", 1)


def boot_without_a_clock(home, outage_s, behind_s=0):
    """The clock stood still while the power was off, and may even have lost time."""
    home.kill()
    home.wait(outage_s)
    home.clock_error_s, home.clock_is_synchronised = -outage_s - behind_s, False
    home.start(rebooted=True)


def synchronise(home):
    home.clock_error_s, home.clock_is_synchronised = 0, True
    home.wait(61)


def test_a_stale_clock_does_not_keep_a_valve_open(home, valve):
    home.run_flow(flow(switch("ON"), NAP, switch("OFF")))
    boot_without_a_clock(home, 60, behind_s=48 * HOUR)
    home.wait(1201)
    assert not valve.is_on


def test_the_outage_shows_once_the_clock_is_right(home, valve, feeder):
    home.flow("feed", flow(NAP, feed()))
    home.flow("fresh", flow(NAP))
    home.run_flow(flow(switch("ON"), NAP, switch("OFF")))
    old = home.dispatch("feed")
    boot_without_a_clock(home, 6 * HOUR)
    fresh = home.dispatch("fresh")
    synchronise(home)
    assert (valve.is_on, home.cause(old), home.status(fresh)) == (False, "late", "waiting")


@pytest.mark.parametrize(("outage_s", "feeds"), [(60, 1), (6 * HOUR, 0)])
def test_a_one_shot_step_waits_for_the_clock(home, feeder, outage_s, feeds):
    run = home.run_flow(flow("{delay: 5}", feed()))
    boot_without_a_clock(home, outage_s)
    home.wait(10)
    assert (home.state(run)["waiting_for"]["connection"], feeder.feeds) == ("clock", 0)
    synchronise(home)
    assert (feeder.feeds, home.cause(run)) == (feeds, None if feeds else "late")


def test_it_asks_if_the_clock_never_comes(home, feeder):
    run = home.run_flow(flow("{delay: 5}", feed()))
    boot_without_a_clock(home, 60)
    home.wait(200)
    assert (home.cause(run), feeder.feeds) == ("late", 0)
    home.resolve(run, "run")
    assert feeder.feeds == 1


@pytest.mark.parametrize("comes", [True, False])
def test_a_stale_clock_revives_no_expired_approval(home, feeder, comes):
    run = home.run_flow(flow("{approval: {message: 'Feed?', timeout: 600}}", feed()))
    boot_without_a_clock(home, 6 * HOUR)
    assert home.approve(run) is None
    synchronise(home) if comes else home.wait(200)
    [reply] = home.sent("ripresa/reply/r2")
    assert (json.loads(reply)["error"]["code"], feeder.feeds) == ("expired", 0)
    assert home.status(run) == ("failed" if comes else "waiting")


def test_cleanup_that_an_outage_put_off_asks_too(home, feeder):
    run = home.run_flow(flow(NAP, timeout=60, finally_=[feed()]))
    home.restart(6 * HOUR)
    assert (home.cause(run), feeder.feeds) == ("late", 0)


class Unanswering:
    """A Home Assistant that goes away with our question."""

    is_back = False

    async def render_template(self, template, variables):
        await asyncio.sleep(0 if self.is_back else 100 * HOUR)
        return ["1"] if "ripresa_text" in template else [False, "1"]


@pytest.mark.parametrize("where", ["step", "opening"])
def test_losing_home_assistant_in_the_middle_of_a_template_is_an_outage(home, feeder, where):
    def plug(runtime, _):
        runtime.around.remote = remote
        runtime.set_link("home_assistant", True)

    remote, portions = Unanswering(), "{{ states('input_number.portions') }}"
    home.plugs.append(plug)
    keys = {"variables": {"n": portions}} if where == "opening" else {}
    home.flow("test", flow(feed(portions), **keys))
    home.start()
    home.command("dispatch", flow="test")
    home.runtime.set_link("home_assistant", False)
    home.wait(HOUR)
    run = json.loads(home.sent("ripresa/reply/r1")[0])["run_id"]
    assert home.state(run)["waiting_for"]["connection"] == "home_assistant"
    remote.is_back = True
    home.runtime.set_link("home_assistant", True)
    home.wait()
    assert (home.cause(run), feeder.feeds) == ("late", 0)


def test_an_approval_that_no_trusted_clock_has_timed_is_asked_anew_after_an_outage(home, feeder):
    home.flow("test", flow("{approval: {message: 'Feed?', timeout: 600}}", feed()))
    home.start()
    boot_without_a_clock(home, 60)
    run = home.dispatch("test")
    first = home.state(run)["waiting_for"]["approval_id"]
    boot_without_a_clock(home, 6 * HOUR)
    synchronise(home)
    assert home.command("approve", approval_id=first)["error"]["code"] == "expired"
    assert (home.approve(run)["ok"], feeder.feeds) == (True, 1)


@pytest.mark.parametrize(("outage_s", "feeds"), [(60, 1), (6 * HOUR, 0)])
def test_an_outage_between_two_wrong_clocks_counts(home, feeder, outage_s, feeds):
    home.flow("test", flow(NAP, feed()))
    home.start()
    boot_without_a_clock(home, 60)
    run = home.dispatch("test")
    boot_without_a_clock(home, outage_s, behind_s=60)
    synchronise(home)
    home.wait(1200)
    assert (feeder.feeds, home.cause(run)) == (feeds, None if feeds else "late")


def test_a_restart_just_after_the_clock_was_set_forgets_no_outage(home, feeder):
    run = home.run_flow(flow("{delay: 30}", feed()))
    boot_without_a_clock(home, 6 * HOUR)
    home.clock_error_s = 0
    home.wait(40)
    home.restart()
    synchronise(home)
    assert (home.cause(run), feeder.feeds) == ("late", 0)
