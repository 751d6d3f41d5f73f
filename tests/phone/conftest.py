import pytest

from rig.beside_core import instantiate, ripresa  # noqa: F401
from rig.stand_in_phones import StandIn


@pytest.fixture
def phones(home):
    return StandIn(home)


@pytest.fixture
def long_story(monkeypatch):
    """Looking for edits every two seconds is most of what a virtual day costs."""
    monkeypatch.setattr("ripresa.runtime.flows.SCAN_EVERY_S", 3600)
