import contextlib
import logging

import pytest

from rig.engine import Engine
from rig.home_assistant_fixtures import house, make_device, make_house, shared_house  # noqa: F401
from rig.mosquitto import Mosquitto
from rig.proxy import Proxy
from rig.simulated_home import home  # noqa: F401
from ripresa.drill.devices.generic import Feeder
from ripresa.drill.devices.paho_port import PahoPort


@pytest.fixture(autouse=True)
def usual_logging():
    """A command that runs inside a test sets logging up for its whole process."""
    root, ours = logging.getLogger(), logging.getLogger("ripresa")
    handlers, level = root.handlers[:], ours.level
    yield
    root.handlers[:] = handlers
    ours.setLevel(level)


@pytest.fixture
def make_broker(tmp_path_factory):
    """Starts a Mosquitto with the given options, and ends it after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            Mosquitto(tmp_path_factory.mktemp("mosquitto"), **options)
        )


@pytest.fixture
def broker(make_broker):
    return make_broker()


@pytest.fixture
def proxy(broker):
    with contextlib.closing(Proxy(broker)) as proxy:
        yield proxy


@pytest.fixture
def feeder(broker):
    feeder = Feeder()
    with PahoPort(feeder, broker.host, broker.port):
        yield feeder


@pytest.fixture
def engine(tmp_path, broker):
    """Not started yet: write its flows, then call `start`. A failing test shows its log."""
    engine = Engine(tmp_path, broker)
    yield engine
    engine.kill()
    print(engine.log)
