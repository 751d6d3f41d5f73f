"""Promise 10 with two real engines on one data folder."""

import os
import signal

import pytest

from rig.engine import Engine
from rig.waiting import wait_until

PULSES = 12
FLOW = f"""
sequence:
  - repeat:
      count: {PULSES}
      sequence:
        - write: {{topic: pump/pulse, payload: "{{{{ repeat.index }}}}"}}
          on_doubt: skip
        - wait_for_signal: next
"""


@pytest.fixture
def engines(tmp_path, broker):
    first, second = Engine(tmp_path / "first", broker), Engine(tmp_path / "second", broker)
    second.data, second.flows = first.data, first.flows
    first.write_flow("pump", FLOW)
    yield first, second
    first.kill()
    second.kill()


@pytest.mark.parametrize(
    "fate",
    [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.full)],
    ids=["dead", "frozen"],
)
def test_one_owner_no_step_is_executed_by_two_engines(engines, broker, fate):
    first, second = engines
    pump = broker.client("pump/pulse")
    # A dead owner's lease would outlast the test, so it is not the expiry that replaces it.
    first.start("--lease-timeout-s", "3600" if fate == signal.SIGKILL else "8")
    run_id = first.dispatch("pump")
    second.launch()
    wait_until(lambda: "holds the lease" in second.log, "the second engine to say why it waits")

    for pulse in range(1, PULSES + 1):
        request = first.send("signal", run_id=run_id, name="next", command_id=f"pulse-{pulse}")
        if pulse == PULSES // 2:
            assert "Connected" not in second.log
            os.kill(first.process.pid, fate)
            assert first.wait_for_exit() == -signal.SIGKILL
        else:
            assert first.reply_to(request)["ok"]

    first.wait_for_run(run_id, "completed")
    pump.catch_up()
    pulses = [int(message.text) for message in pump.on("pump/pulse")]
    assert pulses == sorted(set(pulses))
    # One pulse may have been in doubt when the owner went, and the flow says to skip it.
    assert len(pulses) >= PULSES - 1
