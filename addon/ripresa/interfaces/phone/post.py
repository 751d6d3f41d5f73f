"""Delivers letters through Home Assistant: a queue for each recipient, which outlasts outages."""

import asyncio
import logging
import re
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from ripresa.connections.home_assistant import HomeAssistant, Lost, NotSent, Refused
from ripresa.interfaces.kept import Kept
from ripresa.interfaces.phone.allowance import Allowance
from ripresa.interfaces.phone.letters import (
    CLEAR,
    DRAWER,
    QUESTION,
    Lane,
    Letter,
    is_phone,
    question_tag,
)
from ripresa.interfaces.phone.wording import Wording
from ripresa.runtime.runtime import Runtime

log = logging.getLogger(__name__)

NOTE = "phone:post"
# Home Assistant gives each phone of a group 10 s.
CALL_TIMEOUT_S = 120.0
FIRST_RETRY_S = 15.0
LAST_RETRY_S = 3600.0
MAX_QUEUED_ALERTS = 10
MAX_QUEUED_REPLIES = 30
_SECRET = re.compile(r"RIPRESA_\w+")


class Mailbox:
    def __init__(self, recipient: str, stored: dict[str, Any]) -> None:
        self.recipient = recipient
        self.queue: dict[str, Letter] = {}
        for fields in stored.get("queue", ()):
            letter = Letter(**fields | {"lane": fields["lane"] and Lane(fields["lane"])})
            self.queue[letter.tag] = letter
        # The questions that it may be showing, which must be taken away when they close.
        self.showing: set[str] = set(stored.get("showing", ()))
        self.told_of_more: bool = stored.get("told_of_more", False)
        self.allowance = Allowance(dict(stored.get("full_at", {})))
        # By tag: when to try a refused letter again, and how long the wait was.
        self.retries: dict[str, tuple[float, float]] = {}
        self.copied: set[str] = set()
        self.changed = asyncio.Event()

    def stored(self) -> dict[str, Any]:
        # Questions are posted anew at every start, from the journal.
        queue = [asdict(letter) for letter in self.queue.values() if letter.key != QUESTION]
        return {
            "queue": queue,
            "showing": sorted(self.showing),
            "told_of_more": self.told_of_more,
            "full_at": dict(self.allowance.full_at),
        }

    def discard(self, tag: str) -> None:
        self.queue.pop(tag, None)
        self.retries.pop(tag, None)
        self.copied.discard(tag)


class Post:
    def __init__(
        self, runtime: Runtime, home: HomeAssistant, wording: Wording, overflow: Letter
    ) -> None:
        """`overflow` stands for the alerts that a full queue has no room for."""
        self._runtime = runtime
        self._home = home
        self._wording = wording
        self._overflow = overflow
        self._kept = Kept(runtime, NOTE, self._stored)
        self.mailboxes: dict[str, Mailbox] = {}
        for recipient, stored in (self._kept.value or {}).items():
            self._open(Mailbox(recipient, stored))
        home.on_link(self._on_link)

    def mailbox(self, recipient: str) -> Mailbox:
        if recipient not in self.mailboxes:
            self._open(Mailbox(recipient, {}))
        return self.mailboxes[recipient]

    def _open(self, box: Mailbox) -> None:
        self.mailboxes[box.recipient] = box
        self._runtime.outside.spawn(self._serve(box))

    def send(self, recipient: str, letter: Letter) -> None:
        box = self.mailbox(recipient)
        if letter.tag not in box.queue and letter.key != QUESTION:
            ahead = [one for one in box.queue.values() if one.lane is letter.lane]
            if letter.lane is Lane.ALERT and len(ahead) >= MAX_QUEUED_ALERTS:
                letter = self._overflow
            elif letter.lane is Lane.REPLY and len(ahead) >= MAX_QUEUED_REPLIES:
                box.discard(ahead[0].tag)
        box.queue[letter.tag] = letter
        if letter.tag in box.retries:
            box.retries[letter.tag] = (0, box.retries[letter.tag][1])
        box.changed.set()
        if letter.lane is Lane.ALERT:
            self._kept.save()
            if letter.tag in box.copied:
                self.send(DRAWER, letter)

    def take_back(self, recipient: str, tag: str, instead: Letter | None = None) -> None:
        """What cannot be told to clear a notification has it replaced, if there is an `instead`."""
        box = self.mailbox(recipient)
        box.discard(tag)
        box.changed.set()
        if is_phone(recipient) or recipient == DRAWER:
            self.send(recipient, Letter(tag, CLEAR, None))
        elif instead:
            self.send(recipient, instead)

    def withdraw(self, question_id: str, flow: str) -> None:
        tag = question_tag(question_id)
        for box in list(self.mailboxes.values()):
            box.discard(tag)
            if question_id in box.showing:
                box.showing.remove(question_id)
                closed = Letter(tag, "closed", Lane.REPLY, flow, {}, question_id, quiet=True)
                self.take_back(box.recipient, tag, closed)

    def _on_link(self, up: bool) -> None:
        for box in self.mailboxes.values():
            box.retries.clear()
            box.copied.clear()
            box.changed.set()

    async def _serve(self, box: Mailbox) -> None:
        while True:
            box.changed.clear()
            try:
                wait_s = await self._deliver_what_is_due(box)
            except (NotSent, Lost):
                # The letter stays in the queue. If it did arrive, its tag hides the repeat.
                wait_s = FIRST_RETRY_S
            self._kept.save()
            with suppress(TimeoutError):
                async with asyncio.timeout(wait_s):
                    await box.changed.wait()

    async def _deliver_what_is_due(self, box: Mailbox) -> float | None:
        """Returns how long it is until the next is due."""
        while box.queue and self._home.connected:
            waits = {tag: self._wait_s(box, letter) for tag, letter in box.queue.items()}
            tag = min(waits, key=waits.__getitem__)
            if waits[tag]:
                for letter in list(box.queue.values()):
                    self._copy_to_drawer(box, letter, None)
                return waits[tag]
            await self._deliver(box, box.queue[tag])
        return None

    def _wait_s(self, box: Mailbox, letter: Letter) -> float:
        retry_at, _ = box.retries.get(letter.tag, (0, 0))
        wait_s = max(retry_at - asyncio.get_running_loop().time(), 0)
        if letter.lane and box.recipient != DRAWER:
            return max(wait_s, box.allowance.wait_s(letter.lane, self._runtime.around.wall()))
        return wait_s

    async def _deliver(self, box: Mailbox, letter: Letter) -> None:
        problem = None
        try:
            if call := self._wording.call(box.recipient, letter):
                problem = await self._hand_over(box, letter, call)
        except (NotSent, Lost):
            raise
        except Exception:
            # One letter that cannot be worded must not block those behind it.
            log.exception("Internal error. Please report it.")
        if box.queue.get(letter.tag) is letter and not (
            problem and self._retry(box, letter, problem)
        ):
            box.discard(letter.tag)

    async def _hand_over(
        self, box: Mailbox, letter: Letter, call: tuple[str, dict[str, Any]]
    ) -> Refused | None:
        """Noted first, as the call may take seconds and we may not outlive it."""
        before = dict(box.allowance.full_at)
        if letter.lane and box.recipient != DRAWER:
            box.allowance.spend(letter.lane, self._runtime.around.wall())
        if letter.key == QUESTION and letter.question_id:
            box.showing.add(letter.question_id)
            self._kept.save()
        problem = await self._call(*call)
        # An action that does not exist has pushed nothing. A group that failed may have.
        if _is_missing(problem):
            box.allowance.full_at = before
        return problem

    async def _call(self, action: str, data: dict[str, Any]) -> Refused | None:
        domain, _, service = action.partition(".")
        call = {"type": "call_service", "domain": domain, "service": service, "service_data": data}
        try:
            async with asyncio.timeout(CALL_TIMEOUT_S):
                await self._home.command(call)
        except Refused as refusal:
            return refusal
        except TimeoutError:
            return Refused("timeout", "no answer")
        return None

    def _retry(self, box: Mailbox, letter: Letter, problem: Refused) -> bool:
        """Returns whether the letter is kept for another try."""
        # An error may quote the call, buttons and all.
        reason = _SECRET.sub("…", str(problem))[:300].rstrip(".")
        _, last_s = box.retries.get(letter.tag, (0, 0))
        stale_soon = letter.lane is Lane.REPLY or _is_missing(problem)
        if stale_soon and letter.key != QUESTION and letter.lane is not Lane.ALERT:
            return False
        if not last_s:
            log.warning("%s did not take a notification: %s.", box.recipient, reason)
        self._copy_to_drawer(box, letter, reason)
        if last_s == LAST_RETRY_S and letter.key != QUESTION:
            return False
        wait_s = min(last_s * 4 or FIRST_RETRY_S, LAST_RETRY_S)
        box.retries[letter.tag] = (asyncio.get_running_loop().time() + wait_s, wait_s)
        if letter.key == QUESTION:
            # Trying one phone again must not use up what new questions need.
            letter.lane = Lane.BACKLOG
        return True

    def _copy_to_drawer(self, box: Mailbox, letter: Letter, reason: str | None) -> None:
        """Without a reason, it is the allowance that holds the letter back."""
        is_news = letter.lane not in (None, Lane.REMINDER, Lane.REPLY) and not letter.quiet
        if is_news and box.recipient != DRAWER and letter.tag not in box.copied:
            box.copied.add(letter.tag)
            undelivered = {"undelivered": {"action": box.recipient, "reason": reason}}
            self.send(DRAWER, replace(letter, values=letter.values | undelivered))

    def _stored(self) -> dict[str, Any]:
        boxes = {name: box.stored() for name, box in self.mailboxes.items()}
        return {name: stored for name, stored in boxes.items() if any(stored.values())}


def _is_missing(problem: Refused | None) -> bool:
    return problem is not None and problem.code == "not_found"
