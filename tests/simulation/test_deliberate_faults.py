"""The checks can fail: each fault that we put into the engine breaks the promise it should."""

from dataclasses import replace

import pytest

from rig.chaos import promises
from rig.chaos.history import play
from ripresa.effects import mqtt_write
from ripresa.engine import compatibility, control, debts, events, recovery, strands, targets, views
from ripresa.engine.intents import Drive
from ripresa.engine.steps import approval
from ripresa.interfaces.mqtt import commands
from ripresa.journal import checkpoints, database
from ripresa.journal.journal import Journal
from ripresa.runtime import lease
from ripresa.runtime.loop import Loop

pytestmark = pytest.mark.full

FAULTS = []
LOSSY = ["spoil_the_radio", "trouble_a_device"]


def fault(promise, flows, troubles=()):
    """The flows and troubles that bring it out soonest."""

    def register(inject):
        FAULTS.append(pytest.param(inject, promise, flows, troubles, id=inject.__name__))

    return register


def wrap(patch, owner, name, wrapper):
    real = getattr(owner, name)
    patch.setattr(owner, name, lambda *given, **named: wrapper(real, *given, **named))


@fault(promises.accepted_means_stored, ["feed"])
def acknowledge_before_the_commit(patch):
    def submit(real, topics, message, *rest):
        message.acknowledge()
        real(topics, message, *rest)

    wrap(patch, commands.CommandTopics, "submit", submit)


@fault(promises.accepted_means_stored, ["feed"])
def reply_before_the_commit(patch):
    def commit(real, loop):
        works, loop._batch.works = loop._batch.works, []
        for work, result in works:
            if work.done:
                work.done(result)
        real(loop)

    wrap(patch, Loop, "_commit", commit)


@fault(promises.accepted_means_stored, ["feed"], ["reboots"])
def skip_the_sync(patch):
    patch.setattr(database, "PRAGMAS", (*database.PRAGMAS, ("synchronous", "normal")))


@fault(promises.intent_before_effect, ["water"])
def send_before_the_commit(patch):
    def collect(real, loop, world, changes):
        for intent in [intent for intent in world.intents if isinstance(intent, Drive)]:
            world.intents.remove(intent)
            loop._committed.__self__.outside.drive(intent)
        real(loop, world, changes)

    wrap(patch, Loop, "_collect", collect)


@fault(promises.never_repeated_silently, ["water"])
def resend_a_one_shot_in_doubt(patch):
    row = replace(recovery.TABLE[recovery.Evidence.NONE], once=recovery.Verdict.SEND_AGAIN)
    patch.setitem(recovery.TABLE, recovery.Evidence.NONE, row)


@fault(promises.never_repeated_silently, ["treat"], ["trouble_a_device"])
def trust_a_bridges_cached_witness(patch):
    def weigh(real, effect, *rest):
        return real(replace(effect, order=replace(effect.order, witness_reliable=True)), *rest)

    wrap(patch, recovery, "weigh", weigh)


@fault(promises.never_repeated_silently, ["pellets"], ["spoil_the_radio"])
def resend_before_the_last_send_has_expired(patch):
    wrap(patch, recovery, "weigh", lambda real, e, *rest: real(replace(e, expired=True), *rest))


@fault(promises.never_repeated_silently, ["treat"])
def send_a_one_shot_at_qos_1(patch):
    def send(real, driver, effect, report):
        real(driver, replace(effect, order=replace(effect.order, effect_class="read")), report)

    wrap(patch, mqtt_write.MqttWriteDriver, "send", send)


@fault(promises.never_repeated_silently, ["gate"], ["restores"])
def carry_on_after_a_restore(patch):
    patch.setattr(events, "on_restored", lambda *_: None)


@fault(promises.one_command_acts_once, ["treat"])
def forget_which_commands_were_carried_out(patch):
    patch.setattr(Journal, "receipt", lambda *_: None)


@fault(promises.one_command_acts_once, ["faulty"])
def obey_a_retained_command(patch):
    patch.setattr(commands.CommandTopics, "_is_retained", lambda *_: False)


@fault(promises.an_answer_is_for_one_question, ["vault"])
def let_anyone_approve(patch):
    patch.setattr(control, "_may_answer", lambda *_: True)


@fault(promises.an_answer_is_for_one_question, ["feed"])
def let_approvals_outlive_their_timeout(patch):
    def ask(real, cursor, message, seconds, *rest, **fields):
        real(cursor, message, seconds * 20, *rest, **fields)

    wrap(patch, approval, "ask", ask)


@fault(promises.a_budget_is_never_overspent, ["greedy"])
def refund_the_budget_at_a_restart(patch):
    def load(real, *given):
        if run := real(*given):
            run.usage.cost_units = 0
        return run

    wrap(patch, checkpoints, "load", load)


@fault(promises.an_old_run_does_only_what_is_allowed_today, ["dose"])
def overlook_edits(patch):
    patch.setattr(compatibility, "objection", lambda *_: None)


@fault(promises.nothing_risky_happens_late, ["gate"])
def overlook_outages(patch):
    patch.setattr(strands, "postpone", lambda *_, **__: None)


@fault(promises.a_hold_never_leaves_something_running, ["water"])
def hold_a_run_with_its_valve_open(patch):
    patch.setattr(debts, "owes", lambda *_: False)


@fault(promises.one_owner, ["feed"], ["rival"])
def start_without_the_lock(patch):
    async def do_not_wait(*_):
        pass

    patch.setattr(lease, "_wait_for_lock", do_not_wait)


@fault(promises.honest_state, ["lamp"], LOSSY)
def trust_a_retained_reading(patch):
    def on_report(real, watch, message):
        real(watch, replace(message, retained=False))

    wrap(patch, mqtt_write._Watch, "_on_report", on_report)


@fault(promises.honest_state, ["pellets"], LOSSY)
def let_two_writes_share_one_tick_of_a_counter(patch):
    patch.setattr(targets, "takes_turns", lambda _: False)


@fault(promises.honest_state, ["gate"])
def hide_what_a_run_waits_for(patch):
    patch.setattr(views, "UNLISTED", (*views.UNLISTED, "delay"))


@fault(promises.one_bad_thing_stays_one, ["faulty"])
def choke_on_a_payload_that_is_not_text(patch):
    wrap(patch, commands, "parse_json", lambda real, payload: real(payload.decode().encode()))


@pytest.mark.parametrize(("inject", "promise", "flows", "troubles"), FAULTS)
def test_the_simulation_catches_an_engine_made_to(monkeypatch, inject, promise, flows, troubles):
    def is_broken(seed):
        return bool(promises.broken(play(seed, flows, troubles)[0], [promise]))

    with monkeypatch.context() as patch:
        inject(patch)
        seed = next(filter(is_broken, range(200)), None)

    assert seed is not None
    assert not is_broken(seed), "the engine breaks it without our fault too"


def test_every_promise_has_a_fault_that_breaks_it():
    assert {case.values[1] for case in FAULTS} == set(promises.PROMISES)
