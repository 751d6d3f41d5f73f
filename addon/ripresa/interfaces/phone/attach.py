"""Plugs phones into a runtime. Call it before the runtime starts."""

from ripresa.connections.home_assistant import HomeAssistant
from ripresa.interfaces.mqtt.attach import MqttInterface
from ripresa.interfaces.phone.alerts import Alerts
from ripresa.interfaces.phone.board import Board
from ripresa.interfaces.phone.letters import DRAWER, Lane, Letter, recipient_named, tag_for
from ripresa.interfaces.phone.post import Post
from ripresa.interfaces.phone.taps import Taps
from ripresa.interfaces.phone.wording import Wording
from ripresa.runtime.runtime import Runtime


def attach(
    runtime: Runtime,
    mqtt: MqttInterface,
    home: HomeAssistant,
    notify: str | None = None,
    language: str | None = None,
) -> None:
    default = recipient_named(notify or DRAWER)
    wording = Wording(runtime, lambda: language or home.config.get("language"))
    overflow = Letter(tag_for(mqtt.prefix, "more_alerts"), "more_alerts", Lane.ALERT)
    post = Post(runtime, home, wording, overflow)
    Taps(runtime, mqtt, home, Board(runtime, home, post, default, mqtt.prefix), post)
    Alerts(runtime, post, default, mqtt.prefix)
