import asyncio

import pytest

from rig.waiting import eventually
from ripresa.connections.mqtt import MqttBroker


class Connection(MqttBroker):
    """The real connection, recording its commands and its ups and downs."""

    def __init__(self, url, client_id="ripresa", **options):
        async def resolve_url():
            return url

        super().__init__(resolve_url, "ripresa", client_id, **options)
        self.links = []
        self.on_link(self.links.append)
        self.commands = self.record("ripresa/cmd/+", durable=True)

    def record(self, topic_filter, **options):
        messages = []
        self.subscribe(topic_filter, messages.append, **options)
        return messages

    async def catch_up(self):
        """Return once the broker has handled all that we sent, and we all that it sent."""
        echoes = []
        stop = self.subscribe("test/echo", echoes.append)
        self.publish("test/echo", b"")
        await eventually(lambda: echoes, "an echo")
        stop()

    async def reconnected(self):
        await eventually(lambda: self.links[:3] == [True, False, True], "a second connection")
        await self.catch_up()


@pytest.fixture
async def connect():
    running = []

    async def start(url, *, wait=True, **options):
        connection = Connection(url, **options)
        running.append((connection, asyncio.create_task(connection.run())))
        if wait:
            await eventually(lambda: connection.connected, "the connection")
            await connection.catch_up()
        return connection

    yield start
    for connection, task in running:
        await connection.close()
        await task
