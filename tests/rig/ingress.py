"""A stand-in for the way from a browser to an add-on: Home Assistant's frame, and ingress.

It follows Supervisor's source of August 2026: the prefix is cut from the path, the user's headers
are set from the session and never taken from the client, the charset is dropped, and an add-on
that is down gives 502. It also answers as the little of Core that an engine needs to connect.
"""

import time

import aiohttp
from aiohttp import web

from rig.ports import free_port
from rig.threaded_server import ThreadedServer

PREFIX = "/api/hassio_ingress/Zx81"
_NOT_PASSED_ON = {"host", "content-length", "content-encoding", "transfer-encoding", "connection"}
_FRAME = """<!doctype html><html lang="{language}" style="{theme}">
<meta name="viewport" content="width=device-width">
<body style="margin:0"><iframe src="{prefix}/" style="border:0;width:100vw;height:100vh">"""


def user(name, group="system-admin"):
    return {
        "id": f"id-of-{name.lower()}",
        "name": name,
        "username": name.lower(),
        "is_owner": False,
        "is_active": True,
        "group_ids": [group],
    }


class Ingress(ThreadedServer):
    def __init__(self, engine):
        self._port = free_port()
        self.origin = f"http://127.0.0.1:{self._port}"
        self.url = f"{self.origin}{PREFIX}/"
        self.users = [user("Owner"), user("Guest", "system-users")]
        # Whose session the browser has. None is a user whom Supervisor could not look up.
        self.user_id = self.users[0]["id"]
        self.scripts = {}
        self._engine = engine
        engine.environment |= {"SUPERVISOR_TOKEN": "t" * 32, "RIPRESA_SUPERVISOR_URL": self.origin}

    async def _serve(self):
        app = web.Application()
        app.router.add_route("*", PREFIX + "/{path:.*}", self._forward)
        app.router.add_get("/frame", self._frame)
        app.router.add_get("/core/api/websocket", self._core)
        app.router.add_get("/core/websocket", self._core)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port).start()

    async def _frame(self, request):
        return web.Response(
            text=_FRAME.format(prefix=PREFIX, **request.query), content_type="text/html"
        )

    async def _forward(self, request):
        headers = {
            name: value
            for name, value in request.headers.items()
            if name.lower() not in _NOT_PASSED_ON and not name.lower().startswith("x-remote-user")
        }
        headers["X-Ingress-Path"] = PREFIX
        if self.user_id:
            headers["X-Remote-User-Id"] = self.user_id
        url = f"http://{self._engine.listen}{request.raw_path.removeprefix(PREFIX)}"
        body = await request.read() or None
        try:
            async with aiohttp.request(request.method, url, headers=headers, data=body) as answer:
                dropped = {*_NOT_PASSED_ON, "content-type"}
                return web.Response(
                    body=await answer.read(),
                    status=answer.status,
                    headers={k: v for k, v in answer.headers.items() if k.lower() not in dropped},
                    content_type=answer.content_type,
                )
        except aiohttp.ClientError:
            raise web.HTTPBadGateway from None

    def _result(self, message):
        match message["type"]:
            case "get_config":
                return {"state": "RUNNING", "version": "stand-in", "time_zone": "UTC"}
            case "auth/current_user":
                return {"id": "supervisor", "is_admin": True}
            case "config/auth/list":
                return self.users
            case "get_states":
                return [{"entity_id": f"script.{name}", "state": "off"} for name in self.scripts]
            case "script/config":
                return {"config": self.scripts[message["entity_id"].removeprefix("script.")]}
            case "config/entity_registry/list":
                return []
        return {}

    async def _core(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "auth_required"})
        await socket.receive()
        await socket.send_json({"type": "auth_ok"})
        async for frame in socket:
            message = frame.json()
            reply = {"id": message["id"], "type": "result", "success": True}
            await socket.send_json(reply | {"result": self._result(message)})
            if message["type"] == "render_template":
                event = {"result": {"now": time.time(), "started_at": 0, "marks": ["first"]}}
                await socket.send_json({"id": message["id"], "type": "event", "event": event})
        return socket
