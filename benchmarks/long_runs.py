"""One long `for_each` or loop, against a tenth of it, from the command to the `completed` state."""

import time

import processes
from remote import both_sizes, remote_for
from rig.long_flows import LONG_FLOWS
from workloads import RIPRESA, Row

ROUNDS = 3


def seconds_for_a_run(remote, flow, **values):
    started_at = time.perf_counter()
    run_id = remote.command("dispatch", flow=flow, input=values)["run_id"]
    return remote.until(lambda: run_id in remote.runs.get("completed", ())) - started_at


def long_runs(bench):
    for name, (large, text) in LONG_FLOWS.items():
        with remote_for(bench) as remote:
            remote.engine.write_flow("long", text)
            remote.start()
            seconds_for_a_run(remote, "long", size=1)
            pid = remote.engine.process.pid
            for size in both_sizes(bench, large // 10) * ROUNDS:
                before_bytes = processes.written_bytes(pid)
                seconds = seconds_for_a_run(remote, "long", size=size)
                written_mb = (processes.written_bytes(pid) - before_bytes) / 1e6
                yield Row(f"{name}, {size:,} times, s"), RIPRESA, seconds
                yield Row(f"{name}, {size:,} times, MB written"), RIPRESA, written_mb


WORKLOADS = {"long_runs": long_runs}
