import pytest

from rig.api import Api
from rig.beside_core import ripresa  # noqa: F401
from rig.ingress import Ingress


@pytest.fixture
def engine(engine):
    yield engine
    assert "Traceback" not in engine.log


@pytest.fixture
def api(engine):
    return Api(engine)


@pytest.fixture
def ingress(engine):
    """Ask for it before the engine starts, which it makes an add-on."""
    with Ingress(engine) as ingress:
        yield ingress
        engine.kill()
