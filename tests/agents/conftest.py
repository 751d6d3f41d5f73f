import asyncio
import copy
import itertools

import pytest

from rig.models import Llama, ScriptedModel, Whisper
from rig.nas import Nas, build_shim
from rig.waiting import eventually
from ripresa.engine.effect import Effect, Order, Outcome, Phase, Progress
from ripresa.journal.artifacts import Artifacts


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    return build_shim(tmp_path_factory.mktemp("shim"))


@pytest.fixture
def nas(shim, tmp_path_factory, monkeypatch):
    with Nas(shim, tmp_path_factory.mktemp("nas")) as nas:
        for name, value in nas.environment.items():
            monkeypatch.setenv(name, value)
        yield nas


@pytest.fixture
def media(tmp_path):
    (tmp_path / "media").mkdir()
    return tmp_path / "media"


@pytest.fixture
def artifacts(tmp_path):
    return Artifacts(tmp_path / "artifacts")


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    with Llama(tmp_path_factory.mktemp("llama")) as server:
        yield server


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    with Whisper(tmp_path_factory.mktemp("whisper")) as server:
        yield server


class Sent:
    """One effect in a driver's hands, with what the engine would have journaled about it."""

    def __init__(self, driver, effect):
        self.driver, self.effect = driver, effect
        self.notes = []
        self.again()

    def again(self):
        self._outcome = asyncio.get_running_loop().create_future()
        self.driver.send(copy.deepcopy(self.effect), self._hear)
        return self

    def _hear(self, news):
        if isinstance(news, Progress):
            self.notes.append(news)
            self.effect.progress = copy.deepcopy(news.data)
        else:
            assert isinstance(news, Outcome)
            self._outcome.set_result(news)

    @property
    def ended(self):
        return self._outcome.done()

    def __await__(self):
        return self._outcome.__await__()

    async def noted(self, words):
        return await eventually(
            lambda: next((note for note in self.notes if words in note.note), None), repr(words)
        )

    async def interrupt(self):
        """The engine stops, and its children are killed."""
        self.driver.release(self.effect)
        await self._idle()

    async def settle(self, status):
        self.effect.phase, self.effect.status = Phase.SETTLED, status
        await self.interrupt()

    async def _idle(self):
        await eventually(lambda: len(asyncio.all_tasks()) == 1, "the driver to stop")


@pytest.fixture
def send():
    numbers = itertools.count(1)

    def send(driver, request):
        number = next(numbers)
        order = Order("work", "deduplicated", request, "the step")
        return Sent(driver, Effect(number, f"run-{number}", "sequence/0", order, 0))

    return send


@pytest.fixture
def home(engine, model, media, nas):
    """An engine that has the scripted model, the media folder and the NAS. Not started yet."""
    engine.environment |= {
        "RIPRESA_MODEL_URL": model.url,
        "RIPRESA_SPEECH_URL": model.url,
        "RIPRESA_FILE_ROOTS": f"{media},{nas.folder}",
    }
    return engine
