"""A device for each write, made when the engine first turns to it.

A profile's write gets that profile's simulated device. Any other gets one that behaves as the
write declares: it acts on every `once`, on each ID of a `deduplicated`, and reports as `confirm`
expects.
"""

import json
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any

from ripresa.drill.devices.device import Deed, Device, Switch, as_mapping, encode
from ripresa.drill.network import LATENCY_S, Published
from ripresa.drill.stand_ins.known_devices import known_device
from ripresa.drill.stand_ins.reports import NOTHING, Reports
from ripresa.drill.stand_ins.stage import Stage
from ripresa.engine.effect import Effect
from ripresa.language.values import TemplateError

# Deeds that bring a device to a position, so that doing one again does nothing.
_POSITIONS = ("setpoint", "lock", "unlock", "open", "close")


class MqttDevices:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._network = stage.home.network
        self._network.listeners.append(self._overhear)
        self._known: dict[tuple[type, str, str], Device] = {}
        # By correlation ID: each write, and whether its device is derived from it.
        self._writes: dict[str, tuple[Effect, bool]] = {}
        # Of derived devices: the reports by topic, and which of those a query's topic brings.
        self._reports: dict[str, Any] = {}
        self._answers: dict[str, dict[str, None]] = {}
        self._counts: Counter[str] = Counter()

    def expect(self, effect: Effect) -> None:
        if effect.correlation_id in self._writes:
            is_derived = self._writes[effect.correlation_id][1]
        else:
            scripted = effect.order.request["topic"] in self._stage.scenario.devices
            device = None if scripted else known_device(effect, self._stage.context())
            is_derived = device is None
            if device:
                self._install(device)
            elif effect.order.request["confirm"]:
                self._derive(effect)
        self._writes[effect.correlation_id] = effect, is_derived

    def _install(self, device: Device) -> None:
        key = (type(device), device.name, device.filters[0])
        if key not in self._known:
            same_name = sum(known.name == device.name for known in self._known.values())
            name = f"{device.name} ({same_name + 1})" if same_name else device.name
            self._known[key] = device
            device.on_deed = partial(self._note_deed, name)
            if isinstance(device, Switch):
                self._stage.leave(name, "off")
            self._network.add(device)

    def _note_deed(self, name: str, deed: Deed) -> None:
        if deed.what in ("on", "off", *_POSITIONS):
            self._stage.leave(name, deed.what, deed.what)
        # Whether its own timer or our command switched it off is all one.
        if deed.what not in _POSITIONS:
            self._stage.act(name, deed.what)

    def _derive(self, effect: Effect) -> None:
        request, reports = effect.order.request, Reports(effect, self._stage.context())
        confirm, script = request["confirm"], self._stage.scenario.devices.get(request["topic"])
        report = self._reports.get(reports.topic, NOTHING)
        if report is NOTHING and script and script.before is not None:
            report = script.before
        if (rested := reports.at_rest(report)) != self._reports.get(reports.topic, NOTHING):
            self._report(reports.topic, rested, confirm)
        if query := confirm.get("query"):
            self._answers.setdefault(query["topic"], {})[reports.topic] = None
        for topic in confirm["availability"]:
            self._network.retained.setdefault(topic, b"online")

    def _report(self, topic: str, report: Any, confirm: dict[str, Any]) -> None:
        self._reports[topic] = report
        # A device that cannot be asked is taken to retain its state.
        self._network.publish(topic, encode(report), retain="query" not in confirm)

    def _overhear(self, message: Published) -> None:
        if message.by_engine and (message.correlation_data or message.topic in self._answers):
            # Together with a profile's device, and so before the engine hears that one report.
            self._network.loop.call_later(LATENCY_S, self._receive, message)

    def _receive(self, message: Published) -> None:
        if message.correlation_data is None:
            for topic in self._answers[message.topic]:
                self._network.publish(topic, encode(self._reports[topic]))
        elif write := self._writes.get(message.correlation_data.decode()):
            effect, is_derived = write
            if is_derived:
                self._obey(effect)
            self._stage.succeed(effect.correlation_id)

    def _obey(self, effect: Effect) -> None:
        stage, order = self._stage, effect.order
        topic, payload, confirm = (order.request[key] for key in ("topic", "payload", "confirm"))
        is_ignored = order.effect_class == "deduplicated" and effect.correlation_id in stage.landed
        if order.effect_class == "set":
            for target in order.targets:
                stage.leave(target, order.switches or payload, order.switches)
        elif order.effect_class != "read" and not is_ignored:
            stage.act(topic, "command", payload)
        if confirm:
            reports = Reports(effect, stage.context())
            report = self._reports[reports.topic]
            self._report(
                reports.topic, report if is_ignored else self._next(effect, reports), confirm
            )

    def _next(self, effect: Effect, reports: Reports) -> Any:
        stage, now = self._stage, self._reports[reports.topic]
        topic, text = effect.order.request["topic"], effect.order.request["payload"]
        self._counts[topic] += 1
        if script := stage.scenario.devices.get(topic):
            seen = {"value": text, "value_json": as_mapping(text), "count": self._counts[topic]}
            seen |= {"correlation_id": effect.correlation_id, "before": now}
            with suppress(ValueError):
                seen["value_json"] = json.loads(text)
            try:
                return script.report.render(seen, stage.context())
            except TemplateError as error:
                stage.lack(f"A 'report' for {topic} that works: {error}")
                return now
        if (report := reports.after_write(now)) is NOTHING:
            stage.lack(
                f"What the device reports on {reports.topic} after a write. "
                f"Add devices: {{{topic}: {{report: ...}}}}."
            )
            return now
        return report
