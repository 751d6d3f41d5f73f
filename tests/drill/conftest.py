import textwrap

import pytest

from ripresa.drill import drilling


@pytest.fixture
def save(tmp_path):
    def save(name, text):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    return save


@pytest.fixture
def drill(save):
    def drill(flow, scenario=None, **given):
        if scenario:
            save("drills/test.yaml", scenario)
        return drilling.drill(save("test.yaml", flow), given)

    return drill


@pytest.fixture
def undisturbed(drill, monkeypatch):
    """The drill without its crashes, for what is derived and what is missed."""
    monkeypatch.setattr(drilling, "_crash_points", lambda _: [])
    return drill
