"""The engine with much on its hands, at a usual size and at ten times that."""

import json
import os
import signal
import sqlite3
import sys
import time
from contextlib import closing

import varied_flows
import wide_traffic
from remote import METRONOME, both_sizes, remote_for
from rig.many_runs import grow
from workloads import RIPRESA, Row

KINDS = 20
ROUNDS = 30
IDLE_S = 4
APPROVAL = {"approval": {"message": "Set it to {{ level }}?", "timeout": "1h"}}
SIGNAL = {"wait_for_signal": {"name": "go", "timeout": "1h"}}
MESSAGE = {"wait_for_trigger": {"trigger": "mqtt", "topic": "house/+/done"}, "timeout": "1h"}
PRUNE_AFTER_S = 1
# `ripresa`, but for the minutes that it lets pass before it first prunes.
PRUNING_AT_ONCE = f"""
import runpy
from ripresa.runtime import pruning
pruning.FIRST_AFTER_S, pruning.CLEARING_S = {PRUNE_AFTER_S}, 0
runpy.run_module("ripresa", run_name="__main__")
"""


def _waiting_flows(*waits):
    return {
        f"waits_{number}": varied_flows.waiting(number, waits[number % len(waits)])
        for number in range(KINDS)
    }


def many_flows(bench):
    for count in both_sizes(bench, 50):
        with remote_for(bench) as remote:
            yield from _many_flows(remote, count)


def _many_flows(remote, count):
    remote.write_flows({f"flow_{n}": varied_flows.household(n) for n in range(count)})
    yield Row(f"First start with {count} flows, s"), RIPRESA, remote.start()
    assert " ERROR " not in remote.engine.log, remote.engine.log
    for _ in range(3):
        remote.engine.stop()
        yield Row(f"Restart with {count} flows, s"), RIPRESA, remote.start()
    remote.listen(1)
    before_s = remote.cpu_s
    remote.listen(IDLE_S)
    idle = 100 * (remote.cpu_s - before_s) / IDLE_S
    yield Row(f"Idle with {count} flows, % of a core"), RIPRESA, idle
    del remote.heard["flows/flow_1/state"]
    before_s = remote.cpu_s
    remote.write_flows({"flow_1": varied_flows.household(1) | {"version": "edited"}})
    remote.until(lambda: "flows/flow_1/state" in remote.heard)
    row = Row(f"Reloading one of {count} flows, CPU ms")
    yield row, RIPRESA, (remote.cpu_s - before_s) * 1000
    added = {f"flow_{n}": varied_flows.household(n) for n in range(count, count + count // 5)}
    remote.write_flows(added)
    with remote.probing() as worst:
        remote.until(lambda: all(f"flows/{name}/state" in remote.heard for name in added))
    yield Row(f"Adding {len(added)} flows at once, slowest reply, ms"), RIPRESA, worst.reply_ms


def big_journal(bench):
    for count in both_sizes(bench, 10_000):
        with remote_for(bench) as remote:
            yield from _big_journal(remote, count)
            yield from _pruning(remote, count)


def _big_journal(remote, count):
    flows = {f"flow_{number}": varied_flows.finishing(number) for number in range(50)}
    remote.write_flows(flows | {"metronome": METRONOME})
    remote.start()
    remote.commands("dispatch", [{"flow": flow, "idempotency_key": flow} for flow in flows])
    remote.until(lambda: remote.count("completed", "failed") == len(flows))
    remote.engine.stop()
    grow(remote.engine.data / "journal.db", count)
    among = f"{count:,} finished runs"
    yield Row(f"Start with {among}, s"), RIPRESA, remote.start()
    for n in range(ROUNDS):
        for title, verb, fields in [
            ("A dispatch", "dispatch", {"flow": f"flow_{n}", "idempotency_key": f"new {n}"}),
            ("A used key", "dispatch", {"flow": "flow_1", "idempotency_key": f"flow_{n}"}),
            ("`status`", "status", {"run_id": f"{count - 1 - n * count // 40:026}"}),
        ]:
            yield Row(f"{title} among {among}, ms"), RIPRESA, remote.command_ms(verb, **fields)
            remote.listen(0.01)


def _pruning(remote, count):
    engine, going = remote.engine, count // 10
    engine.stop()
    engine.program = [sys.executable, "-c", PRUNING_AT_ONCE]
    engine.environment = engine.environment | {"RIPRESA_KEEP_RUNS": str(count - going)}
    remote.start()
    started_at = remote.heard["status"][0] + PRUNE_AFTER_S
    with (
        closing(sqlite3.connect(engine.data / "journal.db")) as journal,
        remote.probing() as worst,
        remote.beating(worst),
    ):
        # The oldest goes last.
        [(oldest,)] = journal.execute(
            "SELECT id FROM runs WHERE status = 'completed' ORDER BY finished_at, id LIMIT 1"
        )
        while journal.execute("SELECT id FROM runs WHERE id = ?", [oldest]).fetchall():
            remote.listen(0.1)
        took_s = time.perf_counter() - started_at
        # What else it prunes comes after the runs.
        remote.listen(0.5)
    pruning = f"Pruning a tenth of {count:,} runs"
    yield Row(f"{pruning}, s"), RIPRESA, took_s
    yield Row(f"{pruning}, slowest reply, ms"), RIPRESA, worst.reply_ms
    yield Row(f"{pruning}, latest timer, ms"), RIPRESA, worst.timer_ms


def reconnect(bench):
    for count in both_sizes(bench, 200):
        with remote_for(bench) as remote:
            flows = _waiting_flows(APPROVAL, SIGNAL, APPROVAL, MESSAGE, {"delay": "1h"})
            remote.write_flows(flows)
            remote.start()
            remote.start_runs(flows, count)
            for _ in range(3):
                yield from _reconnect(remote, count)


def _reconnect(remote, count):
    # The engine stands still until we are back, or we would miss the first of its messages.
    os.kill(remote.engine.process.pid, signal.SIGSTOP)
    remote.broker.kill()
    remote.until(lambda: not remote.connected)
    remote.broker.start()
    remote.until(lambda: remote.connected)
    remote.listen(0.05)
    os.kill(remote.engine.process.pid, signal.SIGCONT)
    online_at = remote.until(lambda: "status" in remote.heard)
    with remote.probing() as worst:
        whole_at = remote.until(
            lambda: remote.count("waiting") == count and "approvals" in remote.heard
        )
    title = f"A reconnect with {count:,} retained runs"
    yield Row(f"{title}, until all are back, ms"), RIPRESA, (whole_at - online_at) * 1000
    yield Row(f"{title}, slowest reply, ms"), RIPRESA, worst.reply_ms


def many_runs(bench):
    for count in both_sizes(bench, 200):
        with remote_for(bench) as remote:
            for measure in (_by_flow, _approvals, _timers, _queue, _one_message):
                yield from measure(remote, count)
                remote.wipe()


def _until_ended_ms(remote, count, started_at):
    ended_at = remote.until(lambda: remote.count("completed", "failed", "cancelled") >= count)
    return (ended_at - started_at) * 1000


def _by_flow(remote, count):
    remote.write_flows({"crowd": varied_flows.waiting(3, SIGNAL)})
    remote.start()
    for verb, fields in [("signal", {"name": "go"}), ("cancel", {})]:
        remote.runs.clear()
        remote.start_runs(["crowd"], count)
        row = Row(f"`status` of a flow with {count:,} runs, ms")
        yield row, RIPRESA, remote.command_ms("status", flow="crowd")
        sent_at = time.perf_counter()
        remote.command(verb, flow="crowd", **fields)
        row = Row(f"`{verb}` to a flow with {count:,} runs, until all end, ms")
        yield row, RIPRESA, _until_ended_ms(remote, count, sent_at)


def _approvals(remote, count):
    flows = _waiting_flows(APPROVAL)
    remote.write_flows(flows)
    remote.start()
    remote.start_runs(flows, count)
    answers = [
        {"approval_id": state["waiting_for"]["approval_id"]}
        for state in remote.runs["waiting"].values()
    ]
    for answer in answers[-count // 20 :]:
        row = Row(f"An approval among {count:,} pending, ms")
        yield row, RIPRESA, remote.command_ms("approve", **answer)
        remote.listen(0.01)
    remote.commands("approve", answers[: -count // 20])
    remote.until(lambda: remote.count("completed") == count)


def _timers(remote, count, starts_per_second=500):
    flows = _waiting_flows({"delay": "{{ [due - now().timestamp(), 0] | max }}"})
    remote.write_flows(flows)
    remote.start()
    due = time.time() + 1 + count / starts_per_second
    remote.start_runs(flows, count, (), due=due)
    due_at = time.perf_counter() + due - time.time()
    if due < time.time():
        # This machine was still starting runs when the first were due.
        remote.wipe()
        yield from _timers(remote, count, starts_per_second / 3)
        return
    row = Row(f"{count:,} timers due at once, until all runs end, ms")
    yield row, RIPRESA, _until_ended_ms(remote, count, due_at)


def _queue(remote, count):
    gate = {"if": "{{ is_first is defined }}", "then": SIGNAL}
    remote.write_flows({"queue": varied_flows.waiting(0, gate) | {"mode": "queued"}})
    remote.start()
    [first] = remote.start_runs(["queue"], 1, is_first=True)
    remote.start_runs(["queue"], count - 1, ["queued"])
    sent_at = time.perf_counter()
    remote.command("signal", run_id=first, name="go")
    row = Row(f"A queue of {count:,} runs, until all end, ms")
    yield row, RIPRESA, _until_ended_ms(remote, count, sent_at)


def _one_message(remote, count):
    flows = _waiting_flows(MESSAGE)
    remote.write_flows(flows)
    for room in varied_flows.ROOMS:
        remote.publish(f"house/{room}/done", "long ago", retain=True)
    remote.start()
    started_at = time.perf_counter()
    remote.start_runs(flows, count)
    remote.command("status", flow="waits_0")
    remote.publish("house/hall/done", json.dumps(varied_flows.meter_report(0)))
    row = Row(f"{count:,} runs start, wait for one message and end, ms")
    yield row, RIPRESA, _until_ended_ms(remote, count, started_at)


WORKLOADS = {
    workload.__name__: workload for workload in [many_flows, big_journal, reconnect, many_runs]
} | wide_traffic.WORKLOADS
