"""What a call of a Python action costs, beside a write that needs no confirmation.

Both steps sync the journal once, and the action does nothing.
"""

import processes
from long_runs import seconds_for_a_run
from remote import remote_for
from workloads import RIPRESA, Row

ACTION = """
from pydantic import BaseModel
from ripresa import action

class Number(BaseModel):
    n: int

@action
def echo(number: Number) -> Number:
    return number
"""
STEPS = {
    "call": {"call": "echo", "data": {"n": 1}},
    "write": {"write": {"topic": "out", "payload": {"n": 1}}},
}
ROWS = {"call": Row("A call of a Python action, ms"), "write": Row("A write with no `confirm`, ms")}


def python_actions(bench):
    count = bench.sizes.at_once
    with remote_for(bench) as remote:
        actions = remote.engine.flows / "actions"
        actions.mkdir()
        (actions / "echo.py").write_text(ACTION)
        for name, step in STEPS.items():
            loop = {"repeat": {"count": "{{ count }}", "sequence": step}}
            remote.write_flows({name: {"sequence": loop}})
        remote.start()
        seconds_for_a_run(remote, "write", count=1)
        pid = remote.engine.process.pid
        before_mib = processes.memory_mib(pid)
        first_s = seconds_for_a_run(remote, "call", count=1)
        yield Row("The first call of a Python action, s"), RIPRESA, first_s
        yield Row("Its process, MiB"), RIPRESA, processes.memory_mib(pid) - before_mib
        for name in [*STEPS] * bench.sizes.rounds:
            yield ROWS[name], RIPRESA, seconds_for_a_run(remote, name, count=count) * 1000 / count


WORKLOADS = {"python_actions": python_actions}
