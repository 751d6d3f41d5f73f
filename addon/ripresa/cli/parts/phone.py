"""Sends questions and alerts through Home Assistant, if one is configured."""

from ripresa.cli.parts import Engine

AFTER = ("home_assistant",)


def plug(engine: Engine) -> None:
    settings = engine.settings
    if settings.home_assistant is None:
        return
    from ripresa.connections.home_assistant_socket import HomeAssistantSocket
    from ripresa.interfaces.phone.attach import attach

    if home := engine.shared(HomeAssistantSocket):
        attach(engine.runtime, engine.mqtt, home, settings.notify, settings.language)
