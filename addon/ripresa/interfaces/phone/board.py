"""Which pending questions each recipient is shown. Thousands may be pending; a few are shown."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from ripresa.connections.home_assistant import HomeAssistant
from ripresa.engine.intents import Notice
from ripresa.engine.run import Question
from ripresa.interfaces.phone.letters import (
    DRAWER,
    QUESTION,
    Lane,
    Letter,
    question_tag,
    recipient_named,
    tag_for,
)
from ripresa.interfaces.phone.post import Post
from ripresa.journal.listings import pending_questions
from ripresa.runtime.runtime import Runtime

MAX_SHOWN = 20
MAX_SHOWN_OF_A_FLOW = 5
# The last places are for flows with nothing shown, so that a busy flow hides no other.
MAX_SHARED = 10
# Long enough for relayed taps, expiries and answers in bulk to close their questions first.
SETTLE_S = 2.0


class Shelf:
    """One recipient's questions."""

    def __init__(self) -> None:
        # Each one's flow, by its ID.
        self.shown: dict[str, str] = {}
        # IDs by flow, oldest first.
        self.waiting: dict[str, dict[str, None]] = {}

    def has_room(self, flow: str) -> bool:
        own = list(self.shown.values()).count(flow)
        return own < MAX_SHOWN_OF_A_FLOW and len(self.shown) < (MAX_SHARED if own else MAX_SHOWN)

    def remove(self, question_id: str, flow: str) -> None:
        self.shown.pop(question_id, None)
        self.waiting.get(flow, {}).pop(question_id, None)
        if not self.waiting.get(flow):
            self.waiting.pop(flow, None)


class Board:
    def __init__(
        self, runtime: Runtime, home: HomeAssistant, post: Post, default: str, prefix: str
    ) -> None:
        self._runtime = runtime
        self._post = post
        self._default = default
        self._more_tag = tag_for(prefix, "more_questions")
        self._shelves: defaultdict[str, Shelf] = defaultdict(Shelf)
        self._settling = False
        self._load()
        runtime.on_notice.append(self._on_notice)
        home.on_link(self._on_link)

    def recipients(self, notify: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(map(recipient_named, notify))) or [self._default]

    def show_again(self, question: Question, lane: Lane, turned_by: str | None = None) -> None:
        for recipient in self.recipients(question.notify):
            if question.id in self._shelves[recipient].shown:
                self._show(recipient, question.id, question.flow, lane, turned_by)

    def _load(self) -> None:
        pending = pending_questions(self._runtime.journal)
        showing = {one for box in self._post.mailboxes.values() for one in box.showing}
        for question_id in sorted(showing - {question.id for question in pending}):
            closed = self._runtime.journal.question(question_id)
            self._post.withdraw(question_id, closed.flow if closed else "")
        for question in sorted(pending, key=lambda one: one.id not in showing):
            for recipient in self.recipients(question.notify):
                if question.id in self._post.mailbox(recipient).showing:
                    self._shelves[recipient].shown[question.id] = question.flow
                else:
                    self._add(recipient, question.id, question.flow)

    def _on_notice(self, notice: Notice) -> None:
        question = notice.question
        if question is None:
            return
        if question.answer:
            for shelf in self._shelves.values():
                shelf.remove(question.id, question.flow)
            self._post.withdraw(question.id, question.flow)
            self._settle_soon()
        elif notice.event_type == "reminder":
            self.show_again(question, Lane.REMINDER)
        else:
            for recipient in self.recipients(question.notify):
                self._add(recipient, question.id, question.flow)

    def _add(self, recipient: str, question_id: str, flow: str) -> None:
        shelf = self._shelves[recipient]
        if flow not in shelf.waiting and shelf.has_room(flow):
            shelf.shown[question_id] = flow
            self._show(recipient, question_id, flow, Lane.QUESTION)
        else:
            shelf.waiting.setdefault(flow, {})[question_id] = None
            self._settle_soon()

    def _show(
        self, recipient: str, question_id: str, flow: str, lane: Lane, turned_by: str | None = None
    ) -> None:
        tag, values = question_tag(question_id), {"turned_by": turned_by}
        box = self._post.mailbox(recipient)
        unsent = None if tag in box.retries else box.queue.get(tag)
        if unsent is None or lane is Lane.REPLY or unsent.lane is Lane.REMINDER:
            self._post.send(recipient, Letter(tag, QUESTION, lane, flow, values, question_id))

    def _settle_soon(self) -> None:
        if not self._settling:
            self._settling = True
            self._runtime.outside.spawn(self._settle())

    async def _settle(self) -> None:
        await asyncio.sleep(SETTLE_S)
        self._settling = False
        for recipient, box in list(self._post.mailboxes.items()):
            shelf = self._shelves[recipient]
            self._fill(recipient, shelf)
            if shelf.waiting and not box.told_of_more:
                more = Letter(self._more_tag, "more_questions", Lane.BACKLOG, quiet=True)
                self._post.send(recipient, more)
            elif box.told_of_more and not shelf.waiting:
                self._post.take_back(recipient, self._more_tag)
            box.told_of_more = bool(shelf.waiting)

    def _fill(self, recipient: str, shelf: Shelf) -> None:
        while oldest := [
            (next(iter(ids)), flow) for flow, ids in shelf.waiting.items() if shelf.has_room(flow)
        ]:
            question_id, flow = min(oldest)
            shelf.remove(question_id, flow)
            shelf.shown[question_id] = flow
            self._show(recipient, question_id, flow, Lane.BACKLOG)

    def _on_link(self, up: bool) -> None:
        if up:
            before = {name: set(box.showing) for name, box in self._post.mailboxes.items()}
            self._runtime.outside.spawn(self._show_after_outage(before))

    async def _show_after_outage(self, before: dict[str, set[str]]) -> None:
        """A tap may have been lost meanwhile, and a restart empties the drawer."""
        await asyncio.sleep(SETTLE_S)
        for recipient, shelf in self._shelves.items():
            for question_id in sorted(before.get(recipient, set()) & shelf.shown.keys()):
                self._show(recipient, question_id, shelf.shown[question_id], Lane.AFTER_OUTAGE)
            if recipient == DRAWER and shelf.waiting:
                self._post.mailbox(DRAWER).told_of_more = False
        self._settle_soon()
