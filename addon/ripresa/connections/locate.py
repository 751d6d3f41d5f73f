"""Which broker to connect to."""

from ripresa.connections import supervisor
from ripresa.settings import Settings

LOCAL_BROKER = "mqtt://localhost:1883"


async def locate_broker(settings: Settings) -> str:
    """Ask before every attempt to connect: reinstalling the broker add-on changes its login."""
    if settings.broker:
        return settings.broker
    if settings.in_addon:
        return await supervisor.broker_url(settings)
    return LOCAL_BROKER
