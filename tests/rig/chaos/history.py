"""One history: a seed decides who does what, what goes wrong, and where the engine dies."""

import asyncio
import logging
import tempfile
import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from random import Random

from rig.chaos.house import House, definitions
from rig.chaos.mishaps import Mishaps
from rig.chaos.record import Events, Record, unfinished
from rig.chaos.resident import Resident
from ripresa.drill.boundaries import Boundary
from ripresa.drill.loaded_flows import LoadedFlows
from ripresa.drill.simulation import IN_MEMORY, Simulation
from ripresa.engine.world import Policy
from ripresa.runtime.lease import Lease

CRASHES = 40
# Longer than a run can go on alone: its delays and sends, and then its `attention_timeout`.
SILENCE_S = 200

# Where the engine may die: the boundary, and how the topic that crosses it must end or begin.
TRAPS = {
    "before a commit": (Boundary.COMMITTING, ""),
    "after a commit": (Boundary.COMMITTED, ""),
    "after a write": (Boundary.PUBLISHED, "/set"),
    "after a query": (Boundary.PUBLISHED, "/get"),
    "after a reply": (Boundary.PUBLISHED, "/reply"),
    "after a state": (Boundary.PUBLISHED, "/state"),
    "after an acknowledgement": (Boundary.ACKNOWLEDGED, ""),
}
TRAP_WEIGHTS = (4, 4, 4, 1, 1, 1, 1)
TROUBLES = {
    **dict.fromkeys((*Mishaps.KINDS, "reboots", "restores"), 0.33),
    "daily_budget": 0.1,
    "rival": 0.02,
}
HABITS = {
    "start_a_flow": 3,
    "answer_approvals": 4,
    "answer_holds": 3,
    "answer_again": 1,
    "start_it_again": 1,
    "knock": 2,
    "interfere": 1,
    "send_nonsense": 0.3,
    "retain_a_command": 0.15,
}


class _Errors(logging.Handler):
    def __init__(self, found):
        super().__init__(logging.ERROR)
        self._found = found

    def emit(self, record):
        if record.exc_info:
            self._found.append(self.format(record))


def play(seed, flows=None, troubles=None):
    """Returns the record, and a count of what happened. The seed chooses what is not given."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=IN_MEMORY)))
        history = History(folder, seed, flows, troubles)
        stack.callback(history.home.close)
        logger, errors = logging.getLogger("ripresa"), _Errors(history.events.internal_errors)
        logger.addHandler(errors)
        stack.callback(logger.removeHandler, errors)
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        history.suffer()
        history.recover()
        return history.record(), history.tally


class History:
    def __init__(self, folder, seed, flows, troubles):
        self.random = random = Random(seed)
        self.home = home = Simulation(folder, seed=seed)
        self.house, self.events, self.tally = House(), Events(), Counter()
        self._folder = folder
        # Each history has only some of the flows and troubles, so that those few meet often.
        flows = flows or random.sample(sorted(definitions()), random.randint(1, 4))
        if troubles is None:
            troubles = [name for name, chance in TROUBLES.items() if random.random() < chance]
        self._has = troubles
        kinds = [kind for kind in Mishaps.KINDS if kind in troubles]
        if "dose" in flows:
            kinds.append("edit_a_flow")
        if "daily_budget" in troubles:
            self.events.daily_cost_units = random.randint(2, 12)
            home.policy = Policy(daily_cost_units=self.events.daily_cost_units)
        needed = {*flows, *(("treat", "pellets") if "family" in flows else ())}
        files = {name: definitions()[name] for name in sorted(needed)}
        home.library = lambda: LoadedFlows(files)
        home.on_error = lambda error: self.events.internal_errors.append(
            "".join(traceback.format_exception(error))
        )
        home.disk.keeps_connection = True
        home.plugs.append(lambda runtime, _: runtime.on_notice.append(self._ring_phone))
        for device in self.house.devices:
            home.add(device)
        self.resident = Resident(
            random, flows, self._publish, lambda t: home.network.retained.get(t)
        )
        self.resident.tokens = self.events.tokens
        self.mishaps = Mishaps(home, self.house, files, self.events, random)
        if "spoil_the_radio" in kinds:
            self.mishaps.spoil_the_radio()
        self._acts = [getattr(self.resident, name) for name in HABITS]
        self._acts += [getattr(self.mishaps, kind) for kind in kinds]
        self._weights = [*HABITS.values(), *[1] * len(kinds)]
        self._epoch = 0
        self._backup = None
        self._clock_lag_s = 0

    def _publish(self, topic, payload, retain):
        self.home.network.publish(topic, payload, qos=1, retain=retain)

    def _ring_phone(self, notice):
        if notice.question and notice.question.approvers:
            self.events.tokens[notice.question.id] = notice.question.token

    def _launch(self, **boot):
        self._epoch += 1
        self.home.launch(**boot)

    def _do(self, act):
        self.home.loop.call_soon(act)
        self.home.wait(0.01)

    # The bad times

    def suffer(self):
        home = self.home
        self._launch()
        home.wait()
        home.network.save()
        for _ in range(2):
            home.loop.call_soon(self.resident.start_a_flow)
        while len(self.events.deaths) < CRASHES:
            self._live()
            self._come_back()
        if "rival" in self._has:
            self._start_a_rival()

    def _live(self):
        """Until the engine dies: at the trap if it gets there, else wherever it happens to be."""
        home, random = self.home, self.random
        [where] = random.choices(list(TRAPS), TRAP_WEIGHTS)
        (boundary, part), left = TRAPS[where], random.choice([1, 1, 1, 2, 2, 3, 5])

        def trap(passed, topic):
            nonlocal left
            if passed is boundary and part in topic:
                left -= 1
                if not left:
                    home.crash()

        home.on_boundary = trap
        # With nothing to do, it dies early in its recovery.
        acts = random.choices(self._acts, self._weights, k=random.choice([0, 0, 0, 1, 1, 2, 4]))
        if not acts:
            home.wait_for_crash(random.choice([0.0005, 0.0015, 0.0025]))
        for act in acts:
            self.tally[act.__name__] += 1
            home.loop.call_later(random.choice([0, 0.0015, 0.06]), act)
            home.wait_for_crash(random.choice([0.002, 0.1, 0.1, 1, 4, 12]))
            if not home.is_running:
                break
        if home.is_running:
            where = "at a random time" if acts else "early in its recovery"
        self.tally[f"crash {where}"] += 1
        self._kill()

    def _kill(self):
        self.home.on_boundary = lambda *_: None
        self.home.kill()
        self.events.deaths[self._epoch] = self.home.loop.time()

    def _come_back(self):
        home, random = self.home, self.random
        outage_s = random.choices([0.2, 1, 3, 8, 45, 100, 700], [30, 30, 10, 8, 3, 2, 0.5])[0]
        rebooted = "reboots" in self._has and random.random() < 0.15
        if "restores" in self._has and random.random() < 0.1:
            self._back_up_or_restore()
        if rebooted:
            self.tally["power cuts"] += 1
            home.cut_power()
        if random.random() < 0.02:
            home.disk.close()
        if random.random() < 0.15:
            home.loop.call_soon(random.choices(self._acts, self._weights)[0])
        home.wait(outage_s)
        if rebooted:
            self._lose_the_time(outage_s)
        self._launch(rebooted=rebooted)

    def _back_up_or_restore(self):
        now = self.home.loop.time()
        if self._backup is None:
            self._backup = (now, self.home.back_up())
            return
        (made_at, restore), self._backup = self._backup, None
        self.tally["restores"] += 1
        restore()
        self.events.forgotten.append((made_at, now))

    def _lose_the_time(self, outage_s):
        """With no clock chip, the machine wakes at about the time at which it went down."""
        home = self.home
        lag_s = outage_s + self.random.choice([0, 30, 900])
        home.clock_error_s -= lag_s
        self._clock_lag_s += lag_s
        home.clock_is_synchronised = False
        home.loop.call_later(self.random.choice([0.1, 5, 20, 200]), self._synchronise)

    def _synchronise(self):
        self.home.clock_error_s += self._clock_lag_s
        self._clock_lag_s = 0
        self.home.clock_is_synchronised = True

    def _start_a_rival(self):
        """A second engine asks for the real lease, and would start if it got it."""
        self.tally["rivals"] += 1
        home = self.home

        async def rival():
            lease = await Lease.acquire(self._folder / "data")
            home.network.publish("ripresa/status", b"online", by_engine=self._epoch + 1)
            lease.release()

        owner = home.run(Lease.acquire(self._folder / "data"))
        waiting = home.loop.create_task(rival())
        home.wait(1)
        self._kill()
        owner.release()
        home.run(asyncio.wait([waiting]))
        self._launch()

    # The good times

    def recover(self):
        home, resident = self.home, self.resident
        self._do(self.mishaps.heal)
        self._synchronise()
        home.wait(SILENCE_S)
        self.events.left_running = self.house.left_running()
        for _ in range(60):
            run_ids = self._unfinished()
            if not run_ids:
                break
            for run_id in run_ids:
                resident.send("resume", run_id=run_id)
            # A crash can swallow a notification. Anna then answers the reminder, or in the panel.
            for hold in home.runtime.journal.pending("hold"):
                self.events.tokens[hold.id] = hold.token
            resident.answer_approvals()
            resident.answer_holds()
            home.wait(30)

    def _unfinished(self):
        # The broker goes on showing the runs that a restore forgot.
        return list(filter(self.home.state, unfinished(self.home.network.retained)))

    def record(self):
        log = self.home.network.log
        record, seen = Record(log, self.house, self.events), len(log)
        for run_id in record.first_seen:
            self.resident.send("status", run_id=run_id)
        self.home.wait()
        record.read(log[seen:])
        self.tally.update(
            crashes=len(self.events.deaths), runs=len(record.final), writes=len(record.writes)
        )
        self.tally.update(f"question: {about}" for _, _, about in record.questions.values())
        return record
