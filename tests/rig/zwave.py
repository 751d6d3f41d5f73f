"""The real Z-Wave JS UI on Z-Wave JS's mock controller. Start it inside a network namespace."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager

from rig.built import CACHE
from rig.waiting import wait_until

INSTALLED = CACHE / "zwave"
SWITCH, DIMMER, STUCK, REFUSING = 2, 3, 4, 5
_CONTROLLER_PORT = 5555

# Each node prints what it is told. The stuck one acknowledges and does nothing, and the refusing
# one says so under supervision.
_NODES = """
const listen = (answer) => [{
  handleCC(controller, self, cc) {
    if (!/SwitchCCSet$/.test(cc.constructor.name)) return;
    console.log(`node ${self.id} set ${cc.targetValue}`);
    return answer;
  },
}];
const node = (id, commandClasses, answer) => ({
  id, capabilities: {commandClasses: [0x86, ...commandClasses]}, behaviors: listen(answer),
});
exports.default = {nodes: [
  node(2, [0x25]),
  node(3, [0x26]),
  node(4, [0x25], {action: "ok"}),
  node(5, [0x25, 0x6c], {action: "fail"}),
]};
"""


@contextmanager
def _node_program(script, *arguments, log, folder, **environment):
    with log.open("w") as output:
        process = subprocess.Popen(
            [INSTALLED / "node/bin/node", INSTALLED / "node_modules" / script, *arguments],
            stdout=output,
            stderr=output,
            cwd=folder,
            env={"PATH": os.environ["PATH"], **environment},
        )
    try:
        yield process
    except AssertionError as error:
        assert process.poll() is None, f"{script} crashed ({error}):\n{log.read_text()[-2000:]}"
        raise
    finally:
        process.kill()
        process.wait()


@contextmanager
def zwave_network(folder, broker):
    """Yields a function that lists the values that a node was really told to take."""
    folder.mkdir()
    (folder / "nodes.cjs").write_text(_NODES)
    settings = {
        "zwave": {
            "enabled": True,
            "port": f"tcp://127.0.0.1:{_CONTROLLER_PORT}",
            "enableSoftReset": False,
            "enableStatistics": False,
            "disableAutomaticFirmwareUpdateChecks": True,
        },
        # The defaults of its settings page.
        "mqtt": {"name": "zwave-js-ui", "prefix": "zwave", "qos": 1, "retain": True, "clean": True}
        | {"host": broker.host, "port": broker.port, "reconnectPeriod": 3000},
        "gateway": {"type": 0, "payloadType": 0, "sendEvents": True},
    }
    (folder / "settings.json").write_text(json.dumps(settings))
    controller_log = folder / "controller.log"
    events = broker.client("zwave/_EVENTS/+/driver/all_nodes_ready")

    def told(node):
        lines = controller_log.read_text().splitlines()
        return [line.split()[-1] for line in lines if line.startswith(f"node {node} set ")]

    with ExitStack() as stack:
        stack.enter_context(
            _node_program(
                "zwave-js/bin/mock-server.cjs",
                *("-i", "127.0.0.1", "-p", str(_CONTROLLER_PORT), "-c", "nodes.cjs"),
                log=controller_log,
                folder=folder,
            )
        )
        wait_until(lambda: "listening" in controller_log.read_text(), "the mock controller")
        stack.enter_context(
            _node_program(
                "zwave-js-ui/server/bin/www.js",
                log=folder / "gateway.log",
                folder=folder,
                STORE_DIR=str(folder),
                HOST="127.0.0.1",
            )
        )
        wait_until(lambda: events.on("#"), "the nodes' interviews", timeout_s=200)
        yield told
