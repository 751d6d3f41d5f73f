"""The `mqtt` trigger, with Home Assistant's keys and data."""

import asyncio
import codecs
import logging
from functools import lru_cache, partial
from typing import Any

from ripresa.connections.broker import Message
from ripresa.effects.mqtt_topics import Topics
from ripresa.engine.errors import Refusal
from ripresa.interfaces.mqtt.attach import MqttInterface
from ripresa.interfaces.payloads import check_size, parse_json
from ripresa.language.values import TemplateError, Text
from ripresa.runtime.outside import LATE_KEY
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.surroundings import Cancel, Job
from ripresa.runtime.triggers import FlowTriggers

log = logging.getLogger(__name__)

# Messages whose `value_template` Home Assistant has yet to render.
MAX_UNJUDGED = 100


def attach_triggers(runtime: Runtime, mqtt: MqttInterface) -> FlowTriggers:
    """Flows' triggers, and the two kinds that need no Home Assistant. Call it before the start."""
    # Shared, since each subscription to a wildcard makes the broker repeat all that it retains.
    runtime.around.watchers["mqtt"] = partial(_watch, runtime, Topics(mqtt.broker))
    return FlowTriggers(runtime)


def _watch(runtime: Runtime, topics: Topics, job: Job) -> Cancel:
    return _TopicWatch(runtime, topics, job).cancel


# Every trigger on a topic is given the same message in turn.
@lru_cache(maxsize=1)
def _as_json(encoded: bytes) -> tuple[Any, ...]:
    """Its value, alone in a tuple, or nothing if it is not JSON."""
    try:
        return (parse_json(encoded),)
    except Refusal:
        return ()


class _TopicWatch:
    def __init__(self, runtime: Runtime, topics: Topics, job: Job) -> None:
        self._runtime = runtime
        self._job = job
        spec = job.spec
        self._topic = self._render(spec["topic"])
        self._wanted = self._render(spec["payload"]) if "payload" in spec else None
        self._template = Text(spec["value_template"]) if "value_template" in spec else None
        # With no encoding Home Assistant gives bytes. Variables are JSON, so each is a character.
        encoding = codecs.lookup(spec.get("encoding", "utf-8") or "latin-1").name
        self._encoding = "utf-8-sig" if encoding == "utf-8" else encoding
        if self._template and not self._template.is_local and runtime.around.remote is None:
            raise ValueError("Its value_template needs Home Assistant, which is not set up.")
        self._judging: set[asyncio.Task[None]] = set()
        self._warned: set[str] = set()
        self._unsubscribe = topics.watch(self._topic, self._heard, remember=False)

    def _render(self, source: Any) -> str:
        text: str = Text(source).render(self._job.variables, self._runtime.context())
        return text

    def cancel(self) -> None:
        self._unsubscribe()
        for task in self._judging:
            task.cancel()

    def _heard(self, message: Message) -> None:
        if message.retained:
            return
        try:
            check_size(message.payload)
            payload = message.payload.decode(self._encoding)
            encoded = payload.encode()
        except (Refusal, UnicodeError) as error:
            self._ignore("payload", str(error))
            return
        if self._wanted is not None and self._template is None and payload != self._wanted:
            return
        topic, variables = message.topic, self._job.variables | {"value": payload}
        data = {"topic": topic, "payload": payload, "qos": 0, "description": f"mqtt topic {topic}"}
        if parsed := _as_json(encoded):
            data["payload_json"] = variables["value_json"] = parsed[0]
        if self._wanted is None or self._template is None:
            self._job.fire(data, None)
        elif self._template.is_local:
            try:
                self._fire_if_wanted(
                    self._template.render(variables, self._runtime.context()), data
                )
            except TemplateError as error:
                self._ignore("template", str(error))
        elif len(self._judging) < MAX_UNJUDGED:
            task = asyncio.create_task(self._judge_remotely(self._template, variables, data))
            self._judging.add(task)
            task.add_done_callback(self._judging.discard)
        else:
            self._ignore("flood", "too many messages wait for Home Assistant.")

    async def _judge_remotely(
        self, template: Text, variables: dict[str, Any], data: dict[str, Any]
    ) -> None:
        around = self._runtime.around
        assert around.remote is not None
        heard_at = around.steady()
        try:
            value = await template.render_remotely(
                variables, self._runtime.context(), around.remote
            )
        except TemplateError as error:
            self._ignore("template", str(error))
        else:
            self._fire_if_wanted(value, data | {LATE_KEY: int(around.steady() - heard_at)})

    def _fire_if_wanted(self, value: str, data: dict[str, Any]) -> None:
        if value == self._wanted:
            self._job.fire(data, None)

    def _ignore(self, kind: str, reason: str) -> None:
        """One warning of each kind, since a device repeats itself all day."""
        level = logging.DEBUG if kind in self._warned else logging.WARNING
        self._warned.add(kind)
        log.log(level, "The trigger on %s ignored a message: %s", self._topic, reason)
