"""A blocking client for Home Assistant, so that tests never judge Ripresa by its own client."""

import asyncio
import itertools
import threading

import aiohttp

URL = "http://127.0.0.1:8123"
TIMEOUT_S = 60


class Refused(Exception):
    pass


class Client:
    """One user's REST calls and websocket. The websocket is opened again when it is needed."""

    def __init__(self, token=None):
        self.token = token
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._session = self._run(self._open_session())
        self._socket = self._reader = None
        self._ids = itertools.count(1)
        self._replies = {}
        self._heard = {}

    def rest(self, method, path, json=None, data=None):
        """Gives the decoded reply. Raises Refused for an error status."""
        return self._run(self._rest(method, path, json, data))

    def command(self, type, **fields):
        """Gives a websocket command's result. Raises Refused for an error."""
        return self._run(self._command({"type": type, **fields}))

    def subscribe(self, type, **fields):
        """Gives a list that grows with each event, until Home Assistant stops."""
        heard = []
        self._run(self._command({"type": type, **fields}, heard))
        return heard

    def hang_up(self):
        """Ends every subscription."""
        if self._socket:
            self._run(self._socket.close())
            self._run(asyncio.wait([self._reader]))

    def close(self):
        self.hang_up()
        self._run(self._session.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(TIMEOUT_S)

    async def _open_session(self):
        return aiohttp.ClientSession(URL, connector=aiohttp.TCPConnector(force_close=True))

    async def _rest(self, method, path, json, data):
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        async with self._session.request(
            method, path, json=json, data=data, headers=headers
        ) as reply:
            if not reply.ok:
                raise Refused(f"{method} {path}: {reply.status} {await reply.text()}")
            return await reply.json(content_type=None)

    async def _command(self, message, heard=None):
        if self._socket is None or self._socket.closed:
            socket = await self._session.ws_connect("/api/websocket", max_msg_size=0)
            await socket.receive_json()
            await socket.send_json({"type": "auth", "access_token": self.token})
            assert (await socket.receive_json())["type"] == "auth_ok"
            self._socket, self._reader = socket, asyncio.create_task(self._read(socket))
        number = next(self._ids)
        self._replies[number] = self._loop.create_future()
        if heard is not None:
            self._heard[number] = heard
        await self._socket.send_json({"id": number, **message})
        reply = await self._replies[number]
        del self._replies[number]
        if not reply["success"]:
            raise Refused(reply["error"])
        return reply["result"]

    async def _read(self, socket):
        async for frame in socket:
            if frame.type is not aiohttp.WSMsgType.TEXT:
                break
            message = frame.json()
            if message["type"] == "event":
                self._heard[message["id"]].append(message["event"])
            else:
                self._replies[message["id"]].set_result(message)
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(ConnectionError("Home Assistant hung up"))
