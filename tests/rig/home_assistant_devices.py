"""Simulated devices that Home Assistant finds over MQTT. They outlive its restarts."""

import uuid

from rig.waiting import wait_until

# For each domain: the state at first, and the state that each command leads to.
BEHAVIOUR = {
    "switch": ("OFF", {"ON": "ON", "OFF": "OFF"}),
    "light": ("OFF", {"ON": "ON", "OFF": "OFF"}),
    "lock": ("LOCKED", {"LOCK": "LOCKED", "UNLOCK": "UNLOCKED"}),
    "cover": ("closed", {"OPEN": "open", "CLOSE": "closed"}),
    "valve": ("closed", {"OPEN": "open", "CLOSE": "closed"}),
    "button": (None, {}),
    "binary_sensor": ("OFF", {}),
    "sensor": ("0", {}),
    "number": ("18", {}),
}


class Device:
    """`discovery` changes keys of its discovery message; None takes one out."""

    def __init__(self, house, domain, **discovery):
        self.name = f"{domain}_{uuid.uuid4().hex[:8]}"
        self.entity_id = f"{domain}.{self.name}"
        self.state, leads_to = BEHAVIOUR[domain]
        self.leads_to = dict(leads_to)
        # Every command that reached it, obeyed or not.
        self.commands = []
        self.commands_to_miss = 0
        self.on_command = lambda command: None
        self._house = house
        self._topic = f"devices/{self.name}"
        self._discovery_topic = f"homeassistant/{domain}/{self.name}/config"
        self._client = house.broker.client(f"{self._topic}/set")
        self._client.paho.message_callback_add(f"{self._topic}/set", self._obey)
        self.come_online()
        config = {
            "name": None,
            "unique_id": self.name,
            "default_entity_id": self.entity_id,
            "device": {"identifiers": [self.name], "name": self.name},
            "command_topic": f"{self._topic}/set",
            "state_topic": f"{self._topic}/state",
            "availability_topic": f"{self._topic}/online",
        } | discovery
        config = {key: value for key, value in config.items() if value is not None or key == "name"}
        self._client.publish(self._discovery_topic, config, retain=True)
        reports = self.state and "state_topic" in config
        absent = (None, "unavailable", "unknown") if reports else (None, "unavailable")
        wait_until(lambda: house.state(self.entity_id) not in absent, self.entity_id)

    @property
    def registry_entry(self):
        """It has `device_id`, and `id`: what Home Assistant's editor writes for the entity."""
        return self._house.admin.command("config/entity_registry/get", entity_id=self.entity_id)

    def report(self, state):
        self.state = state
        self._client.publish(f"{self._topic}/state", state, retain=True, wait=False)

    def go_offline(self):
        self._client.publish(f"{self._topic}/online", "offline", retain=True)

    def come_online(self):
        if self.state:
            self.report(self.state)
        self._client.publish(f"{self._topic}/online", "online", retain=True)

    def remove(self):
        self._client.publish(self._discovery_topic, "", retain=True)
        self._client.close()

    def _obey(self, _client, _data, message):
        command = message.payload.decode()
        if self.commands_to_miss:
            self.commands_to_miss -= 1
        elif command in self.leads_to:
            self.report(self.leads_to[command])
        self.commands.append(command)
        self.on_command(command)
