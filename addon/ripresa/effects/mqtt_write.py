"""Sends device writes over MQTT, asks the devices, and reports what they say."""

import asyncio
import dataclasses
import hashlib
import itertools
import logging
from collections.abc import Callable
from typing import Any

from ripresa.connections.broker import Broker, Message
from ripresa.effects.driver import Report
from ripresa.effects.mqtt_reports import Judge, says_online
from ripresa.effects.mqtt_topics import Topics
from ripresa.engine.effect import Effect, Order, Outcome, Reading
from ripresa.language.values import Context, TemplateError

log = logging.getLogger(__name__)

# How long a retained message takes to follow a subscription.
RETAINED_WAIT_S = 0.25
# How long a device that is silent on a no-op gets to speak up, before its silence is believed.
SILENCE_S = 1.0
MIN_QUERY_GAP_S = 0.25
COMMAND_TOPIC_WATCH_S = 2.0
MAX_CHECKED_COMMAND_TOPICS = 1_000


class MqttWriteDriver:
    def __init__(self, broker: Broker, context: Callable[[], Context]) -> None:
        self._broker = broker
        self._context = context
        self._topics = Topics(broker)
        self._watches: dict[str, _Watch] = {}
        self._checked_topics: set[str] = set()
        self._serial = itertools.count()

    def send(self, effect: Effect, report: Report) -> None:
        order, request = effect.order, effect.order.request
        try:
            # Subscribing first, so that the quickest answer is heard.
            watch = self._watch(effect, report) if request["confirm"] else None
            is_sent = self._broker.publish(
                request["topic"],
                request["payload"].encode(),
                qos=0 if _must_not_double(order) else 1,
                expiry_s=order.timeout_s,
                correlation_data=effect.correlation_id.encode(),
            )
        except ValueError as error:
            report(Outcome("failed", code="invalid_write", message=f"{order.label}: {error}"))
            return
        if not is_sent:
            report(Outcome("not_sent"))
            return
        self._look_for_retained_command(request["topic"])
        if watch:
            watch.after_send(self._nonce(effect))
        else:
            report(Outcome("accepted"))

    def read(self, effect: Effect, report: Report) -> None:
        if effect.order.request["confirm"]:
            self._watch(effect, report).ask(self._nonce(effect))

    def release(self, effect: Effect) -> None:
        if watch := self._watches.pop(effect.correlation_id, None):
            watch.close()

    def _watch(self, effect: Effect, report: Report) -> "_Watch":
        watch = self._watches.get(effect.correlation_id)
        if watch is None:
            watch = _Watch(self._broker, self._topics, self._context, effect, report)
            self._watches[effect.correlation_id] = watch
        watch.effect, watch.report = effect, report
        return watch

    def _nonce(self, effect: Effect) -> str:
        # The time keeps it apart from those of an earlier process, and a drill repeatable.
        seed = f"{effect.correlation_id} {self._context().now} {next(self._serial)}"
        return "q" + hashlib.sha256(seed.encode()).hexdigest()[:12]

    def _look_for_retained_command(self, topic: str) -> None:
        """Once per topic. Someone else's retained command undoes ours at the device's next boot."""
        if topic in self._checked_topics or len(self._checked_topics) >= MAX_CHECKED_COMMAND_TOPICS:
            return
        self._checked_topics.add(topic)

        def warn(message: Message) -> None:
            if message.retained and message.payload:
                log.warning(
                    "A command seems to be retained on %s. The device would obey it again at each "
                    "reconnection. Clear it by publishing an empty retained message there.",
                    topic,
                )

        stop = self._broker.subscribe(topic, warn)
        asyncio.get_running_loop().call_later(COMMAND_TOPIC_WATCH_S, stop)


def _must_not_double(order: Order) -> bool:
    """At QoS 1 the broker itself may deliver twice, and a second "on" can land after its "off".

    An "on" that is confirmed loses nothing by QoS 0: if it is lost, we send it again.
    """
    return order.effect_class == "once" or (order.switches == "on" and order.readable)


class _Watch:
    """Listens to one write's device. Each send and each question begins a new round."""

    def __init__(
        self,
        broker: Broker,
        topics: Topics,
        context: Callable[[], Context],
        effect: Effect,
        report: Report,
    ) -> None:
        self.effect, self.report = effect, report
        self._broker, self._topics, self._context = broker, topics, context
        self._confirm: dict[str, Any] = effect.order.request["confirm"]
        self._query: dict[str, Any] | None = self._confirm.get("query")
        self._judge = Judge(self._confirm, context)
        self._timers: list[asyncio.TimerHandle] = []
        self._is_closed = False
        # Empty until the first round: before we sent or asked, nothing is evidence.
        self._nonce = ""
        self._has_sent = False
        self._is_settling = False
        self._held_back: Message | None = None
        self._last_judged: tuple[str, bytes, bytes | None] | None = None
        self._last_reported: Reading | None = None
        self._was_offline = False
        needs_memory = self._query is None and (
            effect.order.has_witness or self._confirm["silent_when_unchanged"]
        )
        self._stops = [
            *(
                topics.watch(topic, self._on_report, remember=needs_memory)
                for topic in self._confirm["topics"]
            ),
            *(
                topics.watch(topic, self._on_availability, remember=False)
                for topic in self._confirm["availability"]
            ),
        ]

    def after_send(self, nonce: str) -> None:
        self._begin_round(nonce)
        self._has_sent = True
        settle_s = self._confirm["settle_s"]
        self._settle(settle_s)
        if self._query and self._query["after_s"] is not None:
            self._poll(settle_s + self._query["after_s"], elapsed_s=0)
        if self._confirm["silent_when_unchanged"] and self.effect.order.effect_class == "set":
            self._later(settle_s + min(SILENCE_S, self._timeout_s / 2), self._assume_from_silence)

    def ask(self, nonce: str) -> None:
        self._begin_round(nonce)
        settle_s, sent_at = self._confirm["settle_s"], self.effect.sent_at
        if self.effect.sends and sent_at is not None:
            self._settle(min(settle_s, sent_at + settle_s - self._context().now))
        if self._query:
            if not self._is_settling:
                self._send_query()
        elif not self.effect.sends:
            if self._last_known():
                self._report_witness()
            else:
                self._later(RETAINED_WAIT_S, self._report_witness)

    def close(self) -> None:
        self._is_closed = True
        self._cancel_timers()
        for stop in self._stops:
            stop()

    @property
    def _timeout_s(self) -> float:
        return self.effect.order.timeout_s or 0.0

    def _begin_round(self, nonce: str) -> None:
        self._cancel_timers()
        self._nonce = nonce
        self._is_settling = False
        self._held_back = self._last_judged = self._last_reported = None
        if not self._was_offline and self._is_online() is False:
            self._was_offline = True
            self._later(0, lambda: self.report(Reading(fresh=False, online=False)))

    def _later(self, delay_s: float, callback: Callable[[], None]) -> None:
        self._timers.append(asyncio.get_running_loop().call_later(delay_s, callback))

    def _cancel_timers(self) -> None:
        while self._timers:
            self._timers.pop().cancel()

    def _settle(self, settle_s: float) -> None:
        def finish() -> None:
            self._is_settling = False
            if self._query:
                self._send_query()
            elif self._held_back:
                self._on_report(self._held_back)

        if settle_s > 0:
            self._is_settling = True
            self._later(settle_s, finish)

    def _poll(self, gap_s: float, elapsed_s: float) -> None:
        def ask_again() -> None:
            self._send_query()
            self._poll(max(2 * gap_s, MIN_QUERY_GAP_S), elapsed_s + gap_s)

        if elapsed_s + gap_s < self._timeout_s:
            self._later(gap_s, ask_again)

    def _send_query(self) -> None:
        if self._query is None:
            return
        try:
            # No correlation data: a device that echoed it would seem to name the write.
            payload = self._judge.query_payload(self.effect, self._nonce)
            self._broker.publish(self._query["topic"], payload, expiry_s=self._timeout_s)
        except (TemplateError, ValueError) as error:
            log.warning("Could not ask %s: %s", self._query["topic"], error)

    def _last_known(self) -> Reading | None:
        for topic in self._confirm["topics"]:
            message = self._topics.last(topic)
            verdict = message and self._judge.judge(self.effect, message, self._nonce, fresh=False)
            if isinstance(verdict, Reading):
                return verdict
        return None

    def _report_witness(self) -> None:
        self._cancel_timers()
        self.report(self._last_known() or Reading(fresh=False))

    def _assume_from_silence(self) -> None:
        reading = self._last_known()
        if reading and reading.landed and self._is_online():
            self.report(dataclasses.replace(reading, online=True))

    def _on_report(self, message: Message) -> None:
        if self._is_closed or not self._nonce:
            return
        if not self.effect.sends and not self._query:
            if self._timers and self._last_known():
                self._report_witness()
            return
        # Old news decides nothing, so the engine is spared it.
        if message.retained or message.backlog:
            return
        if self._is_settling:
            self._held_back = message
            return
        seen = (message.topic, message.payload, message.correlation_data)
        if seen == self._last_judged:
            return
        self._last_judged = seen

        verdict = self._judge.judge(self.effect, message, self._nonce, fresh=True)
        if isinstance(verdict, Outcome):
            self.report(verdict)
        elif verdict:
            self._report_if_news(self._weakened(verdict) if self._confirm["cached"] else verdict)

    def _weakened(self, reading: Reading) -> Reading:
        if not self.effect.sends:
            return reading
        # Only after a send that this process saw leave: a crash may have cut off an earlier one.
        agrees = reading.landed and self._has_sent
        online = True if agrees and self._is_online() is not False else None
        return dataclasses.replace(reading, fresh=False, changed_by_other=False, online=online)

    def _report_if_news(self, reading: Reading) -> None:
        # A power meter reports every second, and that must not reach the engine.
        essence = dataclasses.replace(reading, detail="")
        if essence != self._last_reported:
            self._last_reported = essence
            self.report(reading)

    def _is_online(self) -> bool | None:
        said = {says_online(self._topics.last(topic)) for topic in self._confirm["availability"]}
        return False if False in said else True if True in said else None

    def _on_availability(self, message: Message) -> None:
        is_online = self._is_online()
        if self._is_closed or is_online is None:
            return
        # A live "online" after no "offline" is a reboot too quick for the broker to notice.
        was_gone = not is_online or not message.retained
        if was_gone and not self._was_offline:
            self._was_offline = True
            self.report(Reading(fresh=False, online=False))
        if is_online and self._was_offline:
            self._was_offline = False
            self.report(Reading(fresh=False, online=True))
