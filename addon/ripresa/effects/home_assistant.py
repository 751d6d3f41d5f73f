"""Sends calls to Home Assistant. A reply says that a call was taken, never that it worked."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ripresa.connections.home_assistant import Json, Lost, NotSent, Refused
from ripresa.connections.home_assistant_remote import HomeAssistantRemote
from ripresa.connections.home_assistant_states import StateMirror
from ripresa.effects.driver import Report
from ripresa.effects.home_assistant_evidence import Follower, is_available, yields_to_others
from ripresa.effects.home_assistant_states import StateFollower
from ripresa.effects.home_assistant_witness import WitnessFollower
from ripresa.engine.effect import Effect, Outcome
from ripresa.language.values import Context

# How long a send is held for entities that are coming back, before the run says that it waits.
HOLD_S = 3.0
GONE_ACTION_RETRY_S = 3.0
# Faults of the flow itself. Home Assistant's `continue_on_error` does not pass over these either.
FATAL_CODES = frozenset({"invalid_format", "not_found", "template_error", "unauthorized"})


@dataclass(slots=True)
class _Job:
    report: Report
    follower: Follower | None
    call: asyncio.Task[None] | None = None


class HomeAssistantDriver:
    def __init__(
        self, mirror: StateMirror, remote: HomeAssistantRemote, context: Callable[[], Context]
    ) -> None:
        self._mirror = mirror
        self._remote = remote
        self._context = context
        self._jobs: dict[str, _Job] = {}

    def send(self, effect: Effect, report: Report) -> None:
        job = self._job(effect, report)
        # Home Assistant may still be carrying out the last send, and its reply will do for both.
        if job.call and not job.call.done():
            return
        if self._must_look_first(effect):
            if job.follower:
                job.follower.calling()
            job.call = asyncio.create_task(self._call(effect, job, None))
        else:
            # Not from the task, or it would leave after the run's state is published.
            command = self._command(effect, job)
            job.call = asyncio.create_task(self._call(effect, job, command))
            job.call.add_done_callback(lambda _: command.cancel())

    def read(self, effect: Effect, report: Report) -> None:
        if follower := self._job(effect, report).follower:
            follower.read()

    def release(self, effect: Effect) -> None:
        if job := self._jobs.pop(effect.correlation_id, None):
            if job.call:
                job.call.cancel()
            if job.follower:
                job.follower.close()

    def _job(self, effect: Effect, report: Report) -> _Job:
        job = self._jobs.get(effect.correlation_id)
        if job is None:
            follower: Follower | None = None
            if "test" in effect.order.request:
                follower = WitnessFollower(
                    self._mirror, effect, report, self._remote, self._context
                )
            elif effect.order.readable:
                follower = StateFollower(self._mirror, effect, report)
            job = self._jobs[effect.correlation_id] = _Job(report, follower)
        job.report = report
        if job.follower:
            job.follower.effect, job.follower.report = effect, report
        return job

    def _command(self, effect: Effect, job: _Job) -> "asyncio.Future[Any]":
        message = effect.order.request["message"]
        if job.follower:
            job.follower.calling()
            message = job.follower.narrowed(message)
        return self._mirror.home.command(message)

    async def _call(self, effect: Effect, job: _Job, command: "asyncio.Future[Any] | None") -> None:
        reply: Json | None = None
        try:
            outcome = None if command else await self._obstacle(effect, job)
            if outcome is None:
                reply = await (command or self._command(effect, job))
                outcome = Outcome("accepted", (reply or {}).get("response"))
        except NotSent:
            outcome = Outcome("not_sent")
        except Lost:
            outcome = Outcome("lost", message="the connection to Home Assistant was lost")
        except Refused as refusal:
            outcome = _refusal(effect, refusal)
        job.report(outcome)
        if job.follower:
            job.follower.called(reply)

    def _must_look_first(self, effect: Effect) -> bool:
        """For an unavailable entity, Home Assistant does nothing and says `success`."""
        entity_ids = effect.order.request["entity_ids"]
        if entity_ids and (_must_act(effect) or _is_retry(effect)):
            return True
        return self._mirror.settling and not all(map(self._is_known, entity_ids))

    async def _obstacle(self, effect: Effect, job: _Job) -> Outcome | None:
        order, mirror = effect.order, self._mirror
        entity_ids = order.request["entity_ids"]
        if not all(map(self._is_known, entity_ids)):
            with suppress(TimeoutError):
                await asyncio.wait_for(mirror.known(entity_ids), HOLD_S)
        away = [entity_id for entity_id in entity_ids if not self._is_known(entity_id)]
        # One dead bulb must not hold up a room: the follow-up sees to those that come later.
        if away and not (order.follow_up and len(away) < len(entity_ids)):
            return Outcome("not_sent", message=f"Waiting for {away[0]} to become available.")
        if _must_act(effect) and not any(is_available(mirror.get(name)) for name in entity_ids):
            message = f"{entity_ids[0]} is unavailable."
            return Outcome("failed", code="unavailable", message=message, transient=True)
        if _is_retry(effect) and job.follower and job.follower.gives_way():
            return Outcome("not_sent")
        return None

    def _is_known(self, entity_id: str) -> bool:
        sighting = self._mirror.get(entity_id)
        return sighting is not None and sighting.kind != "returning"


def _must_act(effect: Effect) -> bool:
    """Sent into the void, it would leave a person to say whether it happened."""
    return effect.order.effect_class == "once" and effect.order.readable


def _is_retry(effect: Effect) -> bool:
    """One that no person asked for, and that must not undo what one has done since."""
    return yields_to_others(effect) and effect.order.readable and effect.sends > effect.forgiven + 1


def _refusal(effect: Effect, refusal: Refused) -> Outcome:
    if refusal.code == "not_found" and effect.order.request["was_known"]:
        # Either it comes back, or the run is quarantined for it.
        message = f"{refusal} Waiting for it to come back."
        return Outcome("not_sent", message=message, retry_after_s=GONE_ACTION_RETRY_S)
    if refusal.translation_key == "service_lacks_response_request":
        message = f"{effect.order.label} gives a response, so its step needs 'response_variable'."
        return Outcome("failed", code="invalid_format", message=message, fatal=True)
    code = "unknown_action" if refusal.code == "not_found" else refusal.code
    message = f"{effect.order.label}: {refusal}"
    return Outcome("failed", code=code, message=message, fatal=refusal.code in FATAL_CODES)
