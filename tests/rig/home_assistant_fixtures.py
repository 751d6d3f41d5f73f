"""Fixtures that put a test inside a house's network, with every process that it starts."""

import contextlib

import pytest

from rig.home_assistant_devices import Device


def _house(*arguments):
    # Imported late, so that test runs without Home Assistant do not load aiohttp for it.
    from rig.home_assistant import House

    return House(*arguments)


@pytest.fixture(scope="session")
def shared_house(tmp_path_factory):
    with _house(tmp_path_factory.mktemp("house")) as house:
        yield house


@pytest.fixture
def house(shared_house):
    """One Core for all tests. A test may kill it: the next one starts it again."""
    with shared_house.network.inside():
        if not shared_house.running:
            shared_house.start()
        yield shared_house
        shared_house.admin.hang_up()


@pytest.fixture
def make_house(tmp_path_factory):
    """Starts a Core for this test alone, with more lines of configuration.yaml if given."""
    with contextlib.ExitStack() as stack:

        def make(configuration=""):
            house = stack.enter_context(_house(tmp_path_factory.mktemp("house"), configuration))
            stack.enter_context(house.network.inside())
            return house

        yield make


@pytest.fixture
def make_device(house):
    """Adds a simulated MQTT device of that domain to `house`, for this test."""
    with contextlib.ExitStack() as stack:

        def make(domain, **discovery):
            device = Device(house, domain, **discovery)
            stack.callback(device.remove)
            return device

        yield make
