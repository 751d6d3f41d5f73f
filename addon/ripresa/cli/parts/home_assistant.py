"""Connects to Home Assistant, if one is configured. Later parts get it as `Home`."""

from contextlib import suppress
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ripresa.cli.parts import Engine
from ripresa.connections.home_assistant import HomeAssistant

ZONE_FILE = "home_assistant_time_zone"


def plug(engine: Engine) -> None:
    settings = engine.settings
    if settings.home_assistant is None or settings.home_assistant_token is None:
        return
    from ripresa.connections.home_assistant_socket import HomeAssistantSocket
    from ripresa.runtime.home_assistant import attach

    socket = HomeAssistantSocket(str(settings.home_assistant), settings.home_assistant_token)
    if settings.timezone is None:
        _follow_time_zone(engine, socket)
    engine.share(socket)
    engine.share(attach(engine.runtime, socket))
    engine.tasks.append(socket.run)


def _follow_time_zone(engine: Engine, home: HomeAssistant) -> None:
    """The last one is kept, because schedules must be right while Home Assistant is down too."""
    around, file = engine.runtime.around, engine.settings.data / ZONE_FILE

    def use(name: str) -> None:
        zone = ZoneInfo(name)
        around.zone = lambda: zone

    def changed(name: str | None) -> None:
        if name and name != str(around.zone()):
            use(name)
            # To a schedule, a new zone is a jump of the clock.
            for listener in list(engine.runtime.time.listeners):
                listener()
            with suppress(OSError):
                file.write_text(name)

    with suppress(OSError, ValueError, ZoneInfoNotFoundError):
        use(file.read_text())
    home.on_link(lambda _up: changed(home.config.get("time_zone")))
    home.subscribe(
        {"type": "subscribe_events", "event_type": "core_config_updated"},
        lambda event: changed(event["data"].get("time_zone")),
    )
