"""Messages that keep coming: a chatty device, and a flood of commands."""

import time

import processes
import varied_flows
from remote import METRONOME, both_sizes, remote_for
from ripresa.interfaces.mqtt.commands import BACKLOG_S
from workloads import RIPRESA, Row

CHATTER_S = 2
FLOOD_S = 4
METER = "house/meter/state"
UNANSWERED_WRITE = {
    "write": {
        "topic": "house/meter/{{ run.id }}/set",
        "payload": {"id": "{{ correlation_id }}"},
        "confirm": {
            "topic": METER,
            "until": "{{ value_json.last_id == correlation_id }}",
            "timeout": 300,
        },
    }
}


def _chatter(remote, title, per_second):
    """What the meter's reports cost, none of which starts or confirms anything."""
    reports = [varied_flows.meter_report(number) for number in range(per_second * CHATTER_S)]
    # Each start ends with a commit, once the broker's backlog is read.
    remote.listen(remote.heard["status"][0] + BACKLOG_S + 0.2 - time.perf_counter())
    before_s, syncs = remote.cpu_s, remote.disk.syncs
    remote.stream(METER, reports, per_second)
    remote.reply_to(remote.send("status", run_id="none"))
    yield Row(f"{title}, CPU µs each"), RIPRESA, (remote.cpu_s - before_s) * 1e6 / len(reports)
    yield Row(f"{title}, syncs"), RIPRESA, remote.disk.syncs - syncs


def chatty_topic(bench):
    rates = both_sizes(bench, 100)
    with remote_for(bench) as remote:
        remote.write_flows({f"flow_{n}": varied_flows.listening(n, METER) for n in range(3)})
        remote.start()
        for rate in rates:
            yield from _chatter(remote, f"{rate:,} messages a second to three triggers", rate)
    with remote_for(bench) as remote:
        remote.write_flows({"confirm": varied_flows.waiting(0, UNANSWERED_WRITE)})
        remote.start()
        remote.start_runs(["confirm"], 3)
        for rate in rates:
            yield from _chatter(remote, f"{rate:,} messages a second to three confirms", rate)


def many_triggers(bench):
    for count in both_sizes(bench, 50):
        with remote_for(bench) as remote:
            yield from _many_triggers(remote, count)


def _many_triggers(remote, count):
    # One in ten hears the meter, by its name or by a wildcard.
    topics = [METER, *["house/plug_{}/state"] * 9, "house/+/state", *["house/{}/#"] * 9]
    remote.write_flows(
        {
            f"flow_{n}": varied_flows.listening(n, topics[n % len(topics)].format(n))
            for n in range(count)
        }
    )
    remote.start()
    yield from _chatter(remote, f"Messages to a tenth of {count} triggers", 100)


def flood(bench):
    for rate in both_sizes(bench, 300):
        with remote_for(bench) as remote:
            yield from _flood(remote, rate)


def _flood(remote, rate, qos=1):
    flows = {f"flow_{number}": varied_flows.finishing(number) for number in range(20)}
    asking = varied_flows.waiting(0, {"approval": "Now?"})
    remote.write_flows(flows | {"ask": asking, "metronome": METRONOME})
    remote.start()
    remote.start_runs(["ask"], 200)
    answers = [
        ("approve", {"approval_id": state["waiting_for"]["approval_id"]})
        for state in remote.runs["waiting"].values()
    ]
    remote.ignore_runs()
    starts = [
        {"flow": f"flow_{n % len(flows)}", "input": {"level": n % 7}} for n in range(FLOOD_S * rate)
    ]
    with remote.probing(answers, gap_s=0.1) as worst, remote.beating(worst):
        replies = remote.stream("ripresa/cmd/dispatch", starts, rate, qos)
    title = f"A flood of {rate:,} starts a second"
    unanswered = len(starts) - sum(replies.values())
    yield (
        Row(f"{title}, `overloaded`, %"),
        RIPRESA,
        100 * replies.get("overloaded", 0) / len(starts),
    )
    yield Row(f"{title}, unanswered, %"), RIPRESA, 100 * unanswered / len(starts)
    yield Row(f"{title}, slowest approval, ms"), RIPRESA, worst.reply_ms
    yield Row(f"{title}, latest timer, ms"), RIPRESA, worst.timer_ms
    peak_mib = processes.peak_memory_mib(remote.engine.process.pid)
    yield Row(f"{title}, peak memory, MiB"), RIPRESA, peak_mib


WORKLOADS = {workload.__name__: workload for workload in [chatty_topic, many_triggers, flood]}
