"""Runs a simulated device as a real MQTT 3.1.1 client, on threads of its own."""

import threading
import time
from collections.abc import Callable
from typing import Any, Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from ripresa.drill.devices.device import Device, encode

CONNECT_TIMEOUT_S = 30


class PahoPort:
    """A context manager. It reconnects by itself, with a clean session, as most firmware does."""

    def __init__(self, device: Device, host: str, port: int) -> None:
        self._device = device
        self._address = host, port
        # Hold it to touch the device from another thread while messages may arrive.
        self.lock = threading.RLock()
        self._is_listening = threading.Event()
        self._timers: list[threading.Timer] = []
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_connect = self._on_connect
        self._client.on_subscribe = self._on_subscribe
        self._client.on_message = self._on_message
        self._client.reconnect_delay_set(1, 1)
        topic, _, offline = device.availability
        self._client.will_set(topic, encode(offline), retain=True)
        device.attach(self)

    def __enter__(self) -> Self:
        self._client.connect_async(*self._address)
        self._client.loop_start()
        if not self._is_listening.wait(CONNECT_TIMEOUT_S):
            self.__exit__()
            raise TimeoutError(f"{self._device.name} could not reach the broker at {self._address}")
        return self

    def __exit__(self, *_: object) -> None:
        with self.lock:
            for timer in self._timers:
                timer.cancel()
            self._device.go_offline()
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, topic: str, payload: bytes, retain: bool) -> None:
        self._client.publish(topic, payload, retain=retain)

    def call_later(self, delay_s: float, callback: Callable[[], None]) -> None:
        def fire() -> None:
            with self.lock:
                callback()

        timer = threading.Timer(delay_s, fire)
        timer.daemon = True
        self._timers = [*filter(threading.Timer.is_alive, self._timers), timer]
        timer.start()

    def now(self) -> float:
        return time.time()

    def _on_connect(self, *_: Any) -> None:
        self._client.subscribe([(topic, 1) for topic in self._device.filters])

    def _on_subscribe(self, *_: Any) -> None:
        with self.lock:
            if self._device.is_online:
                self._device.come_online()
        self._is_listening.set()

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        with self.lock:
            self._device.receive(message.topic, bytes(message.payload), message.qos)
