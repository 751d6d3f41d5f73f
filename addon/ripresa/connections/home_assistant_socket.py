"""One websocket to Home Assistant, which reconnects for ever.

Importing this module loads aiohttp, so do it only when Home Assistant is configured.
"""

import asyncio
import itertools
import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import aiohttp

from ripresa.connections.home_assistant import Boot, Cancel, Json, Lost, NotSent, Refused

log = logging.getLogger(__name__)

FIRST_RETRY_S = 0.25
LAST_RETRY_S = 2.0
# Home Assistant bans an address after some failed logins, and notifies its owner of each.
WRONG_TOKEN_RETRY_S = 600.0
LOGIN_TIMEOUT_S = 30.0
HEARTBEAT_S = 30.0
# It hangs up on a larger message, and that would take every other run's commands with it.
MAX_SENT_BYTES = 4 * 1024 * 1024 - 1024
MAX_RECEIVED_BYTES = 64 * 1024 * 1024
# How long it may take from its first state to running, and from there until devices are back.
LONGEST_START_S = 180.0
SETTLE_S = 120.0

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
    base = url.rstrip("/").removesuffix("/websocket").removesuffix("/api")
    return f"{base}/websocket" if base.endswith("/core") else f"{base}/api/websocket"


def _call_safely(callback: Callable[[Any], None], argument: Any) -> None:
    try:
        callback(argument)
    except Exception:
        log.exception("Handling a message from Home Assistant failed")


class _Session:
    """The commands and events of one connection."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.handlers: dict[int, Callable[[Any], None]] = {}
        self._socket = socket
        self._numbers = itertools.count(1)
        self._outbox: asyncio.Queue[tuple[int, bytes]] = asyncio.Queue()
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._last_written = 0

    def send(self, message: Json) -> tuple[int, "asyncio.Future[Any]"]:
        number, reply = next(self._numbers), asyncio.get_running_loop().create_future()
        try:
            frame = json.dumps(
                message | {"id": number}, ensure_ascii=False, allow_nan=False
            ).encode()
            if len(frame) > MAX_SENT_BYTES:
                raise ValueError("it is over 4 MiB")
        except (TypeError, ValueError) as error:
            reply.set_exception(
                Refused("invalid_format", f"Home Assistant cannot take this message: {error}")
            )
        else:
            self._replies[number] = reply
            self._outbox.put_nowait((number, frame))
        return number, reply

    async def write(self) -> None:
        while True:
            number, frame = await self._outbox.get()
            if self._replies[number].cancelled():
                del self._replies[number]
            else:
                self._last_written = number
                await self._socket.send_frame(frame, aiohttp.WSMsgType.TEXT)

    async def read(self) -> None:
        async for frame in self._socket:
            if frame.type is not aiohttp.WSMsgType.TEXT:
                break
            message = json.loads(frame.data)
            if message["type"] == "event":
                if handler := self.handlers.get(message["id"]):
                    _call_safely(handler, message["event"])
            elif (reply := self._replies.pop(message["id"], None)) and not reply.done():
                if error := message.get("error"):
                    key = error.get("translation_key")
                    reply.set_exception(Refused(error["code"], error["message"], key))
                else:
                    reply.set_result(message.get("result"))
        raise ConnectionError("the connection was closed")

    def end(self) -> None:
        for number, reply in self._replies.items():
            if not reply.done():
                reply.set_exception(Lost() if number <= self._last_written else NotSent())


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
        async with aiohttp.ClientSession() as http:
            while True:
                try:
                    await self._connect(http)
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

    async def _connect(self, http: aiohttp.ClientSession) -> None:
        async with asyncio.timeout(LOGIN_TIMEOUT_S):
            socket = await http.ws_connect(
                websocket_url(self._url), heartbeat=HEARTBEAT_S, max_msg_size=MAX_RECEIVED_BYTES
            )
        async with socket:
            async with asyncio.timeout(LOGIN_TIMEOUT_S):
                await socket.receive_json()
                await socket.send_json({"type": "auth", "access_token": self._token})
                if (await socket.receive_json())["type"] == "auth_invalid":
                    raise WrongToken
            session = _Session(socket)
            jobs = (session.read(), session.write(), self._follow_config(session))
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
