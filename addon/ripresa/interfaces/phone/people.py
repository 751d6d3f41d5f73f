"""Home Assistant's users. They are stored, so that a relayed tap can be judged while it is down."""

import asyncio
import logging

from ripresa.connections.home_assistant import HomeAssistant, Refused, users
from ripresa.engine.intents import Notice
from ripresa.interfaces.kept import Kept
from ripresa.runtime.runtime import Runtime

log = logging.getLogger(__name__)

NOTE = "phone:people"


class People:
    def __init__(self, runtime: Runtime, home: HomeAssistant) -> None:
        self._home = home
        self._kept = Kept(runtime, NOTE, lambda: self._names)
        self._names: dict[str, list[str]] = self._kept.value or {}
        self._stale = asyncio.Event()
        self._unknown: set[str] = set()
        self._to_check: set[str] = set(runtime.around.policy.default_approvers)
        home.on_link(lambda _up: self._stale.set())
        for event_type in ("user_added", "user_updated", "user_removed"):
            subscription = {"type": "subscribe_events", "event_type": event_type}
            home.subscribe(subscription, lambda _event: self._stale.set())
        runtime.on_notice.append(self._on_notice)
        runtime.outside.spawn(self._follow())

    def names(self, user_id: str) -> tuple[str, ...]:
        """As `Sender.user` wants them. Empty for nobody, or for a user who was deactivated."""
        return tuple(self._names.get(user_id, ()))

    def _on_notice(self, notice: Notice) -> None:
        # A new user name is announced by no event.
        if notice.question and notice.question.approvers and not notice.question.answer:
            self._to_check.update(notice.question.approvers)
            self._stale.set()

    async def _follow(self) -> None:
        while await self._stale.wait():
            self._stale.clear()
            try:
                found = await users(self._home)
            except Refused as refusal:
                log.warning("Home Assistant does not list its users: %s", refusal)
                continue
            self._names = {
                user["id"]: list(filter(None, (user["name"], user["username"], user["id"])))
                for user in found
                if user["is_active"]
            }
            self._kept.save()
            self._warn_of_strangers()

    def _warn_of_strangers(self) -> None:
        known = {name.casefold() for names in self._names.values() for name in names}
        for name in sorted(self._to_check - self._unknown):
            if name.casefold() not in known:
                self._unknown.add(name)
                log.warning("The approver '%s' is no user of Home Assistant. Check the name.", name)
        self._to_check.clear()
