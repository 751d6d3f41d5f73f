"""Which approval each pair of Approve and Deny buttons answers."""

import asyncio
from collections import defaultdict

from pydantic_core import to_json

from ripresa.connections.broker import Broker
from ripresa.engine.intents import Notice
from ripresa.interfaces import overview
from ripresa.interfaces.discovery.entities import offer_topic
from ripresa.journal.listings import pending_questions
from ripresa.runtime.runtime import Runtime

# After an answer the buttons answer nothing for this long. Otherwise the second click of a double
# click would land on the next question, which nobody has read.
PAUSE_S = 2.0


class Offers:
    """Keyed by flow, and by None for the whole home's buttons."""

    def __init__(self, runtime: Runtime, broker: Broker, prefix: str) -> None:
        self._runtime = runtime
        self._broker = broker
        self._prefix = prefix
        # Oldest first. A button has no user, so an approval with approvers is not among them.
        self._pending: defaultdict[str | None, dict[str, None]] = defaultdict(dict)
        self._offered: dict[str | None, str] = {}
        self._paused: set[str | None] = set()
        for question in pending_questions(runtime.journal):
            if question.kind == "approval" and not question.approvers:
                for scope in (question.flow, None):
                    self._pending[scope][question.id] = None
        runtime.on_notice.append(self._on_notice)
        broker.on_link(self._on_link)

    def _on_link(self, up: bool) -> None:
        if up:
            # The broker may still have an offer that closed while we could not tell it.
            scopes = sorted({None, *self._runtime.store.current, *self._pending}, key=str)
            self._offered.clear()
            self._pause(*(scope for scope in scopes if self._pending.get(scope)))
            for scope in scopes:
                if not self._pending.get(scope):
                    self._withdraw(scope)

    def _on_notice(self, notice: Notice) -> None:
        question = notice.question
        if question is None or question.kind != "approval" or question.approvers:
            return
        for scope in (question.flow, None):
            if question.answer is None:
                self._pending[scope][question.id] = None
                self._offer(scope)
            else:
                self._pending[scope].pop(question.id, None)
                if self._offered.get(scope) == question.id:
                    del self._offered[scope]
                    self._pause(scope)

    def _withdraw(self, scope: str | None) -> None:
        self._broker.publish(offer_topic(self._prefix, scope), b"", retain=True)

    def _pause(self, *scopes: str | None) -> None:
        for scope in scopes:
            self._withdraw(scope)
        self._paused.update(scopes)
        self._runtime.outside.spawn(self._resume(scopes))

    async def _resume(self, scopes: tuple[str | None, ...]) -> None:
        await asyncio.sleep(PAUSE_S)
        self._paused.difference_update(scopes)
        for scope in scopes:
            self._offer(scope)

    def _offer(self, scope: str | None) -> None:
        if scope in self._offered or scope in self._paused or not self._pending.get(scope):
            return
        self._offered[scope] = question_id = next(iter(self._pending[scope]))
        if question := self._runtime.journal.question(question_id):
            view = self._runtime.library.secrets.redact_view(overview.approval(question))
            self._broker.publish(offer_topic(self._prefix, scope), to_json(view), retain=True)
