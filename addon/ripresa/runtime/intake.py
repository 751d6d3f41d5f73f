"""Commands on their way in: each acts once, and is answered after its commit."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ripresa.engine import commands, control
from ripresa.engine.commands import Command, Sender
from ripresa.engine.errors import Needed, Refusal
from ripresa.engine.intents import Notice
from ripresa.engine.world import Trust
from ripresa.journal import journal
from ripresa.runtime.loop import Loop, Work
from ripresa.runtime.outside import Outside
from ripresa.runtime.transaction import Transaction

log = logging.getLogger(__name__)

# Beyond this many waiting events, new starts are refused; beyond twice as many, any command.
MAX_BACKLOG = 5000

Reply = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Delivery:
    """Identifies a message, so that it does not act again if its transport repeats it."""

    id: str
    digest: str
    # Set if it may be a repeat: how far back its first delivery can lie.
    not_before: float | None = None


def refused(refusal: Refusal) -> Reply:
    return {"ok": False, "error": {"code": refusal.code, "message": refusal.message}}


class Intake:
    def __init__(self, loop: Loop, outside: Outside, notify: Callable[[Notice], None]) -> None:
        self._loop = loop
        self._outside = outside
        self._notify = notify
        self._asking = 0
        # Approvals that wait for the clock, which must say whether they are in time.
        self._deferred: list[Callable[[], None]] = []

    def command(
        self,
        command: Command,
        sender: Sender,
        reply_to: Callable[[Reply], None],
        delivery: Delivery | None = None,
    ) -> None:
        def apply(world: Transaction, answers: dict[str, Any]) -> Reply | None:
            if isinstance(command, commands.Approve) and world.clock is Trust.AWAITED:
                return None
            return _carry_out(world, command, sender, delivery, answers)

        def done(result: Reply | Refusal | None) -> None:
            if result is None:
                self._deferred.append(lambda: self.command(command, sender, reply_to, delivery))
                return
            reply_to(refused(result) if isinstance(result, Refusal) else result)
            if isinstance(result, Refusal) and isinstance(command, commands.Dispatch):
                self.dropped(command.flow, result)

        is_start = isinstance(command, commands.Dispatch)
        waiting = self._loop.backlog + self._asking + len(self._deferred)
        if waiting >= MAX_BACKLOG * (1 if is_start else 2):
            done(Refusal("overloaded", "Too many commands are waiting. Try again."))
        else:
            self.submit(apply, done, refusable=True)

    def dropped(self, flow: str, refusal: Refusal) -> None:
        self._notify(Notice("dropped", None, flow, refusal.message, None, {"code": refusal.code}))

    def submit(
        self,
        apply: Callable[[Transaction, dict[str, Any]], Any],
        done: Callable[[Any], None],
        *,
        refusable: bool,
        answers: dict[str, Any] | None = None,
    ) -> None:
        """Applies something that may first need answers from outside, as a start may."""
        known = answers or {}

        async def fetch(need: Needed) -> None:
            self._asking += 1
            try:
                more = await self._outside.answers(need, known)
            finally:
                self._asking -= 1
            self.submit(apply, done, refusable=refusable, answers=more)

        def finished(result: Any) -> None:
            if isinstance(result, Needed):
                self._outside.spawn(fetch(result))
            else:
                done(result)

        self._loop.submit(Work(lambda world: apply(world, known), finished, refusable))

    def release_deferred(self) -> None:
        deferred, self._deferred = self._deferred, []
        for again in deferred:
            again()


def _carry_out(
    world: Transaction,
    command: Command,
    sender: Sender,
    delivery: Delivery | None,
    answers: dict[str, Any],
) -> Reply:
    own_id = command.command_id and f"command:{command.command_id}"
    if own_id and (receipt := world.journal.receipt(own_id)):
        return dict(receipt[2], duplicate=True)
    if delivery and delivery.not_before is not None:
        receipt = world.journal.receipt(delivery.id)
        if receipt and receipt[0] == delivery.digest and receipt[1] >= delivery.not_before:
            # Still not acknowledged, so it may come yet again, after another long outage.
            world.writes.append(journal.put_receipt(delivery.id, receipt[0], world.now, receipt[2]))
            return dict(receipt[2])
    reply = {"ok": True, **control.apply(world, command, sender, answers)}
    if not isinstance(command, commands.GetStatus):
        if own_id:
            world.writes.append(journal.put_receipt(own_id, "", world.now, reply))
        elif delivery:
            world.writes.append(journal.put_receipt(delivery.id, delivery.digest, world.now, reply))
    return reply
