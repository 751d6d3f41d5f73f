"""Starts flows when their triggers fire."""

from ripresa.cli.parts import Engine
from ripresa.interfaces.mqtt.triggers import attach_triggers


def plug(engine: Engine) -> None:
    engine.share(attach_triggers(engine.runtime, engine.mqtt))
