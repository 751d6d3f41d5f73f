"""What the last start-up found, and what became of it."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from ripresa.engine.effect import Phase
from ripresa.engine.intents import Notice
from ripresa.engine.run import Changes, Run
from ripresa.engine.views import iso
from ripresa.runtime.surroundings import Boot

log = logging.getLogger(__name__)

# Long enough for a silent device to be asked, and asked again after its last send has expired.
SUMMARY_AFTER_S = 30.0
# Connections and the clock may take this long to come back after a power cut.
FOLLOW_FOR_S = 600.0
MAX_LISTED = 20
OUTCOMES = ("confirmed", "resent", "skipped", "held")


class RecoveryReport:
    def __init__(self, boot: Boot, now: float, notify: Callable[[Notice], None]) -> None:
        self._started_at = now
        self._notify = notify
        self._in_doubt: set[str] = set()
        self._summarised = self._notified = False
        self._following = boot.last_seen is not None
        outage_s = None if boot.last_seen is None else round(max(now - boot.last_seen, 0), 1)
        self.view: dict[str, Any] = {
            "started_at": iso(now),
            "outage_s": outage_s,
            "clean_stop": boot.stopped_cleanly,
            "restored": boot.restored,
            "resumed": 0,
            **dict.fromkeys(OUTCOMES, 0),
            "runs": [],
        }
        loop = asyncio.get_running_loop()
        self._timers = [
            loop.call_later(SUMMARY_AFTER_S, self._summarise),
            loop.call_later(FOLLOW_FOR_S, self.stop),
        ]

    def note_doubts(self, run: Run) -> None:
        self._in_doubt.update(
            effect.correlation_id
            for effect in run.effects.values()
            if effect.sends and effect.phase is not Phase.SETTLED
        )

    def observe(self, run: Run, changes: Changes) -> None:
        if not self._following or run.created_at >= self._started_at:
            return
        for _, what, step, detail in changes.history:
            if outcome := self._outcome(what, detail):
                self.view[outcome] += 1
                if len(self.view["runs"]) < MAX_LISTED:
                    entry = {"run_id": run.id, "flow": run.flow, "step": step, "outcome": outcome}
                    self.view["runs"].append(entry)
        if self._summarised:
            self._notify_once()

    def _outcome(self, what: str, detail: Any) -> str | None:
        if what == "hold_asked":
            return "held"
        if what == "effect" and detail["code"] in ("late", "in_doubt"):
            return "skipped"
        if what in ("sent", "effect") and detail["correlation_id"] in self._in_doubt:
            self._in_doubt.remove(detail["correlation_id"])
            if what == "sent":
                return "resent"
            return "confirmed" if detail["status"] == "confirmed" else None
        return None

    def _summarise(self) -> None:
        self._summarised = True
        if self._following and self.view["resumed"]:
            log.info("Recovery: %s.", self._summary())
        self._notify_once()

    def _summary(self) -> str:
        return ", ".join(f"{self.view[key]} {key}" for key in ("resumed", *OUTCOMES))

    def _notify_once(self) -> None:
        if not self._notified and (self.view["skipped"] or self.view["held"]):
            self._notified = True
            self._notify(Notice("recovered", None, "", self._summary(), None, dict(self.view)))

    def stop(self) -> None:
        self._following = False
        for timer in self._timers:
            timer.cancel()
