"""Notices that ask nothing: a write that has not shown, stuck work, and what an outage cost."""

from ripresa.engine.effect import Effect, Phase
from ripresa.engine.intents import Notice
from ripresa.engine.run import Changes, Run
from ripresa.engine.sending import FAILED
from ripresa.interfaces.kept import Kept
from ripresa.interfaces.phone.letters import Lane, Letter, tag_for
from ripresa.interfaces.phone.post import Post
from ripresa.runtime.recovery_report import OUTCOMES
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.transaction import Transaction

NOTE = "phone:still_trying"
MAX_TEXT_LENGTH = 1000
# A flow that fails every minute must not use up the pushes that an open valve needs.
REPEAT_AFTER_S = 6 * 3600.0


class Alerts:
    def __init__(self, runtime: Runtime, post: Post, recipient: str, prefix: str) -> None:
        self._runtime = runtime
        self._post = post
        self._recipient = recipient
        self._prefix = prefix
        self._kept = Kept(runtime, NOTE, lambda: sorted(self._trying))
        # Correlation IDs of the writes that we said are still being tried. Each gets a last word.
        self._trying: set[str] = set(self._kept.value or ())
        self._said: dict[str, tuple[Letter, float]] = {}
        runtime.on_notice.append(self._on_notice)
        runtime.on_commit.append(self._on_commit)
        runtime.read(self._catch_up)

    def _catch_up(self, world: Transaction) -> None:
        """A crash may have come between an alert's commit and its letter's."""
        for run in filter(None, map(world.peek, world.journal.with_open_effects())):
            for effect in run.effects.values():
                if effect.alerted and effect.phase is not Phase.SETTLED:
                    self._still_trying(run.flow, effect.order.label, effect.correlation_id)

    def _on_notice(self, notice: Notice) -> None:
        flow, detail = notice.flow, notice.detail
        if notice.event_type == "unconfirmed" and detail["pending"]:
            self._still_trying(flow, detail["target"], detail["correlation_id"])
        elif notice.event_type == "unconfirmed":
            self._about_write("write_given_up", flow, detail["target"])
        elif notice.event_type == "alert":
            self._send("alert", flow, "alert", message=notice.message)
        elif notice.event_type == "recovered":
            counts = {key: str(detail[key]) for key in ("resumed", *OUTCOMES)}
            self._send("recovered", "", "recovered", outage=_span(detail["outage_s"]), **counts)

    def _still_trying(self, flow: str, target: str, correlation_id: str) -> None:
        if correlation_id not in self._trying:
            self._about_write("write_pending", flow, target)
            self._trying.add(correlation_id)
            self._kept.save()

    def _on_commit(self, changed: list[tuple[Run, Changes]]) -> None:
        for run, changes in changed if self._trying else ():
            for effect in changes.effects.values():
                if effect.phase is Phase.SETTLED and effect.correlation_id in self._trying:
                    self._trying.remove(effect.correlation_id)
                    self._last_word(run.flow, effect)
                    self._kept.save()

    def _last_word(self, flow: str, effect: Effect) -> None:
        target = effect.order.label
        if effect.status in FAILED:
            self._about_write("write_given_up", flow, target)
        elif effect.status == "confirmed":
            self._about_write("write_confirmed", flow, target)
        else:
            self._about_write("write_dropped", flow, target)

    def _about_write(self, key: str, flow: str, target: str) -> None:
        self._send(key, flow, f"write {target}", target=target)

    def _send(self, key: str, flow: str, subject: str, **values: str) -> None:
        """A later alert on the same subject takes the place of this one."""
        redact = self._runtime.library.secrets.redact
        values = {name: redact(text)[:MAX_TEXT_LENGTH] for name, text in values.items()}
        quiet = key in ("write_confirmed", "write_dropped")
        tag = tag_for(self._prefix, flow, subject)
        letter = Letter(tag, key, Lane.ALERT, flow, values, quiet=quiet)
        if self._is_news(letter):
            self._post.send(self._recipient, letter)

    def _is_news(self, letter: Letter) -> bool:
        now = self._runtime.around.steady()
        while self._said and (oldest := next(iter(self._said.values())))[1] < now - REPEAT_AFTER_S:
            del self._said[oldest[0].tag]
        last = self._said.get(letter.tag)
        if last and last[0] == letter:
            return False
        self._said.pop(letter.tag, None)
        self._said[letter.tag] = (letter, now)
        return True


def _span(seconds: float) -> str:
    """In symbols that all our languages share."""
    for unit, size_s in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size_s:
            return f"{round(seconds / size_s)} {unit}"
    return f"{round(seconds)} s"
