"""Where the other services are: as configured, else from Supervisor, else by mDNS if that is on.

Anything on the network can announce itself. So a discovered address is given no login, is taken
only when it is the only candidate, and is remembered so that no newcomer can take its place.
"""

import asyncio
import contextlib
import logging
import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from ripresa.connections import supervisor
from ripresa.connections.mqtt_address import parse_address
from ripresa.settings import Settings, variable_of

log = logging.getLogger(__name__)

LOCAL_BROKER = "mqtt://localhost:1883"
_PROBE_TIMEOUT_S = 3.0
_ANNOUNCE_RETRY_S = 30.0


class NotFound(Exception):
    """Says which setting would settle it."""


async def locate_broker(settings: Settings) -> str:
    """Ask before every attempt to connect: reinstalling the broker add-on changes its login."""
    if settings.broker:
        return settings.broker
    if settings.in_addon:
        return await supervisor.broker_url(settings)
    if settings.mdns:
        return await _remembered(settings, "broker", _find_brokers)
    return LOCAL_BROKER


async def discover_speech(settings: Settings) -> str:
    return await _remembered(settings, "speech_url", _find_speech_servers)


async def suggest_home_assistant() -> str | None:
    """Advice only: using Home Assistant takes a token, which a discovered host never gets."""
    from ripresa.connections import mdns

    if not (found := await mdns.browse(mdns.HOME_ASSISTANT)):
        return None
    return (
        f"Found Home Assistant at {' and '.join(f'http://{each}' for each in found)}. If it is"
        f" yours, set {variable_of('home_assistant')} and {variable_of('home_assistant_token')}."
    )


async def serve_mdns(settings: Settings) -> None:
    """A background task for when start-up is over. It announces us until it is cancelled."""
    from ripresa.connections import mdns

    said = ""
    while True:
        try:
            if not settings.home_assistant and not said:
                log.info("%s", await suggest_home_assistant() or "mDNS found no Home Assistant.")
            await mdns.announce(settings.prefix, parse_address(await locate_broker(settings)))
        except Exception as error:
            # At boot there may be no network or broker yet, and flows do not depend on this.
            if said != (said := f"Cannot announce Ripresa by mDNS yet: {error}"):
                log.warning("%s", said)
        await asyncio.sleep(_ANNOUNCE_RETRY_S)


async def _remembered(
    settings: Settings, setting: str, find: Callable[[], Awaitable[list[str]]]
) -> str:
    memory = settings.data / f"discovered-{setting}"
    found = [] if _recall(memory) else await find()
    # Another task may have been looking at the same time, and the first answer stands.
    if url := _recall(memory):
        return url
    if len(found) != 1:
        what = f"several ({', '.join(found)})" if found else "nothing"
        raise NotFound(f"mDNS found {what} for the {setting} setting. Set {variable_of(setting)}.")
    settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with memory.open("w") as file:
        print(found[0], file=file, flush=True)
        os.fsync(file.fileno())
    log.info("Using %s as %s from now on. To look again, delete %s", found[0], setting, memory)
    return found[0]


def _recall(memory: Path) -> str:
    return memory.read_text().strip() if memory.exists() else ""


async def _find_brokers() -> list[str]:
    local = parse_address(LOCAL_BROKER)
    # Mosquitto does not announce itself, and one on this machine must not lose to one that does.
    with contextlib.suppress(OSError):
        async with asyncio.timeout(_PROBE_TIMEOUT_S):
            _, writer = await asyncio.open_connection(local.host, local.port)
            writer.close()
            return [LOCAL_BROKER]
    from ripresa.connections import mdns

    return [f"mqtt://{service}" for service in await mdns.browse(mdns.BROKER)]


async def _find_speech_servers() -> list[str]:
    from ripresa.connections import mdns

    found = await mdns.browse(mdns.WYOMING)
    able = await asyncio.gather(*(_transcribes(each.host, each.port) for each in found))
    return [f"tcp://{each}" for each, transcribes in zip(found, able, strict=True) if transcribes]


async def _transcribes(host: str, port: int) -> bool:
    """Voices, wake words and satellites announce the same kind of service."""
    from wyoming.client import AsyncTcpClient
    from wyoming.info import Describe, Info

    with contextlib.suppress(OSError, EOFError, ValueError, KeyError, TypeError):
        async with asyncio.timeout(_PROBE_TIMEOUT_S), AsyncTcpClient(host, port) as client:
            await client.write_event(Describe().event())
            while event := await client.read_event():
                if Info.is_type(event.type):
                    return bool(event.data.get("asr"))
    return False
