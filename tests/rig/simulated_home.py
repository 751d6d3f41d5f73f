"""The `home` fixture: the real runtime and journal in virtual time."""

import logging
import textwrap

import pytest

from ripresa.drill.simulation import Simulation
from ripresa.interfaces.mqtt.commands import BACKLOG_S


class Home(Simulation):
    def flow(self, name, text):
        """Saves a flow and, if the engine is running, waits until it is loaded."""
        self.write_flow(name, textwrap.dedent(text))
        if self.is_running:
            self.wait(3)
            assert name not in self.runtime.library.errors, self.runtime.library.errors[name]

    def finish_starting(self):
        """Waits for the commit which notes that the broker's backlog was read."""
        self.wait(BACKLOG_S)

    def dispatch(self, flow, **fields):
        if not self.is_running:
            self.start()
        reply = self.command("dispatch", flow=flow, **fields)
        assert reply["ok"], reply
        return reply["run_id"]

    def run_flow(self, text, **given):
        """Starts a flow called `test`."""
        self.flow("test", text)
        return self.dispatch("test", input=given)

    def status(self, run_id):
        return self.state(run_id)["status"]

    def error(self, run_id):
        return self.state(run_id)["error"]["code"]

    def approve(self, run_id, verb="approve", **fields):
        approval_id = self.state(run_id)["waiting_for"]["approval_id"]
        return self.command(verb, approval_id=approval_id, **fields)

    def cause(self, run_id):
        hold = self.state(run_id)["attention"]
        return hold and hold["cause"]

    def resolve(self, run_id, choice, **fields):
        hold_id = self.state(run_id)["attention"]["hold_id"]
        return self.command("resolve", hold_id=hold_id, choice=choice, **fields)


class _InternalErrors(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self.found = []

    def emit(self, record):
        if record.exc_info:
            self.found.append(record.exc_info[1])


@pytest.fixture
def home(tmp_path):
    """The runtime contains its own bugs, so one that it only logged fails the test here."""
    errors = _InternalErrors()
    logging.getLogger("ripresa").addHandler(errors)
    home = Home(tmp_path)
    home.internal_errors = errors.found
    yield home
    home.close()
    logging.getLogger("ripresa").removeHandler(errors)
    if errors.found:
        raise errors.found[0]
