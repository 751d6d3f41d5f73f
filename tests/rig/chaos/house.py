"""The flows and devices of the histories.

Every write names its `job`: the tag of the command that started the run, and the step. So a device
knows what it has done twice, whatever run or correlation ID the engine used.
"""

from functools import cache
from pathlib import Path

from ripresa.drill.devices.device import as_mapping
from ripresa.drill.devices.generic import Feeder, Relay
from ripresa.language.definition import load_text

FLOWS = Path(__file__).with_name("flows")
VALVES = ("lawn", "beds")


@cache
def definitions():
    return {file.stem: load_text(file.stem, file.read_text()) for file in sorted(FLOWS.iterdir())}


@cache
def edited_dose():
    return load_text("dose", (FLOWS / "dose.yaml").read_text().replace("dose_a", "dose_b"))


class Appliance(Feeder):
    def __init__(self, name):
        super().__init__(name)
        self.jobs = []

    def obey(self, topic, text, *, fails):
        if not fails:
            self.jobs.append((self.port.now(), as_mapping(text)["job"]))
        super().obey(topic, text, fails=fails)


class Bridged(Appliance):
    """A bridge answers for it, with the last report that got through to the bridge."""

    def __init__(self, name):
        super().__init__(name)
        self._heard = {"last_id": None}

    def announce(self):
        if not self._is_mute:
            self._heard = {"last_id": self.last_id}
        self.replay_cache()

    def answer(self, topic, text):
        self.replay_cache()

    def replay_cache(self):
        self._say(f"{self.name}/state", self._heard)


class House:
    def __init__(self):
        plain = ("feeder", "counter", "gate", "vault", "meter")
        self.appliances = {name: Appliance(f"home/{name}") for name in plain}
        self.appliances["bridge"] = Bridged("home/bridge")
        self.relays = {name: Relay(f"home/{name}") for name in (*VALVES, "heater", "fan", "lamp")}
        self.devices = [*self.appliances.values(), *self.relays.values()]

    def left_running(self):
        """The lamp is the one thing that no flow means to switch off."""
        return [relay.name for name, relay in self.relays.items() if relay.is_on and name != "lamp"]
