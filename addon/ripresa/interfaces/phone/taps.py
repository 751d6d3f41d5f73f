"""A tap on a button. It comes over the websocket, through the relay, or both, and answers once."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from hmac import compare_digest
from typing import Any

from ripresa.connections.broker import Message
from ripresa.connections.home_assistant import HomeAssistant
from ripresa.engine import commands
from ripresa.engine.errors import Refusal
from ripresa.engine.run import Lateness, Question
from ripresa.interfaces.mqtt.attach import MqttInterface
from ripresa.interfaces.payloads import parse_json
from ripresa.interfaces.phone import buttons
from ripresa.interfaces.phone.board import Board
from ripresa.interfaces.phone.letters import DRAWER, Lane, Letter, is_phone, question_tag
from ripresa.interfaces.phone.people import People
from ripresa.interfaces.phone.post import Post
from ripresa.runtime.intake import Reply
from ripresa.runtime.runtime import Runtime

log = logging.getLogger(__name__)

EVENT = "mobile_app_notification_action"
REMEMBERED_TAPS = 1000
# A relayed tap that took longer was held up by an outage, if not at the broker then before it.
PROMPT_S = 10.0

_WORD_BACK = {
    "expired": "too_late",
    "already_answered": "already_answered",
    "not_allowed": "not_allowed",
}


@dataclass(frozen=True, slots=True)
class Tap:
    # The event's context ID, which is the same on both paths.
    id: str
    question: Question
    choice: str
    user_id: str
    late: Lateness


class Taps:
    def __init__(
        self, runtime: Runtime, mqtt: MqttInterface, home: HomeAssistant, board: Board, post: Post
    ) -> None:
        self._runtime = runtime
        self._home = home
        self._board = board
        self._post = post
        self._people = People(runtime, home)
        self._seen: deque[str] = deque(maxlen=REMEMBERED_TAPS)
        home.subscribe({"type": "subscribe_events", "event_type": EVENT}, self._on_event)
        mqtt.broker.subscribe(f"{mqtt.prefix}/tap", self._on_relayed, durable=True)

    def _question(self, question_id: str) -> Question | None:
        return self._runtime.read(lambda world: world.question(question_id))

    def _on_event(self, event: dict[str, Any]) -> None:
        parsed = buttons.parse_action(event["data"].get("action"))
        if parsed is None:
            return
        question_id, choice, token = parsed
        question, context = self._question(question_id), event["context"]
        if question and compare_digest(token, question.token):
            tap = Tap(context["id"], question, choice, context["user_id"] or "", Lateness())
            self._answer(tap, lambda: None)
        else:
            log.info("Ignored a tap that is for no question of ours.")

    def _on_relayed(self, message: Message) -> None:
        acknowledge = message.acknowledge or (lambda: None)
        if tap := self._proven(message):
            self._answer(tap, acknowledge)
        else:
            acknowledge()

    def _proven(self, message: Message) -> Tap | None:
        if message.retained:
            if message.payload:
                log.warning("Refused a retained tap on %s. Clear it.", message.topic)
            return None
        try:
            relayed = buttons.RelayedTap.model_validate(parse_json(message.payload))
        except (Refusal, ValueError):
            log.warning("Ignored a message on %s that the relay did not write.", message.topic)
            return None
        question = self._question(relayed.question_id)
        if question is None or not relayed.is_for(question):
            log.info("Ignored a relayed tap that is for no question of ours, or has no proof.")
            return None
        late = self._runtime.outage_lateness(relayed.tapped_at - self._home.boot.ahead_s)
        late = late if message.backlog or late.seconds > PROMPT_S else Lateness()
        return Tap(relayed.tap_id, question, relayed.choice, relayed.user_id, late)

    def _answer(self, tap: Tap, done: Callable[[], None]) -> None:
        question = tap.question
        if tap.choice not in question.choices:
            if self._is_new(tap) and tap.choice in (buttons.MORE, buttons.BACK):
                self._turn_page(tap)
            done()
            return
        # The token is left out: with it, the engine would not ask who is answering.
        sender = commands.Sender(self._people.names(tap.user_id), tap.late)
        command: commands.Answer
        if question.kind == "hold":
            command = commands.Resolve(hold_id=question.id, choice=tap.choice, by="phone")
        else:
            verb = commands.Approve if tap.choice == "approved" else commands.Deny
            command = verb(approval_id=question.id, by="phone")
        self._runtime.intake.command(command, sender, partial(self._on_reply, tap, done))

    def _turn_page(self, tap: Tap) -> None:
        if tap.question.answer:
            self._say(tap, "closed")
        else:
            self._board.show_again(tap.question, Lane.REPLY, tap.choice)

    def _is_new(self, tap: Tap) -> bool:
        if tap.id in self._seen:
            return False
        self._seen.append(tap.id)
        return True

    def _on_reply(self, tap: Tap, done: Callable[[], None], reply: Reply) -> None:
        done()
        is_new = self._is_new(tap)
        if reply["ok"]:
            self._say(tap, "closed", quiet=True)
        elif is_new:
            code, reason = reply["error"]["code"], reply["error"]["message"]
            log.info("%s: a tap by %s was refused: %s", tap.question.flow, self._name(tap), reason)
            self._say(tap, _WORD_BACK.get(code, "not_taken"), reason=reason)
            if code not in _WORD_BACK:
                # It is still open, and iOS took the buttons away at the tap.
                self._board.show_again(tap.question, Lane.REPLY)

    def _name(self, tap: Tap) -> str:
        return next(iter(self._people.names(tap.user_id)), "?")

    def _say(self, tap: Tap, key: str, *, quiet: bool = False, reason: str = "") -> None:
        """To all who were asked: Home Assistant does not tell which phone a tap came from."""
        question, values = tap.question, {"name": self._name(tap), "reason": reason}
        tag = f"{question_tag(question.id)}-reply"
        for recipient in self._board.recipients(question.notify):
            # The others get the outcome in place of the question.
            if recipient != DRAWER and (is_phone(recipient) or not quiet):
                letter = Letter(tag, key, Lane.REPLY, question.flow, values, question.id, quiet)
                self._post.send(recipient, letter)
