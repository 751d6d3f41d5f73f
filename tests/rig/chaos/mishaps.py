"""What goes wrong around the engine, apart from its crashes."""

from rig.chaos.house import definitions, edited_dose
from ripresa.drill.devices.device import Fault
from ripresa.drill.network import LATENCY_S


class Mishaps:
    """Each public method but `heal` is one kind. They are called on the event loop."""

    KINDS = (
        *("lose_the_broker", "roll_the_broker_back", "stall_the_connection", "spoil_the_radio"),
        *("trouble_a_device", "replay_a_cache", "work_by_hand", "report_nonsense"),
        *("jump_the_clock", "fill_the_disk", "edit_a_flow"),
    )

    def __init__(self, home, house, files, events, random):
        self._home, self._network, self._loop = home, home.network, home.loop
        self._house, self._files, self._events, self._random = house, files, events, random
        self._loss = 0
        self._network.delays_s = self._delays_s

    def heal(self):
        self._loss = 0
        self._home.disk.is_full = False
        self._network.come_up()
        self._end_stall()
        for device in self._house.devices:
            device.heal()
            if not device.is_online:
                device.come_online()

    def _after_a_while(self, repair):
        self._loop.call_later(self._random.choice([0.3, 2, 5, 12, 40, 150]), repair)

    def _delays_s(self, message):
        random = self._random
        if random.random() >= self._loss:
            return (LATENCY_S,)
        # Beyond three seconds, a write has expired.
        late_s = random.uniform(0, 5)
        return random.choice([(), (late_s,), (LATENCY_S, late_s) if message.qos else (late_s,)])

    def lose_the_broker(self):
        self._network.go_down()
        self._after_a_while(self._network.come_up)

    def roll_the_broker_back(self):
        if self._random.random() < 0.5:
            self._network.save()
        else:
            self._events.rollbacks.append(self._loop.time())
            self._network.lose_power()
            self._after_a_while(self._network.come_up)

    def stall_the_connection(self):
        if not self._network.is_stalled:
            seconds, now = self._random.choice([0.5, 4, 20]), self._loop.time()
            self._network.is_stalled = True
            self._events.stalls.append((now, now + seconds))
            self._loop.call_later(seconds, self._end_stall)

    def _end_stall(self):
        if self._network.is_stalled:
            self._network.reconnect()

    def spoil_the_radio(self):
        self._loss = self._random.choice([0.1, 0.4, 0.8])

    def trouble_a_device(self):
        device = self._random.choice(self._house.devices)
        fault = self._random.choice([Fault.DROP_REPLY, Fault.DROP_REPLY, Fault.INNER_FAILURE, None])
        if fault:
            for one in self._random.sample(self._house.devices, 6):
                one.inject(fault)
        elif device.is_online:
            device.go_offline()
            self._after_a_while(device.come_online)

    def replay_a_cache(self):
        for device in self._random.sample(self._house.devices, 4):
            if device.is_online:
                device.replay_cache()

    def work_by_hand(self):
        self._house.appliances["feeder"].feed_by_hand()
        self._house.relays["lamp"].switch_by_hand(self._random.random() < 0.5)
        self._random.choice(list(self._house.relays.values())).switch_by_hand(False)

    def report_nonsense(self):
        device = self._random.choice(self._house.devices)
        payload = self._random.choice([b"\xff", b"{", b"[]", b"null", b'{"other": 1}'])
        self._network.publish(f"{device.name}/state", payload)

    def jump_the_clock(self):
        """Only under an engine that gets to see it: to a dead one, a jump looks like an outage."""
        home = self._home
        if home.is_running and home.network.engine and not home.disk.is_full:
            trap, home.on_boundary = home.on_boundary, lambda *_: None
            home.clock_error_s += self._random.choice([-1800, -90, -5, 5, 90, 1800])
            home.runtime.loop._tick()
            home.on_boundary = trap

    def fill_the_disk(self):
        self._home.disk.is_full = True
        self._after_a_while(lambda: setattr(self._home.disk, "is_full", False))

    def edit_a_flow(self):
        versions = {"dose_a": definitions()["dose"], "dose_b": edited_dose()}
        version = self._random.choice([*versions, *versions, "broken", "deleted"])
        if version == "deleted":
            self._files.pop("dose", None)
        else:
            self._files["dose"] = versions.get(version, "dose.yaml:1: it is not YAML")
        if version != "broken":
            self._events.edits.append((self._loop.time(), version))
        if self._home.is_running:
            self._home.runtime.flows.refresh()
