"""Actions that take any data, for tests. This runs inside Home Assistant."""

import asyncio

from homeassistant.core import SupportsResponse
from homeassistant.exceptions import HomeAssistantError


async def async_setup(hass, config):
    async def record(call):
        """Does nothing: tests see it as a `call_service` event."""

    async def echo(call):
        return dict(call.data)

    async def fail(call):
        raise HomeAssistantError("The device said no")

    async def slow(call):
        await asyncio.sleep(call.data["seconds"])

    hass.services.async_register("rig", "record", record)
    hass.services.async_register("rig", "echo", echo, supports_response=SupportsResponse.ONLY)
    hass.services.async_register("rig", "fail", fail)
    hass.services.async_register("rig", "slow", slow)
    return True
