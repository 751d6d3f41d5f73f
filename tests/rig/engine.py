"""The real `ripresa serve` in a process of its own, driven over MQTT as a user would."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

from rig.ports import free_port
from rig.waiting import TIMEOUT_S, wait_until

_request_numbers = itertools.count()


class Engine:
    def __init__(self, folder, broker):
        self.folder = Path(folder)
        self.flows = self.folder / "flows"
        self.data = self.folder / "data"
        self.flows.mkdir(parents=True, exist_ok=True)
        self.data.mkdir(exist_ok=True)
        self.broker = broker
        self.listen = f"127.0.0.1:{free_port()}"
        # These three may be changed before any start.
        self.broker_url = broker.url
        self.program = [sys.executable, "-m", "ripresa"]
        self.environment = {}
        self.process = None
        self._client = None
        self._log = self.folder / "engine.log"
        self._log.touch()

    @property
    def client(self):
        """Has recorded everything under `ripresa/` since it was first used."""
        self._client = self._client or self.broker.client("ripresa/#")
        return self._client

    @property
    def log(self):
        return self._log.read_text()

    def write_flow(self, name, text):
        (self.flows / f"{name}.yaml").write_text(textwrap.dedent(text))

    def launch(self, *flags):
        """Start the process without waiting for it."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("RIPRESA_")}
        settings = {
            "RIPRESA_FLOWS": str(self.flows),
            "RIPRESA_DATA": str(self.data),
            "RIPRESA_BROKER": self.broker_url,
            "RIPRESA_LISTEN": self.listen,
        }
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [*self.program, "serve", *flags],
                env=inherited | settings | self.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def start(self, *flags):
        """Start the process and wait until it takes commands."""
        self.client.catch_up()
        starts = self._times_online()
        self.launch(*flags)

        def online():
            assert self.process.poll() is None, f"The engine ended:\n{self.log}"
            return self._times_online() > starts

        wait_until(online, "the engine to come online")
        return self

    def _times_online(self):
        return len(self.client.on("ripresa/status", lambda m: m.text == "online"))

    def wait_for_exit(self):
        return self.process.wait(TIMEOUT_S)

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.process.terminate()
        return self.wait_for_exit()

    def kill(self):
        """SIGKILL, to the engine and whatever it started."""
        if self.process and self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.wait_for_exit()

    def send(self, verb, **fields):
        """Publish a command without waiting for the engine. Returns its request ID."""
        request_id = f"request-{next(_request_numbers)}"
        self.client.publish(f"ripresa/cmd/{verb}", {"request_id": request_id, **fields})
        return request_id

    def reply_to(self, request_id):
        return self.client.wait_for(f"ripresa/reply/{request_id}").json

    def command(self, verb, **fields):
        return self.reply_to(self.send(verb, **fields))

    def dispatch(self, flow, **fields):
        """Start a run and return its ID."""
        reply = self.command("dispatch", flow=flow, **fields)
        assert reply["ok"], reply
        return reply["run_id"]

    def state(self, run_id):
        """The run's latest published state, or None."""
        states = self.client.on(f"ripresa/runs/{run_id}/state", lambda m: m.payload)
        return states[-1].json if states else None

    def wait_for_run(self, run_id, status, *, waiting_for=None):
        """Return the run's state once it has that status, and that kind of wait if one is given."""

        def reached():
            state = self.state(run_id)
            if not state or state["status"] != status:
                return None
            kind = (state["waiting_for"] or {}).get("kind")
            return state if waiting_for in (None, kind) else None

        try:
            return wait_until(reached, f"the run to be {status}")
        except AssertionError as error:
            raise AssertionError(f"{error}; it is {self.state(run_id)}") from None
