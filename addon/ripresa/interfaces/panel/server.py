"""The web server: routes, errors and headers. What each route does is in `api`."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError
from pydantic import ValidationError
from pydantic_core import to_json

from ripresa.engine.errors import Refusal
from ripresa.interfaces.panel import whereabouts
from ripresa.interfaces.panel.access import Access
from ripresa.interfaces.panel.api import Api, Call
from ripresa.interfaces.panel.backend import Backend
from ripresa.runtime.intake import refused

STATIC = Path(__file__).with_name("static")
# A flow's file at its limit, with every character escaped.
MAX_BODY_BYTES = 2 * 1024 * 1024

_STATUS = {
    "unauthorized": 401,
    "not_allowed": 403,
    **dict.fromkeys(("unknown_flow", "unknown_run", "unknown_approval", "not_found"), 404),
    **dict.fromkeys(("invalid_command", "invalid_input"), 400),
    "too_large": 413,
    **dict.fromkeys(("overloaded", "unavailable"), 503),
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
# Not left to the system's table of types, which a container may lack.
_MEDIA_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def _status_of(code: str) -> int:
    return _STATUS.get(code, 409)


def _json(body: Any) -> web.Response:
    status = _status_of(body["error"]["code"]) if body.get("ok") is False else 200
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    content = to_json(body, inf_nan_mode="null")
    return web.Response(
        body=content, status=status, headers=headers, content_type="application/json"
    )


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")


async def _read_body(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise Refusal("too_large", f"The request is over {MAX_BODY_BYTES >> 20} MiB.") from None


def _route(access: Access, answer: Callable[[Call], Awaitable[Any]]) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            sender = await access.sender(request)
            body = await _read_body(request)
            result = await answer(Call(sender, request.match_info, dict(request.query), body))
        except Refusal as refusal:
            result = refused(refusal)
        except ValidationError as error:
            problem = error.errors()[0]
            message = f"{'.'.join(map(str, problem['loc'])) or 'request'}: {problem['msg']}."
            result = refused(Refusal("invalid_command", message))
        if isinstance(result, web.Response):
            return result
        return _json(result)

    return handle


def _application(backend: Backend, token: str) -> web.Application:
    access, api = Access(backend, token), Api(backend)
    files = {path.name: path for path in STATIC.iterdir() if path.suffix in _MEDIA_TYPES}

    async def health(_request: web.Request) -> web.Response:
        return _json(backend.health())

    async def proof(request: web.Request) -> web.Response:
        return web.Response(text=whereabouts.proof(token, request.match_info["challenge"]))

    async def page(request: web.Request) -> web.Response:
        # The page holds no data. A browser that is refused still needs it, to offer the token.
        try:
            await access.sender(request, is_api=False)
            status = 200
        except Refusal as refusal:
            status = _status_of(refusal.code)
        shell = (STATIC / "index.html").read_bytes()
        return web.Response(body=shell, status=status, content_type="text/html", charset="utf-8")

    async def static(request: web.Request) -> web.StreamResponse:
        if (path := files.get(request.match_info["name"])) is None:
            raise web.HTTPNotFound
        headers = {"Content-Type": _MEDIA_TYPES[path.suffix], "Cache-Control": "no-cache"}
        return web.FileResponse(path, headers=headers)

    application = web.Application(client_max_size=MAX_BODY_BYTES)
    application.on_response_prepare.append(_add_headers)
    application.add_routes(
        [
            web.get("/health", health),
            web.get("/proof/{challenge:[0-9a-f]{32}}", proof),
            web.get("/", page),
            web.get("/static/{name}", static),
        ]
    )
    for method, path, answer in api.routes():
        application.router.add_route(method, f"/api/{path}", _route(access, answer))
    return application


@asynccontextmanager
async def serving(backend: Backend, token: str) -> AsyncIterator[Callable[[], asyncio.Protocol]]:
    """Gives what makes a handler for each connection."""
    # A client that does not speak HTTP is nothing for the log.
    logger = logging.getLogger(__name__)
    logger.addFilter(lambda record: not _is_bad_request(record))
    runner = web.AppRunner(
        _application(backend, token),
        access_log=None,
        logger=logger,
        handler_cancellation=True,
        auto_decompress=False,
        shutdown_timeout=0.05,
    )
    await runner.setup()
    assert runner.server is not None
    try:
        yield runner.server
    finally:
        await runner.cleanup()


def _is_bad_request(record: logging.LogRecord) -> bool:
    return isinstance(record.exc_info and record.exc_info[1], HttpProcessingError)
