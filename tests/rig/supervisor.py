"""A stand-in for Supervisor's API, with a proxy to a real Core. No real Supervisor runs here.

It follows Supervisor's source of August 2026: the envelope around answers, an error until the
broker registers, 502 while Core is down, and `auth_ok` before it has connected to Core itself.
"""

import asyncio
import secrets
from collections import Counter

import aiohttp
from aiohttp import web

from rig.threaded_server import ThreadedServer


class Supervisor(ThreadedServer):
    def __init__(self, port, house=None):
        self.url = f"http://127.0.0.1:{port}"
        self.broker_service = None
        self.clock_is_synchronised = True
        # The commands that went through the proxy, by type.
        self.relayed = Counter()
        self.renew_token()
        self._port, self._house = port, house

    def renew_token(self):
        self.token = secrets.token_hex(56)

    def register_broker(self, broker):
        username, password = broker.login or ("addons", secrets.token_hex(32))
        self.broker_service = {
            "host": broker.host,
            "port": broker.port,
            "ssl": False,
            "protocol": "3.1.1",
            "username": username,
            "password": password,
            "addon": "core_mosquitto",
        }

    async def _serve(self):
        app = web.Application()
        app.router.add_get("/services/mqtt", self._broker)
        app.router.add_get("/host/info", self._host)
        app.router.add_get("/core/websocket", self._websocket)
        app.router.add_get("/core/api/websocket", self._websocket)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port).start()

    def _answer(self, request, data):
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            raise web.HTTPUnauthorized
        if data is None:
            error = {"result": "error", "message": "Service not enabled"}
            return web.json_response(error, status=400)
        return web.json_response({"result": "ok", "data": data})

    async def _broker(self, request):
        return self._answer(request, self.broker_service)

    async def _host(self, request):
        return self._answer(request, {"dt_synchronized": self.clock_is_synchronised})

    async def _websocket(self, request):
        if not (self._house and self._house.running):
            raise web.HTTPBadGateway
        addon = web.WebSocketResponse()
        await addon.prepare(request)
        await addon.send_json({"type": "auth_required"})
        if (await addon.receive_json()).get("access_token") != self.token:
            await addon.send_json({"type": "auth_invalid", "message": "Invalid access"})
            return addon
        await addon.send_json({"type": "auth_ok"})
        async with (
            aiohttp.ClientSession() as http,
            http.ws_connect(f"{self._house.url}/api/websocket", max_msg_size=0) as core,
        ):
            await core.receive_json()
            await core.send_json({"type": "auth", "access_token": self._house.token})
            await core.receive_json()
            await asyncio.gather(_forward(addon, core, self.relayed), _forward(core, addon))
        return addon


async def _forward(source, target, counts=None):
    async for frame in source:
        if frame.type is aiohttp.WSMsgType.TEXT and not target.closed:
            if counts is not None:
                counts[frame.json()["type"]] += 1
            await target.send_str(frame.data)
    await target.close()
