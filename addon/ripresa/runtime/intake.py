"""Commands on their way in: each acts once, and is answered after its commit."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ripresa.engine import commands, control
from ripresa.engine.commands import Command, Sender
from ripresa.engine.errors import Needed, Refusal
from ripresa.engine.intents import Notice
from ripresa.engine.strands import SLACK_S
from ripresa.engine.world import Trust
from ripresa.journal import journal
from ripresa.runtime.drops import Drops
from ripresa.runtime.line import Line, Manner
from ripresa.runtime.loop import Loop, Work
from ripresa.runtime.outside import Outside
from ripresa.runtime.transaction import Transaction

# Beyond this many waiting events, new starts are refused. See `_room_for` for the rest.
MAX_BACKLOG = 5000
# A command counts once more for each of these, so that the memory has a bound too.
BULK_BYTES = 4096

Reply = dict[str, Any]
Apply = Callable[[Transaction, dict[str, Any]], Any]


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
        self._steady = asyncio.get_running_loop().time
        self.drops = Drops(outside, notify)
        # Whether what the runs have sent is piling up on its way out.
        self.is_congested: Callable[[], bool] = lambda: False
        # Two lines, so that a flood in one holds nothing up in the other.
        self._commands = Line(loop, lambda: self.is_congested())
        self._firings = Line(loop, lambda: self.is_congested())
        self._asking = self._bulk = 0
        # Approvals that wait for the clock, which must say whether they are in time.
        self._deferred: list[Callable[[], None]] = []

    def command(
        self,
        command: Command,
        sender: Sender,
        reply_to: Callable[[Reply], None],
        delivery: Delivery | None = None,
        size_bytes: int = 0,
    ) -> None:
        arrived_at = self._steady()

        def apply(world: Transaction, answers: dict[str, Any]) -> Reply | None:
            if isinstance(command, commands.Approve) and world.clock is Trust.AWAITED:
                return None
            delayed = _delayed(sender, self._steady() - arrived_at)
            return _carry_out(world, command, delayed, delivery, answers)

        def done(result: Reply | Refusal | None) -> None:
            self._bulk -= size_bytes // BULK_BYTES
            if result is None:
                self._deferred.append(lambda: self.command(command, sender, reply_to, delivery))
                return
            reply_to(refused(result) if isinstance(result, Refusal) else result)
            if isinstance(result, Refusal) and isinstance(command, commands.Dispatch):
                self.drops.add(command.flow, result)

        waiting = self._loop.backlog + len(self._commands) + self._bulk
        self._bulk += size_bytes // BULK_BYTES
        if waiting + self._asking + len(self._deferred) >= _room_for(command, delivery):
            done(Refusal("overloaded", "Too many commands are waiting. Try again."))
        else:
            self._commands.join(self._work(apply, done, {}, refusable=True), _manner_of(command))

    def after_commands(self, callback: Callable[[], None]) -> None:
        """Once those that wait now have had their turn."""
        marker = Work(lambda _: None, lambda _: callback(), refusable=True)
        self._commands.join(marker, Manner.GIVES_WAY)

    @property
    def takes_firings(self) -> bool:
        return self._loop.backlog + len(self._firings) < MAX_BACKLOG

    def firing(self, apply: Apply, done: Callable[[Any], None], *, in_line: bool) -> None:
        """What a trigger asks for. Only `in_line` may it have many waiting at once."""
        work = self._work(apply, done, {}, refusable=False)
        (self._firings.join if in_line else self._loop.submit)(work)

    def _work(
        self, apply: Apply, done: Callable[[Any], None], known: dict[str, Any], *, refusable: bool
    ) -> Work:
        """For something that may first need answers from outside, as a start may."""

        async def fetch(need: Needed) -> None:
            self._asking += 1
            try:
                more = await self._outside.answers(need, known)
            finally:
                self._asking -= 1
            self._loop.submit(self._work(apply, done, more, refusable=refusable))

        def finished(result: Any) -> None:
            if isinstance(result, Needed):
                self._outside.spawn(fetch(result))
            else:
                done(result)

        return Work(lambda world: apply(world, known), finished, refusable)

    def release_deferred(self) -> None:
        deferred, self._deferred = self._deferred, []
        for again in deferred:
            again()


def _delayed(sender: Sender, waited_s: float) -> Sender:
    """A flood or a full disk can keep a command in line for as long as an outage would."""
    if waited_s <= SLACK_S:
        return sender
    return replace(sender, late=replace(sender.late, seconds=sender.late.seconds + waited_s))


def _room_for(command: Command, delivery: Delivery | None) -> int:
    if isinstance(command, commands.Answer):
        return 3 * MAX_BACKLOG
    # What the broker kept through an outage comes all at once, and is no flood.
    was_kept = delivery is not None and delivery.not_before is not None
    return (
        MAX_BACKLOG if isinstance(command, commands.Dispatch) and not was_kept else 2 * MAX_BACKLOG
    )


def _manner_of(command: Command) -> Manner:
    """An answer has a deadline, but must not pass a `cancel` or a `pause` that came before it."""
    if isinstance(command, commands.Answer):
        return Manner.HURRIES
    gives_way = isinstance(command, commands.Dispatch | commands.Signal | commands.GetStatus)
    return Manner.GIVES_WAY if gives_way else Manner.KEEPS_PLACE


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
