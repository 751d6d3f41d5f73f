import asyncio
import time
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from ripresa.connections.home_assistant import connection
from ripresa.connections.home_assistant_catalog import Catalog
from ripresa.connections.home_assistant_remote import HomeAssistantRemote
from ripresa.connections.home_assistant_socket import HomeAssistantSocket
from ripresa.connections.home_assistant_states import StateMirror
from ripresa.language.values import Context
from ripresa.runtime.home_watchers.base import Home, Outage


@pytest.fixture
async def connect():
    """Runs a HomeAssistantSocket for the length of the test."""
    tasks = []

    def connect(url, token, **options):
        socket = HomeAssistantSocket(url, token, **options)
        tasks.append(asyncio.create_task(socket.run()))
        return socket

    yield connect
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@pytest.fixture
async def clock():
    """The wall clock, which a test may put forward by `ahead_s`."""
    clock = SimpleNamespace(ahead_s=0)
    clock.now = lambda: time.time() + clock.ahead_s
    return clock


@pytest.fixture
async def home(house, connect, clock):
    socket = connect(house.url, house.token, clock=clock.now)
    mirror = StateMirror(socket, clock.now)
    zone = ZoneInfo("Europe/Rome")
    home = Home(
        mirror,
        HomeAssistantRemote(mirror),
        Catalog(mirror),
        lambda: Context(clock.now(), zone),
        Outage(0),
    )
    await connection(socket)
    return home
