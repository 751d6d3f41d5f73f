import asyncio
import json
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from rig.engine import Engine
from rig.waiting import wait_until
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


class HomeEngine(Engine):
    def run(self, text):
        """Start the engine with this one flow, and start that."""
        self.write_flow("flow", text)
        return self.start().dispatch("flow")

    def journaled(self, query, *parameters):
        with closing(sqlite3.connect(f"file:{self.data}/journal.db?mode=ro", uri=True)) as journal:
            return journal.execute(query, parameters).fetchall()

    def ledger(self, run_id):
        rows = self.journaled("SELECT data FROM ledger WHERE run_id = ? ORDER BY number", run_id)
        return [json.loads(data) for [data] in rows]

    def wait_for_ledger(self, run_id, *statuses):
        def found():
            return tuple(effect.get("status", "pending") for effect in self.ledger(run_id))

        try:
            wait_until(lambda: found() == statuses, f"the effects to be {statuses}")
        except AssertionError as error:
            raise AssertionError(f"{error}; they are {found()}\n{self.log}") from None


@pytest.fixture
def ripresa(house, tmp_path):
    """`ripresa serve`, connected to the house and not started yet."""
    engine = HomeEngine(tmp_path, house.broker)
    engine.environment = house.environment
    yield engine
    engine.kill()
    engine.client.close()
    assert "Traceback" not in engine.log
