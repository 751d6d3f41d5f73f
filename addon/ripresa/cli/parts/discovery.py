"""Announces Ripresa's entities to Home Assistant. That takes only the broker."""

from ripresa.cli.parts import Engine
from ripresa.interfaces.discovery.attach import attach


def plug(engine: Engine) -> None:
    attach(engine.runtime, engine.mqtt)
