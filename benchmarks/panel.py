"""The panel's API, at a usual size and at ten times that."""

import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import varied_flows
from remote import both_sizes, remote_for
from rig.api import Api
from rig.many_runs import grow
from workloads import RIPRESA, Row

ROUNDS = 15
KINDS = 50
APPROVAL = {"approval": {"message": "Set it to {{ level }}?", "timeout": "1h"}}


def request_ms(api, path, body=None):
    """From connecting over loopback to the last byte."""
    began = time.perf_counter()
    answer = api(path, body)
    assert answer.status == 200, answer.text
    return (time.perf_counter() - began) * 1000


def _pages(api, among, pages):
    for name, request in pages.items():
        times_ms = [request_ms(api, *request) for _ in range(ROUNDS)]
        yield Row(f"Panel, {among}: {name}, ms"), RIPRESA, statistics.median(times_ms)


def _start_with_runs(remote, flows, count):
    """Each flow runs once, and those runs are copied until there are `count`."""
    remote.write_flows(flows)
    remote.start()
    remote.start_runs(flows, len(flows), ["completed", "failed"])
    remote.engine.stop()
    grow(remote.engine.data / "journal.db", count)
    remote.engine.environment = remote.engine.environment | {"RIPRESA_KEEP_RUNS": str(2 * count)}
    remote.start()
    return Api(remote.engine)


def _finishing(count):
    return {f"flow_{number}": varied_flows.finishing(number) for number in range(count)}


def _many_runs(remote, count):
    api = _start_with_runs(remote, _finishing(KINDS), count)
    yield Row("Panel: the first request, which loads it, ms"), RIPRESA, request_ms(api, "session")
    middle = f"{count // 2:026}"
    pages = {
        "inbox": ["inbox"],
        "runs, halfway back": [f"runs?before={middle}"],
        "runs by status": ["runs?status=completed,failed,cancelled"],
        "a search that every flow matches": ["runs?text=flow"],
        "a run": [f"runs/{middle}"],
        "flows": ["flows"],
    }
    yield from _pages(api, f"{count:,} runs", pages)

    def browse():
        while not enough.is_set():
            for request in pages.values():
                request_ms(api, *request)

    enough = threading.Event()
    with ThreadPoolExecutor() as pool:
        browsing = pool.submit(browse)
        try:
            times_ms = [remote.command_ms("dispatch", flow="flow_1") for _ in range(10 * ROUNDS)]
        finally:
            enough.set()
        browsing.result()
    row = Row(f"Panel, {count:,} runs: a dispatch beside ceaseless browsing, ms")
    yield row, RIPRESA, statistics.median(times_ms)


def _many_flows(remote, count):
    api = _start_with_runs(remote, _finishing(count), 10 * count)
    pages = {
        "inbox": ["inbox"],
        "runs by status": ["runs?status=completed,failed,cancelled"],
        "a search that every flow matches": ["runs?text=flow"],
        "flows": ["flows"],
        "a flow": ["flows/open", {"flow": "flow_3"}],
    }
    yield from _pages(api, f"{count} flows", pages)


def _many_approvals(remote, count):
    flows = {f"asks_{number}": varied_flows.waiting(number, APPROVAL) for number in range(KINDS)}
    remote.write_flows(flows)
    remote.start()
    remote.start_runs(flows, count)
    pages = {
        "inbox": ["inbox"],
        "unfinished runs": ["runs?status=waiting,running"],
        "news": ["changes"],
    }
    yield from _pages(Api(remote.engine), f"{count:,} pending approvals", pages)


def panel(bench):
    for measure, usual in [(_many_runs, 10_000), (_many_flows, 50), (_many_approvals, 200)]:
        for count in both_sizes(bench, usual):
            with remote_for(bench) as remote:
                yield from measure(remote, count)


WORKLOADS = {"panel": panel}
