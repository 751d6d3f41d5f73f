"""The `call` step."""

from ripresa.cli.parts import Engine
from ripresa.runtime.python_actions import PythonActions


def plug(engine: Engine) -> None:
    engine.closing.push_async_callback(PythonActions(engine.runtime).driver.close)
