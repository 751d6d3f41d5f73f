import pytest

from rig.simulated_home import home  # noqa: F401
from ripresa.drill.devices.generic import Feeder, Relay


@pytest.fixture
def feeder(home):  # noqa: F811
    return home.add(Feeder())


@pytest.fixture
def valve(home):  # noqa: F811
    return home.add(Relay())
