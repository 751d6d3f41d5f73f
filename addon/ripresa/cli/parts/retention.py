"""Prunes finished runs, and what only they used."""

from ripresa.cli.parts import Engine
from ripresa.journal.artifacts import Artifacts
from ripresa.runtime.pruning import Pruner

AFTER = ("files_and_models",)


def plug(engine: Engine) -> None:
    settings, artifacts = engine.settings, engine.shared(Artifacts)
    assert artifacts is not None
    pruner = Pruner(engine.runtime, artifacts, settings.keep_days, settings.keep_runs)
    engine.tasks.append(pruner.run)
