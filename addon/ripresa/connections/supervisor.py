"""What the machine's Supervisor knows: where the broker is, and whether the clock is right."""

import asyncio
import json
import logging
import sys
from contextlib import closing
from typing import Any
from urllib.parse import quote, urlsplit

from ripresa.logs import hide
from ripresa.settings import Settings

log = logging.getLogger(__name__)

_REQUEST_TIMEOUT_S = 10
# The kernel reports this much possible error until a time service has set the clock.
_UNSYNCHRONISED_ERROR_US = 16_000_000


class SupervisorError(Exception):
    """Says what went wrong and what to do, in words for the log."""


async def broker_url(settings: Settings) -> str:
    """Raises SupervisorError until the broker add-on registers, which at boot takes a while."""
    service = await _get(settings, "services/mqtt")
    if not service or "host" not in service:
        raise SupervisorError(
            "Supervisor knows of none yet. Install and start the Mosquitto broker add-on, or fill"
            " in the broker option. Flows that need no broker run meanwhile."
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
    return await asyncio.to_thread(_fetch, settings, path)


def _fetch(settings: Settings, path: str) -> dict[str, Any] | None:
    # Not aiohttp, which would add a sixth to the engine's memory for two requests.
    from http.client import HTTPConnection, HTTPException, HTTPSConnection

    url = urlsplit(settings.supervisor_url)
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    headers = {"Authorization": f"Bearer {settings.supervisor_token}"}
    try:
        with closing(connect(url.netloc, timeout=_REQUEST_TIMEOUT_S)) as connection:
            connection.request("GET", f"{url.path}/{path}", headers=headers)
            response = connection.getresponse()
            if response.status in (401, 403):
                raise SupervisorError("Supervisor refuses SUPERVISOR_TOKEN. Restart the add-on.")
            data: dict[str, Any] | None = json.loads(response.read()).get("data")
            return data
    except (OSError, HTTPException, ValueError):
        raise SupervisorError(f"Supervisor does not answer at {settings.supervisor_url}.") from None
