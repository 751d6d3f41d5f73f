"""The command topics. A message is acknowledged only once its reply is decided and stored."""

import asyncio
import logging
import re
from datetime import UTC
from functools import partial
from hashlib import blake2b
from typing import Any

from pydantic_core import to_json

from ripresa.connections.broker import Broker, Message
from ripresa.engine.commands import Command, Sender
from ripresa.engine.errors import Refusal
from ripresa.interfaces.payloads import check_size, command_from, parse_json
from ripresa.runtime.intake import Delivery, Reply, refused
from ripresa.runtime.loop import Work
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.transaction import Transaction

log = logging.getLogger(__name__)

# A broker that loses power goes back to its last save, which can be half an hour old.
REDELIVERY_WINDOW_S = 3600.0
DEAF_NOTE = "deaf_since"
# How long after connecting the commands that waited in the broker count as received.
BACKLOG_S = 2.0
# What may follow `reply/` in a topic: no wildcard, and nothing that a broker would refuse.
_ROUTE = re.compile(r"[!-\"$-*,-~]{1,200}")
_MAX_ROUTE_LEVELS = 8


class CommandTopics:
    def __init__(self, runtime: Runtime, broker: Broker, prefix: str) -> None:
        self._runtime = runtime
        self._broker = broker
        self._prefix = prefix
        self._asyncio = asyncio.get_running_loop()
        self._catching_up: asyncio.TimerHandle | None = None
        # When we last could have received a command. It is journaled until we have caught up,
        # because a life that ends before it has read its backlog does not end the outage.
        noted: float | None = runtime.journal.note(DEAF_NOTE)
        self.deaf_since = noted or runtime.boot.last_seen or runtime.started_at
        self._is_deaf = noted is not None
        self._note_deafness(True)
        runtime.time.on_jump.append(self._follow_the_clock_back)
        runtime.time.listeners.append(self._read_deafness)
        broker.subscribe(f"{prefix}/cmd/#", self._on_command, durable=True)
        broker.subscribe(f"{prefix}/flows/+/dispatch", self._on_button, durable=True)
        broker.on_link(self._on_link)

    def _on_link(self, up: bool) -> None:
        if self._catching_up:
            self._catching_up.cancel()
            self._catching_up = None
        if up:
            self._catching_up = self._asyncio.call_later(BACKLOG_S, self._end_outage)
        elif not self._is_deaf:
            self.deaf_since = self._runtime.around.wall()
            self._note_deafness(True)

    def _end_outage(self) -> None:
        def unless_lost_again() -> None:
            if self._catching_up is catching_up:
                self._note_deafness(False)

        catching_up = self._catching_up
        self._runtime.intake.after_commands(unless_lost_again)

    def _note_deafness(self, is_deaf: bool) -> None:
        if is_deaf != self._is_deaf:
            self._is_deaf = is_deaf
            self._runtime.loop.submit(Work(self._store_deafness))

    def _store_deafness(self, world: Transaction) -> None:
        world.set_note(DEAF_NOTE, self.deaf_since if self._is_deaf else None)

    def _follow_the_clock_back(self, world: Transaction, jump_s: float) -> None:
        """Or no waiting command would be late until the clock had caught up with the outage."""
        if self._is_deaf:
            world.set_note(DEAF_NOTE, self.deaf_since + min(jump_s, 0))

    def _read_deafness(self) -> None:
        if self._is_deaf:
            self.deaf_since = self._runtime.journal.note(DEAF_NOTE) or self.deaf_since

    def _on_command(self, message: Message) -> None:
        fields = None
        try:
            if self._is_retained(message):
                return
            fields = parse_json(message.payload)
            verb = message.topic.removeprefix(f"{self._prefix}/cmd").removeprefix("/")
            command = command_from(verb, fields)
            if command.request_id and not _is_route(command.request_id):
                raise Refusal("invalid_command", "request_id must be plain ASCII, without + or #.")
        except Refusal as refusal:
            request_id = fields.get("request_id") if isinstance(fields, dict) else None
            self._reply(message, request_id, refused(refusal))
        else:
            self.submit(message, command)

    def _on_button(self, message: Message) -> None:
        try:
            if self._is_retained(message):
                return
            flow = message.topic.split("/")[-2]
            command = command_from("dispatch", {"flow": flow, "input": _input(message.payload)})
        except Refusal as refusal:
            self._reply(message, None, refused(refusal))
        else:
            self.submit(message, command)

    def _is_retained(self, message: Message) -> bool:
        if message.retained and not message.payload:
            # Someone is clearing a retained command, which is no command itself.
            _acknowledge(message)
        elif message.retained:
            log.warning("Refused a retained command on %s. Clear it.", message.topic)
            refusal = Refusal("not_allowed", "A retained command never acts. Send it unretained.")
            self._reply(message, _request_id_in(message.payload), refused(refusal))
        return message.retained

    def submit(self, message: Message, command: Command, sender: Sender | None = None) -> None:
        """Carries out a command that came in this message, then replies and acknowledges."""
        sender, delivery = sender or Sender(), None
        if message.backlog:
            sent_at = command.sent_at
            if sent_at and sent_at.tzinfo is None:
                sent_at = sent_at.replace(tzinfo=UTC)
            since = sent_at.timestamp() if sent_at else self.deaf_since
            sender.late = self._runtime.outage_lateness(since)
        if message.packet_id:
            digest = blake2b(message.topic.encode() + b"\0" + message.payload, digest_size=12)
            not_before = self.deaf_since - REDELIVERY_WINDOW_S if message.backlog else None
            delivery = Delivery(f"packet:{message.packet_id}", digest.hexdigest(), not_before)
        reply_to = partial(self._reply, message, command.request_id)
        self._runtime.intake.command(command, sender, reply_to, delivery, len(message.payload))

    def _reply(self, message: Message, request_id: Any, reply: Reply) -> None:
        topic = f"{self._prefix}/reply"
        request_id = str(request_id)[:200] if isinstance(request_id, str | int) else None
        wanted = message.response_topic or ""
        if request_id and _is_route(request_id):
            topic = f"{topic}/{request_id}"
        elif wanted.startswith(f"{topic}/") and _is_route(wanted[len(topic) + 1 :]):
            topic = wanted
        reply = self._runtime.library.secrets.redact_view(reply)
        payload = to_json({"ok": reply["ok"], "request_id": request_id} | reply)
        try:
            self._broker.publish(topic, payload, correlation_data=message.correlation_data)
        except ValueError as error:
            log.warning("A reply could not be published: %s", error)
        _acknowledge(message)


def _is_route(text: str) -> bool:
    return bool(_ROUTE.fullmatch(text)) and text.count("/") < _MAX_ROUTE_LEVELS


def _acknowledge(message: Message) -> None:
    if message.acknowledge:
        message.acknowledge()


def _request_id_in(payload: bytes) -> Any:
    try:
        fields = parse_json(payload)
    except Refusal:
        return None
    return fields.get("request_id") if isinstance(fields, dict) else None


def _input(payload: bytes) -> Any:
    """A JSON object is the input. Anything else is the variable `payload`."""
    check_size(payload)
    text = payload.decode("utf-8-sig", errors="replace")
    # A broken object must not start the flow on its defaults.
    return parse_json(payload) if text.lstrip().startswith("{") else {"payload": text}
