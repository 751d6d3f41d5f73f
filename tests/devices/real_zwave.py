"""The `zwave` profile through `ripresa serve`, Mosquitto and the real Z-Wave JS UI.

script/try-zwave runs it.
"""

import contextlib

from rig.engine import Engine
from rig.home_assistant_network import Network
from rig.mosquitto import Mosquitto
from rig.writes import flow
from rig.zwave import DIMMER, REFUSING, STUCK, SWITCH, zwave_network

FLOWS = {
    "pulse": f"device: zwave/{SWITCH}, set: {{switch: on}}, for: 8",
    "dim": f"device: zwave/{DIMMER}, set: {{level: 40}}",
    "stuck": f"device: zwave/{STUCK}, set: {{switch: on}}, confirm: {{timeout: 2}}",
    "refusing": f"device: zwave/{REFUSING}, set: {{switch: on}}",
}


def test_writes_to_z_wave_nodes_end_as_the_nodes_really_stand(tmp_path):
    with (
        contextlib.closing(Network()) as network,
        network.inside(),
        Mosquitto(tmp_path / "broker") as broker,
        zwave_network(tmp_path / "zwave", broker) as told,
        contextlib.ExitStack() as stack,
    ):
        engine = Engine(tmp_path / "engine", broker)
        stack.callback(engine.kill)
        for name, write in FLOWS.items():
            engine.write_flow(name, flow(write))
        engine.start()

        pulse = engine.dispatch("pulse")
        engine.wait_for_run(pulse, "waiting", waiting_for="delay")
        engine.kill()
        engine.start()
        runs = {name: engine.dispatch(name) for name in ("dim", "stuck", "refusing")}

        for run in (pulse, runs["dim"]):
            assert engine.wait_for_run(run, "completed")["result"]["status"] == "confirmed"
        assert (told(SWITCH), told(DIMMER)) == (["true", "false"], ["40"])
        # The gateway answers `success: true` for both of these.
        assert engine.wait_for_run(runs["stuck"], "failed")["error"]["code"] == "unconfirmed"
        assert engine.wait_for_run(runs["refusing"], "failed")["error"]["code"] == "refused"
        assert told(STUCK) == told(REFUSING) == ["true"] * 3
