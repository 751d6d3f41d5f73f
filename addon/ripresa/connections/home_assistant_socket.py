"""One websocket to Home Assistant, which reconnects for ever.

It is open for the engine's whole life, and aiohttp's client would add a sixth to its memory.
"""

import asyncio
import itertools
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.asyncio.server import broadcast
from websockets.exceptions import ConnectionClosed
from websockets.protocol import State

from ripresa.connections.home_assistant import Boot, Cancel, Json, Lost, NotSent, Refused

log = logging.getLogger(__name__)

FIRST_RETRY_S = 0.25
LAST_RETRY_S = 2.0
# Home Assistant bans an address after some failed logins, and notifies its owner of each.
WRONG_TOKEN_RETRY_S = 600.0
LOGIN_TIMEOUT_S = 30.0
HEARTBEAT_S = 30.0
GOODBYE_S = 1.0
# It hangs up on a larger message, and that would take every other run's commands with it.
MAX_SENT_BYTES = 4 * 1024 * 1024 - 1024
MAX_RECEIVED_BYTES = 64 * 1024 * 1024
LARGE_FRAME_BYTES = 256 * 1024
# How long it may take from its first state to running, and from there until devices are back.
LONGEST_START_S = 180.0
SETTLE_S = 120.0
_REGISTRY_KEYS = frozenset({"id", "entity_id", "platform", "unique_id", "hidden_by"})

# It has no boot ID, but every state is made anew when it starts, and some never change again.
BOOT_TEMPLATE = """
{%- set oldest = (states | sort(attribute='last_updated'))[:20] -%}
{{ {'now': now().timestamp(),
    'started_at': oldest[0].last_updated.timestamp() if oldest else now().timestamp(),
    'marks': oldest | map(attribute='context.id') | list} }}
"""


class WrongToken(Exception):
    pass


@dataclass(eq=False, slots=True)
class _Subscription:
    message: Json
    on_event: Callable[[Any], None]
    on_refusal: Callable[[Refused], None] | None
    # Its ID on the present connection, and the reply to it.
    number: int | None = None
    reply: "asyncio.Future[Any] | None" = None


def websocket_url(url: str) -> str:
    """From the address that people know, or from Supervisor's proxy, `http://supervisor/core`."""
    scheme, _, rest = url.partition(":")
    base = f"{scheme.lower().replace('http', 'ws')}:{rest}"
    base = base.rstrip("/").removesuffix("/websocket").removesuffix("/api")
    return f"{base}/websocket" if base.endswith("/core") else f"{base}/api/websocket"


def _call_safely(callback: Callable[[Any], None], argument: Any) -> None:
    try:
        callback(argument)
    except Exception:
        log.exception("Handling a message from Home Assistant failed")


def _registry_gist(found: Json) -> Json:
    """A large home's registry is 20 MiB as objects, and we need little of each entry."""
    if found.keys() >= _REGISTRY_KEYS:
        return {key: found[key] for key in ("id", "entity_id", "platform")}
    return found


def _give_memory_back() -> None:
    """glibc keeps the room that a large frame took. Other C libraries lack this function."""
    import ctypes

    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)


class _Session:
    """The commands and events of one connection."""

    def __init__(self, socket: ClientConnection) -> None:
        self.handlers: dict[int, Callable[[Any], None]] = {}
        self._socket = socket
        self._numbers = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._registry_request: int | None = None

    def send(self, message: Json) -> tuple[int, "asyncio.Future[Any]"]:
        number, reply = next(self._numbers), asyncio.get_running_loop().create_future()
        try:
            text = json.dumps(message | {"id": number}, ensure_ascii=False, allow_nan=False)
            if len(text.encode()) > MAX_SENT_BYTES:
                raise ValueError("it is over 4 MiB")
        except (TypeError, ValueError) as error:
            reply.set_exception(
                Refused("invalid_format", f"Home Assistant cannot take this message: {error}")
            )
            return number, reply
        if self._socket.state is State.OPEN:
            self._replies[number] = reply
            if message["type"] == "config/entity_registry/list":
                self._registry_request = number
            # Unlike `send`, it writes now, and not after whatever else the loop has to do.
            broadcast([self._socket], text)
        else:
            reply.set_exception(NotSent())
        return number, reply

    async def read(self) -> None:
        try:
            while True:
                # In no variable, which would keep a large frame until the next one comes.
                self._receive_frame(await self._socket.recv())
        except ConnectionClosed:
            raise ConnectionError("the connection was closed") from None

    def _receive_frame(self, frame: str | bytes) -> None:
        if len(frame) > LARGE_FRAME_BYTES:
            asyncio.get_running_loop().call_later(1, _give_memory_back)
        shrink = _registry_gist if self._registry_request in self._replies else None
        messages = json.loads(frame, object_hook=shrink)
        for message in messages if isinstance(messages, list) else [messages]:
            self._receive(message)

    def _receive(self, message: Json) -> None:
        if message["type"] == "event":
            if handler := self.handlers.get(message["id"]):
                _call_safely(handler, message["event"])
        elif (reply := self._replies.pop(message["id"], None)) and not reply.done():
            if error := message.get("error"):
                key = error.get("translation_key")
                reply.set_exception(Refused(error["code"], error["message"], key))
            else:
                reply.set_result(message.get("result"))

    def end(self) -> None:
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(Lost())


class HomeAssistantSocket:
    """The real `HomeAssistant`. Make `run()` a task, and cancel that to close it."""

    def __init__(self, url: str, token: str, clock: Callable[[], float] = time.time) -> None:
        self.config: Json = {}
        self.user_id: str | None = None
        self.boot = Boot()
        # Why it is not connected.
        self.problem: str | None = None
        self._url = url
        self._token = token.strip()
        self._clock = clock
        self._session: _Session | None = None
        self._subscriptions: dict[_Subscription, None] = {}
        self._listeners: dict[object, Callable[[bool], None]] = {}
        self._retry_s = FIRST_RETRY_S

    @property
    def connected(self) -> bool:
        return self._session is not None

    def on_link(self, listener: Callable[[bool], None]) -> Cancel:
        key = object()
        self._listeners[key] = listener

        def cancel() -> None:
            self._listeners.pop(key, None)

        return cancel

    def command(self, message: Json) -> "asyncio.Future[Any]":
        if self._session:
            return self._session.send(message)[1]
        reply = asyncio.get_running_loop().create_future()
        reply.set_exception(NotSent())
        return reply

    def subscribe(
        self,
        message: Json,
        on_event: Callable[[Any], None],
        on_refusal: Callable[[Refused], None] | None = None,
    ) -> Cancel:
        subscription = _Subscription(message, on_event, on_refusal)
        self._subscriptions[subscription] = None
        if self._session:
            self._attach(self._session, subscription)
        return lambda: self._unsubscribe(subscription)

    def _attach(self, session: _Session, subscription: _Subscription) -> None:
        def answered(reply: "asyncio.Future[Any]") -> None:
            error = reply.exception()
            if not isinstance(error, Refused) or subscription not in self._subscriptions:
                return
            if subscription.on_refusal:
                _call_safely(subscription.on_refusal, error)
            else:
                log.warning("Home Assistant refused %s: %s", subscription.message["type"], error)

        subscription.number, reply = session.send(subscription.message)
        session.handlers[subscription.number] = subscription.on_event
        reply.add_done_callback(answered)
        subscription.reply = reply

    def _unsubscribe(self, subscription: _Subscription) -> None:
        if self._subscriptions.pop(subscription, False) is False:
            return
        session, number, reply = self._session, subscription.number, subscription.reply
        if session is None or number is None or reply is None:
            return
        del session.handlers[number]

        def unsubscribe(reply: "asyncio.Future[Any]") -> None:
            if reply.exception() is None and session is self._session:
                _, done = session.send({"type": "unsubscribe_events", "subscription": number})
                done.add_done_callback(asyncio.Future.exception)

        # Sent before the reply, it would find nothing to end, and the subscription would stay.
        reply.add_done_callback(unsubscribe)

    async def run(self) -> None:
        while True:
            try:
                await self._connect()
            except WrongToken:
                self._complain(
                    f"Home Assistant at {self._url} refused the token. Create a long-lived "
                    "access token in an administrator's profile, under Security, and set "
                    "RIPRESA_HOME_ASSISTANT_TOKEN to it",
                    logging.ERROR,
                )
                await asyncio.sleep(WRONG_TOKEN_RETRY_S)
            except Exception as error:
                reason = str(error) or type(error).__name__
                if self.problem is None:
                    self._complain(f"Waiting for Home Assistant at {self._url}: {reason}")
                await asyncio.sleep(self._retry_s)
                self._retry_s = min(self._retry_s * 2, LAST_RETRY_S)

    def _complain(self, problem: str, level: int = logging.WARNING) -> None:
        if problem != self.problem:
            log.log(level, "%s", problem)
        self.problem = problem

    async def _connect(self) -> None:
        async with connect(
            websocket_url(self._url),
            compression=None,
            # One named in the environment would see the token.
            proxy=None,
            open_timeout=LOGIN_TIMEOUT_S,
            ping_interval=HEARTBEAT_S,
            ping_timeout=HEARTBEAT_S / 2,
            close_timeout=GOODBYE_S,
            max_size=MAX_RECEIVED_BYTES,
        ) as socket:
            async with asyncio.timeout(LOGIN_TIMEOUT_S):
                await socket.recv()
                await socket.send(json.dumps({"type": "auth", "access_token": self._token}))
                if json.loads(await socket.recv())["type"] == "auth_invalid":
                    raise WrongToken
            session = _Session(socket)
            jobs = (session.read(), self._follow_config(session))
            tasks = [asyncio.create_task(job) for job in jobs]
            try:
                # Not `gather`, which swallows a cancellation that meets a failure.
                ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                ended.pop().result()
            finally:
                for task in tasks:
                    if not task.cancel():
                        task.exception()
                session.end()
                if self._session:
                    self._session = None
                    self._announce(False)

    async def _follow_config(self, session: _Session) -> None:
        """Link up once it runs. Supervisor's proxy accepts the login before it even connects."""
        # Changes that happen together then come in one frame.
        await session.send({"type": "supported_features", "features": {"coalesce_messages": 1}})[1]
        changed = asyncio.Event()
        number, subscribed = session.send(
            {"type": "subscribe_events", "event_type": "core_config_updated"}
        )
        session.handlers[number] = lambda _event: changed.set()
        await subscribed
        while True:
            changed.clear()
            self.config = await session.send({"type": "get_config"})[1]
            if self.config["state"] == "RUNNING" and not self._session:
                await self._link_up(session)
            await changed.wait()

    async def _link_up(self, session: _Session) -> None:
        user = await session.send({"type": "auth/current_user"})[1]
        self.user_id = user["id"]
        if not user["is_admin"]:
            log.error(
                "The Home Assistant token is not an administrator's, so conditions, most triggers, "
                "events and phone answers will be refused"
            )
        self.boot = await self._read_boot(session)
        self._session, self.problem, self._retry_s = session, None, FIRST_RETRY_S
        log.info("Connected to Home Assistant %s", self.config["version"])
        for subscription in self._subscriptions:
            self._attach(session, subscription)
        self._announce(True)

    async def _read_boot(self, session: _Session) -> Boot:
        events: asyncio.Queue[Json] = asyncio.Queue()
        asked_at = self._clock()
        number, subscribed = session.send({"type": "render_template", "template": BOOT_TEMPLATE})
        session.handlers[number] = events.put_nowait
        await subscribed
        found = (await events.get())["result"]
        now = self._clock()
        del session.handlers[number]
        await session.send({"type": "unsubscribe_events", "subscription": number})[1]
        # Zero unless the clocks certainly differ: usually they are one clock.
        ahead_s = found["now"] - min(max(found["now"], asked_at), now)
        marks = frozenset(found["marks"])
        if marks & self.boot.marks:
            return replace(self.boot, marks=marks, ahead_s=ahead_s)
        started_at = found["started_at"] - ahead_s
        running_at = min(now, started_at + LONGEST_START_S)
        return Boot(started_at, running_at, running_at + SETTLE_S, marks, ahead_s)

    def _announce(self, up: bool) -> None:
        for key, listener in list(self._listeners.items()):
            if key in self._listeners:
                _call_safely(listener, up)
