"""Supervisor cannot run here, so this imitates what its source says that its proxy does."""

import asyncio

import aiohttp
import pytest
from aiohttp import web

from rig.ports import free_port
from ripresa.connections.home_assistant import connection

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]


async def test_it_outlasts_a_proxy_that_is_up_before_core_is(house, connect):
    attempts = []

    async def forward(source, sink):
        async for frame in source:
            await sink.send_str(frame.data)
        await sink.close()

    async def proxy(request):
        attempts.append(request.path)
        if len(attempts) == 1:
            raise web.HTTPBadGateway
        client = web.WebSocketResponse()
        await client.prepare(request)
        await client.send_json({"type": "auth_required"})
        assert (await client.receive_json())["access_token"] == "supervisor-token"
        await client.send_json({"type": "auth_ok"})
        if len(attempts) == 2:
            return client
        async with (
            aiohttp.ClientSession() as http,
            http.ws_connect(f"{house.url}/api/websocket") as core,
        ):
            await core.receive_json()
            await core.send_json({"type": "auth", "access_token": house.token})
            await core.receive_json()
            await asyncio.gather(forward(client, core), forward(core, client))
        return client

    app = web.Application()
    app.router.add_get("/core/websocket", proxy)
    runner, port = web.AppRunner(app, shutdown_timeout=0.01), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    socket, links = connect(f"http://127.0.0.1:{port}/core", "supervisor-token"), []
    socket.on_link(links.append)

    await connection(socket)

    assert (len(attempts), links) == (3, [True])
    assert socket.config["location_name"] == "Test home"
    await runner.cleanup()
