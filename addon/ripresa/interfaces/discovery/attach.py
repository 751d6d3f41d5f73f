"""Plugs discovery into a runtime. Call it before the runtime starts."""

from ripresa.interfaces.discovery.announcer import Announcer
from ripresa.interfaces.discovery.offers import Offers
from ripresa.interfaces.discovery.summary import Summary
from ripresa.interfaces.mqtt.attach import MqttInterface
from ripresa.runtime.runtime import Runtime


def attach(runtime: Runtime, mqtt: MqttInterface) -> None:
    for part in (Announcer, Offers, Summary):
        part(runtime, mqtt.broker, mqtt.prefix)
