"""What the machine's Supervisor knows: where the broker is, and whether the clock is right."""

import asyncio
import logging
import sys
from typing import Any
from urllib.parse import quote

from ripresa.logs import hide
from ripresa.settings import Settings

log = logging.getLogger(__name__)

_REQUEST_TIMEOUT_S = 10
_FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 15.0
# The kernel reports this much possible error until a time service has set the clock.
_UNSYNCHRONISED_ERROR_US = 16_000_000


class SupervisorError(Exception):
    """Says what went wrong and what to do, in words for the log."""


async def broker_url(settings: Settings) -> str:
    """The broker add-on's address and login. It registers late at boot, so this waits for it."""
    delay_s, said = _FIRST_RETRY_S, ""
    while True:
        try:
            return await registered_broker_url(settings)
        except SupervisorError as error:
            if str(error) != said:
                said = str(error)
                log.warning("%s Flows that need no broker run meanwhile.", said)
        await asyncio.sleep(delay_s)
        delay_s = min(delay_s * 2, _LAST_RETRY_S)


async def registered_broker_url(settings: Settings) -> str:
    """One try. Raises SupervisorError."""
    service = await _get(settings, "services/mqtt")
    if not service or "host" not in service:
        raise SupervisorError(
            "There is no MQTT broker yet. Install and start the Mosquitto broker add-on, or put"
            " another broker's address in the broker setting."
        )
    login = ""
    if user := service.get("username"):
        password = service.get("password") or ""
        hide(password)
        login = f"{quote(user, safe='')}:{quote(password, safe='')}@"
    scheme = "mqtts" if service.get("ssl") else "mqtt"
    return f"{scheme}://{login}{service['host']}:{service['port']}"


async def clock_is_synchronised(settings: Settings) -> bool | None:
    """Whether a time service has set the clock. None where it cannot be known."""
    if settings.in_addon:
        try:
            host = await _get(settings, "host/info") or {}
        except SupervisorError as error:
            log.debug("%s Asking the kernel about the clock instead.", error)
        else:
            if isinstance(synchronised := host.get("dt_synchronized"), bool):
                return synchronised
    return _kernel_clock_is_synchronised()


def _kernel_clock_is_synchronised() -> bool | None:
    if sys.platform != "linux":
        return None
    import ctypes

    # struct timex starts with four longs: modes (zero, so nothing is set), offset, freq, maxerror.
    timex = (ctypes.c_long * 64)()
    if ctypes.CDLL(None).adjtimex(timex) < 0:
        return None
    return bool(timex[3] < _UNSYNCHRONISED_ERROR_US)


async def _get(settings: Settings, path: str) -> dict[str, Any] | None:
    """The answer's data, or None if Supervisor has none to give."""
    import aiohttp

    try:
        async with aiohttp.request(
            "GET",
            f"{settings.supervisor_url}/{path}",
            headers={"Authorization": f"Bearer {settings.supervisor_token}"},
            timeout=aiohttp.ClientTimeout(total=_REQUEST_TIMEOUT_S),
        ) as response:
            if response.status in (401, 403):
                raise SupervisorError("Supervisor refuses SUPERVISOR_TOKEN. Restart the add-on.")
            data: dict[str, Any] | None = (await response.json()).get("data")
            return data
    except (aiohttp.ClientError, TimeoutError, ValueError):
        raise SupervisorError(f"Supervisor does not answer at {settings.supervisor_url}.") from None
