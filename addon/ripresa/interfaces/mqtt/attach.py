"""Plugs a runtime into a broker, real or simulated."""

from collections.abc import Callable
from functools import partial

from ripresa.connections.broker import Broker
from ripresa.effects.mqtt_write import MqttWriteDriver
from ripresa.interfaces.mqtt.commands import CommandTopics
from ripresa.interfaces.mqtt.state import StateTopics
from ripresa.runtime.runtime import Runtime


class MqttInterface:
    """Make it before the runtime starts, and connect the broker after."""

    def __init__(self, runtime: Runtime, broker: Broker, prefix: str) -> None:
        self.broker = broker
        self.prefix = prefix
        runtime.around.drivers["mqtt"] = MqttWriteDriver(broker, runtime.context)
        runtime.set_link("mqtt", False)
        broker.on_link(partial(runtime.set_link, "mqtt"))
        runtime.intake.is_congested = lambda: broker.unsent > 0
        self.commands = CommandTopics(runtime, broker, prefix)
        state = StateTopics(runtime, broker, prefix, lambda: self.commands.deaf_since)
        self.stop: Callable[[], None] = state.stop
