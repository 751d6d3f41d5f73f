"""Judges a call by a flow's own `until` and `witness`, which Home Assistant evaluates."""

import logging
from collections.abc import Callable
from typing import Any

from ripresa.connections.home_assistant_remote import HomeAssistantRemote, mentioned_entities
from ripresa.connections.home_assistant_states import StateMirror
from ripresa.effects.driver import Report
from ripresa.effects.home_assistant_evidence import Follower
from ripresa.engine.effect import Effect, Phase
from ripresa.language.scalars import as_list
from ripresa.language.values import Condition, Context, Exact, TemplateError, Value

log = logging.getLogger(__name__)


class WitnessFollower(Follower):
    def __init__(
        self,
        mirror: StateMirror,
        effect: Effect,
        report: Report,
        remote: HomeAssistantRemote,
        context: Callable[[], Context],
    ) -> None:
        self._test = test = effect.order.request["test"]
        self._remote = remote
        self._context = context
        named = mentioned_entities(test["until"], test["witness"], test["variables"])
        super().__init__(mirror, effect, report, test["entity_ids"] or named)

    async def examine(self) -> None:
        effect = self.effect
        try:
            witness = await self._witness()
            landed = effect.sends > 0 and await self._holds(witness)
        except TemplateError as error:
            log.warning("The confirmation of %s failed: %s", effect.order.label, error)
            return
        if effect is not self.effect:
            return
        moved = None not in (witness, effect.witness_before) and witness != effect.witness_before
        is_optimistic = any(
            state.attributes.get("assumed_state")
            for state in map(self.state, self.entity_ids)
            if state
        )
        if not landed:
            self.unsettle()
        elif (moved and not is_optimistic) or any(map(self.shows, self.entity_ids)):
            if self.has_settled():
                self.tell(fresh=True, landed=True, witness=witness)
            return
        elif effect.order.effect_class == "set" and self.context_id and not self.is_asked:
            self.tell(fresh=False, landed=True, online=not self._has_missed_a_real_entity())
            return
        if effect.phase is Phase.WITNESSING:
            if witness is not None:
                self.tell(fresh=True, witness=witness)
        elif self.is_asked:
            # After a gap, an unchanged witness may be an old value that was restored or cached.
            is_current = not (self._has_missed_a_real_entity() or self.core_restarted)
            self.tell(fresh=True, witness=witness if is_current or moved else None)

    def _has_missed_a_real_entity(self) -> bool:
        sightings = map(self.mirror.get, self.missed)
        return any(sighting and sighting.new for sighting in sightings)

    async def _witness(self) -> Any:
        if self._test["witness"] is None:
            return None
        witness = await self._render(Exact(self._test["witness"]))
        unknown = any(part in ("", "unknown", "unavailable") for part in as_list(witness))
        return None if unknown else witness

    async def _holds(self, witness: Any) -> bool:
        before = self.effect.witness_before
        if self._test["witness"] is not None and witness is None:
            return False
        if self._test["until"] is None:
            return before is not None and witness != before
        until = Condition(self._test["until"])
        if before is None and "witness_before" in until.names:
            return False
        return bool(await self._render(until, witness=witness, witness_before=before))

    async def _render(self, value: Value, **more: Any) -> Any:
        variables = self._test["variables"] | {"correlation_id": self.effect.correlation_id} | more
        return await value.render_remotely(variables, self._context(), self._remote)
