"""Holds the port, and loads the web server only when someone first needs it.

aiohttp's server would double the start-up time and add a sixth to the memory of an engine that
nobody is looking at. So `/health`, which a watchdog asks all day, is answered here.
"""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from importlib import import_module
from typing import cast

from ripresa.interfaces.panel import whereabouts
from ripresa.interfaces.panel.backend import Backend

log = logging.getLogger(__name__)

RETRY_S = 10.0
SILENCE_S = 60.0
# Far more than a home needs, and far fewer than the files that a process may have open.
MAX_CONNECTIONS = 128
_HEALTH = b"GET /health HTTP/"


class Listener:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._token = ""
        self._closing = AsyncExitStack()
        self._loading = asyncio.Lock()
        self._new_handler: Callable[[], asyncio.Protocol] | None = None
        self._connections: list[asyncio.Transport] = []

    async def run(self) -> None:
        async with self._closing:
            await self._bind()
            await asyncio.Future()

    async def _bind(self) -> None:
        """Flows matter more than the panel, so a port that is taken is only waited for."""
        settings, complaint = self._backend.settings, None
        loop, address = asyncio.get_running_loop(), whereabouts.reachable(*settings.listen)
        while True:
            try:
                self._token = whereabouts.ensure_token(settings.data)
                server = await loop.create_server(lambda: _Greeter(self), *settings.listen)
                self._closing.callback(server.close)
                with suppress(OSError):
                    whereabouts.write(settings.data, whereabouts.ADDRESS_FILE, address)
                log.info("The panel is on %s.", address)
                return
            except (OSError, UnicodeError) as error:
                # The command line must not hand our token to whoever has the port.
                with suppress(OSError):
                    (settings.data / whereabouts.ADDRESS_FILE).unlink()
                if complaint != (complaint := str(error)):
                    log.warning(
                        "Cannot serve the panel and the command line on %s: %s. Flows run as usual."
                        " Free the port, or choose another with --listen.",
                        *(address, complaint),
                    )
            await asyncio.sleep(RETRY_S)

    def admit(self, transport: asyncio.Transport) -> None:
        """The oldest makes room, so that clients which never finish keep nobody out."""
        self._connections = [one for one in self._connections if not one.is_closing()]
        if len(self._connections) >= MAX_CONNECTIONS:
            self._connections.pop(0).abort()
        self._connections.append(transport)

    def health(self) -> bytes:
        body = json.dumps(self._backend.health()).encode()
        head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n"
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body

    def hand_over(self, transport: asyncio.Transport, received: bytes) -> None:
        transport.pause_reading()
        self._backend.runtime.outside.spawn(self._hand_over(transport, received))

    async def _hand_over(self, transport: asyncio.Transport, received: bytes) -> None:
        async with self._loading:
            if self._new_handler is None:
                # In a thread, so that no run waits for the import.
                server = await asyncio.to_thread(import_module, "ripresa.interfaces.panel.server")
                serving = server.serving(self._backend, self._token)
                self._new_handler = await self._closing.enter_async_context(serving)
        if not transport.is_closing():
            transport.set_protocol(handler := self._new_handler())
            handler.connection_made(transport)
            transport.resume_reading()
            handler.data_received(received)


class _Greeter(asyncio.Protocol):
    """Reads the first bytes of a connection, to see who should answer it."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._listener.admit(self._transport)
        self._patience = asyncio.get_running_loop().call_later(SILENCE_S, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._patience.cancel()

    def data_received(self, data: bytes) -> None:
        self._patience.cancel()
        if data.startswith(_HEALTH) and data.endswith(b"\r\n\r\n"):
            self._transport.write(self._listener.health())
            self._transport.close()
        else:
            self._listener.hand_over(self._transport, data)
