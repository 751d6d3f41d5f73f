"""script/soak: the real process and a real Mosquitto under random SIGKILL, judged as a history."""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from random import Random

from rig.chaos import promises
from rig.chaos.house import FLOWS, House
from rig.chaos.record import Events, Record, unfinished
from rig.chaos.resident import Resident
from rig.disk import Disk
from rig.engine import Engine
from rig.mosquitto import Mosquitto
from rig.waiting import wait_until
from ripresa.drill.devices.paho_port import PahoPort
from ripresa.drill.network import Published

KILLS_PER_ROUND = 50
# Not `vault`, whose token only a phone gets.
USED_FLOWS = ("feed", "treat", "pellets", "gate", "water", "heat", "boost", "greedy", "family")
PACE = 0.02
HABITS = {"start_a_flow": 3, "answer_approvals": 3, "answer_holds": 2}
HABITS |= {"answer_again": 1, "start_it_again": 1}
MOMENTS = {
    "at a random time": 3,
    "as a device acts": 3,
    "before a sync": 2,
    "after a sync": 2,
    "while starting": 1,
    "with a rival waiting": 0.2,
}


class Round:
    """Some kills on a new journal, and then time for every run to end."""

    def __init__(self, folder, stack, random):
        self.random, self.tally = random, Counter()
        self.house, self.events = House(), Events()
        self.log, self.retained = [], {}
        self.starts = 0
        broker = stack.enter_context(Mosquitto(folder / "broker"))
        self.engine = engine = Engine(folder, broker)
        stack.callback(engine.kill)
        shutil.copytree(FLOWS, engine.flows, dirs_exist_ok=True)
        self.disk = Disk(folder / "disk", watched=engine.data)
        engine.environment |= self.disk.environment
        for device in self.house.devices:
            stack.enter_context(PahoPort(device, broker.host, broker.port))
        self.client = broker.client()
        self.client.paho.on_message = self._hear
        # At QoS 0, so that messages come in the order in which the broker got them.
        self.client.paho.subscribe("#", qos=0)
        self.resident = Resident(random, USED_FLOWS, self._publish, self.retained.get, pace=PACE)

    def _hear(self, _client, _data, message):
        topic, payload = message.topic, message.payload
        if not topic.startswith("ripresa/cmd/"):
            correlation_data = getattr(message.properties, "CorrelationData", None)
            self.log.append(Published(time.time(), topic, payload, False, 0, 0, correlation_data))
            self.retained[topic] = payload
            self.starts += (topic, payload) == ("ripresa/status", b"online")

    def _publish(self, topic, payload, retain):
        self.log.append(Published(time.time(), topic, payload, retain))
        self.client.publish(topic, payload, retain=retain)

    def _act(self):
        [habit] = self.random.choices(list(HABITS), HABITS.values())
        getattr(self.resident, habit)()
        time.sleep(self.random.choice([0, 0.002, 0.02, 0.1]))

    def _is_alive(self):
        return self.engine.process.poll() is None

    def start(self, launch=None):
        starts = self.starts
        (launch or self.engine.launch)()
        wait_until(lambda: self.starts > starts or not self._is_alive(), "the engine to start")
        assert self._is_alive(), f"The engine did not start:\n{self.engine.log[-4000:]}"

    def kill_once(self):
        """Leaves a new engine running."""
        engine, random = self.engine, self.random
        [moment] = random.choices(list(MOMENTS), MOMENTS.values())
        self.tally.update(["kills", f"kill {moment}"])
        for _ in range(random.randint(1, 4)):
            self._act()
        if moment == "with a rival waiting":
            self._hand_over()
            return
        if moment == "as a device acts":
            for device in self.house.devices:
                device.on_deed = lambda _, process=engine.process: process.kill()
        elif moment == "before a sync":
            self.disk.kill_before_next_sync()
        elif moment == "after a sync":
            self.disk.kill_after_next_sync()
        else:
            engine.kill()
        while self._is_alive():
            self._act()
        if moment == "while starting":
            # The engine that was running had to go first.
            self.tally.update(["kills", "kill at a random time"])
            engine.launch()
            time.sleep(random.uniform(0.2, 0.7))
            engine.kill()
        assert engine.process.returncode == -9, f"The engine ended:\n{engine.log[-4000:]}"
        if random.random() < 0.3:
            self.tally["power cuts"] += 1
            self.disk.lose_power()
        self._catch_up()
        self._act()
        self.start()

    def _catch_up(self):
        """Returns once all that the dead engine said has been heard."""
        topic = f"soak/{len(self.log)}"
        self.client.publish(topic, b"")
        wait_until(lambda: topic in self.retained, "the broker to catch up")

    def _hand_over(self):
        engine, waits = self.engine, "holds the lease"
        owner, starts, warnings = engine.process, self.starts, engine.log.count(waits)
        try:
            engine.launch()
            wait_until(lambda: engine.log.count(waits) > warnings, "the rival to wait")
            assert self.starts == starts, "A second engine came online beside the first."
            self.start(owner.kill)
        finally:
            owner.kill()
            owner.wait()

    def finish(self):
        def is_quiet():
            self.resident.answer_approvals()
            self.resident.answer_holds()
            time.sleep(0.3)
            return not unfinished(dict(self.retained)) and not self.house.left_running()

        ends = time.monotonic() + 180
        self._ask_status(["none"])
        while not (is_quiet() and self._ask_status(["none"]) and is_quiet()):
            if time.monotonic() > ends:
                break
        self.events.left_running = self.house.left_running()
        self._ask_status(Record(self.log[:], self.house, self.events).first_seen)
        if "Traceback" in self.engine.log:
            self.events.internal_errors.append(self.engine.log.partition("Traceback")[2][:4000])
        record = Record(self.log[:], self.house, self.events)
        self.tally.update(runs=len(record.first_seen), writes=len(record.writes))
        self.tally.update(f"question: {about}" for _, _, about in record.questions.values())
        return record

    def _ask_status(self, run_ids):
        """Commands are answered in order, so all earlier ones are too when this returns."""
        asked = [self.resident.send("status", run_id=run_id) for run_id in run_ids]
        return wait_until(
            lambda: all(f"ripresa/reply/{one}" in self.retained for one in asked), "the replies"
        )


def soak(kills, minutes, seed):
    """Returns every breach of a promise, and a count of what happened."""
    random, breaches, total = Random(seed), [], Counter()
    ends = time.monotonic() + minutes * 60
    while total["kills"] < kills and time.monotonic() < ends and not breaches:
        folder = Path(tempfile.mkdtemp(prefix="ripresa-soak-"))
        with ExitStack() as stack:
            one = Round(folder, stack, random)
            one.start()
            wanted = min(KILLS_PER_ROUND, kills - total["kills"])
            while one.tally["kills"] < wanted and time.monotonic() < ends:
                one.kill_once()
            record = one.finish()
        total.update(one.tally)
        # How late a real process is depends on the machine's load.
        timeless = [p for p in promises.PROMISES if p is not promises.nothing_risky_happens_late]
        if breaches := promises.broken(record, timeless):
            (folder / "trace").write_text("\n".join(record.trace()))
            print(f"The journal, the logs and a trace are in {folder}.")
        else:
            shutil.rmtree(folder)
        print(f"{total['kills']} kills, {total['runs']} runs", flush=True)
    return breaches, total


def main():
    parser = argparse.ArgumentParser(prog="script/soak", description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--minutes", type=float, default=30, help="no more kills after this long")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    breaches, total = soak(options.kills, options.minutes, options.seed)
    for promise, breach in breaches:
        print(f"{promise}: {breach}")
    print(json.dumps(dict(sorted(total.items())), indent=1))
    return bool(breaches)


if __name__ == "__main__":
    sys.exit(main())
