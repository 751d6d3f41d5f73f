"""One run of a flow among the stand-ins: undisturbed, or with crashes at given moments."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

from ripresa.drill.boundaries import Boundary
from ripresa.drill.excuses import own_choices, timed_out
from ripresa.drill.loaded_flows import LoadedFlows
from ripresa.drill.scenario import Scenario
from ripresa.drill.simulation import NOON, PREFIX, Simulation
from ripresa.drill.stand_ins.home_assistant import Core, Link
from ripresa.drill.stand_ins.household import Hold, Household
from ripresa.drill.stand_ins.mqtt_devices import MqttDevices
from ripresa.drill.stand_ins.python_actions import PythonActions
from ripresa.drill.stand_ins.stage import Stage
from ripresa.drill.stand_ins.work import Work
from ripresa.effects.driver import Driver, Report
from ripresa.engine import views
from ripresa.engine.cursor import HOME_ASSISTANT
from ripresa.engine.effect import Effect
from ripresa.engine.run import Changes, Run
from ripresa.interfaces.mqtt.attach import MqttInterface
from ripresa.interfaces.mqtt.triggers import attach_triggers
from ripresa.journal.models import Runs
from ripresa.language.definition import Definition
from ripresa.runtime import home_assistant
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.surroundings import Cancel, Job

KEY = "drill"
# A run that shows no sign of life for this long, and has no deadline, waits for ever.
PATIENCE_S = 2 * 3600.0
PATIENCE_WITH_A_TRIGGER_S = 8 * 86400.0
MAX_MOMENTS = 20_000
# Sooner than any stand-in acts.
_UNDER_WAY_S = 0.0005
_QUIET_S = 1.0


class When(StrEnum):
    BEFORE_CALL = "before the call"
    DURING_CALL = "during the call"
    SUCCEEDED = "after success, before recording"
    BEFORE_COMMIT = "before the commit"
    AFTER_COMMIT = "after the commit"
    WAITING = "while waiting"


@dataclass(slots=True)
class Moment:
    """The same seed brings the same moments in the same order, so a number names one."""

    number: int
    when: When
    at: float
    life: int
    # Empty for a commit that is about no run.
    step: str = ""
    # For a wait: how long after the numbered moment.
    after_s: float = 0


@dataclass(frozen=True, slots=True)
class Crash:
    moment: Moment
    outage_s: float
    # The whole machine lost power, and Home Assistant with it.
    is_power_cut: bool = False


@dataclass(frozen=True)
class Setup:
    flow: str
    flows: dict[str, Definition]
    secrets: dict[str, Any]
    scenario: Scenario
    python: PythonActions


@dataclass
class Course:
    """How it went."""

    stage: Stage
    holds: list[Hold]
    moments: list[Moment] = field(default_factory=list)
    crashes: int = 0
    # The replies to the start, which is sent again under the same key after each crash.
    replies: list[dict[str, Any]] = field(default_factory=list)
    state: dict[str, Any] | None = None
    unfinished: list[dict[str, Any]] = field(default_factory=list)
    # The IDs of the approvals that were pending when the engine last came back.
    approvals: list[str] = field(default_factory=list)
    # Where an outage made the run take another way, as its flow says that it should.
    excuses: list[str] = field(default_factory=list)
    epoch: int | None = None
    checkpoint_version: int | None = None


class _Observed:
    """Lets the stand-ins get ready for an effect, and marks the moments around its call."""

    def __init__(
        self,
        driver: Driver,
        expect: Callable[[Effect], None],
        call: Callable[[Effect, Callable[[], None]], None],
    ) -> None:
        self._driver, self._expect, self._call = driver, expect, call

    def send(self, effect: Effect, report: Report) -> None:
        self._expect(effect)
        self._call(effect, partial(self._driver.send, effect, report))

    def read(self, effect: Effect, report: Report) -> None:
        self._expect(effect)
        self._driver.read(effect, report)

    def release(self, effect: Effect) -> None:
        self._driver.release(effect)


class Rehearsal:
    def __init__(self, folder: Path, setup: Setup, crashes: list[Crash], seed: int = 0) -> None:
        day = datetime.fromtimestamp(NOON, UTC).date()
        start_at = datetime.combine(day, setup.scenario.starts_at, UTC).timestamp() + seed
        self._home = home = Simulation(folder, seed=seed, start_at=start_at)
        self._setup, self._crashes = setup, crashes
        self._stage = stage = Stage(home, setup.scenario, self._succeeded)
        self._core = Core(stage, list(setup.flows.values()))
        self._devices, self._work = MqttDevices(stage), Work(stage)
        self._household = Household(stage, self._core, self._name)
        self._course = Course(stage, self._household.holds)
        self._steps: dict[str, str] = {}
        self._states: dict[str, dict[str, Any]] = {}
        self._last_change_at = 0.0
        self._commit_number = 0
        home.library = partial(LoadedFlows, setup.flows, setup.secrets)
        home.plugs.append(self._plug)
        home.on_boundary = self._at_boundary

    def _plug(self, runtime: Runtime, mqtt: MqttInterface) -> None:
        around = runtime.around
        self._link = Link(self._core)
        home_assistant.attach(runtime, self._link)
        attach_triggers(runtime, mqtt)
        around.drivers |= self._work.drivers()
        self._setup.python.plug(self._stage, around)
        expects = {"mqtt": self._devices.expect, HOME_ASSISTANT: self._core.actions.expect}
        for kind, driver in around.drivers.items():
            expect = expects.get(kind, lambda _: None)
            around.drivers[kind] = _Observed(driver, expect, self._call)
        around.watchers["*"] = partial(self._watch, around.watchers["*"])
        runtime.on_commit.append(self._committed)

    def _watch(self, watcher: Callable[[Job], Cancel], job: Job) -> Cancel:
        self._household.prepare(job.spec)
        return watcher(job)

    # Moments

    def _mark(self, when: When, step: str = "") -> bool:
        """True if the engine is to die now."""
        course, home = self._course, self._home
        if not home.is_running:
            return False
        moment = Moment(len(course.moments), when, home.loop.time(), course.crashes, step)
        course.moments.append(moment)
        if course.crashes == len(self._crashes):
            return False
        wanted = self._crashes[course.crashes].moment
        if wanted.number == moment.number and wanted.after_s:
            home.loop.call_later(wanted.after_s, self._kill)
        return wanted.number == moment.number and not wanted.after_s

    def _kill(self) -> None:
        self._link.die()
        self._home.kill()
        # The stand-ins have no tasks, so all of them were the engine's.
        for task in asyncio.all_tasks(self._home.loop):
            task.cancel()
        self._home.loop.stop()

    def _mark_inside(self, when: When, step: str = "") -> None:
        if self._mark(when, step):
            self._kill()
            self._home.crash()

    def _mark_outside(self, when: When, step: str) -> None:
        if self._mark(when, step):
            self._kill()

    def _at_boundary(self, boundary: Boundary, _: str) -> None:
        if boundary is Boundary.COMMITTING:
            self._mark_inside(When.BEFORE_COMMIT)
        elif boundary is Boundary.COMMITTED:
            self._commit_number = len(self._course.moments)
            self._mark_inside(When.AFTER_COMMIT)

    def _call(self, effect: Effect, send: Callable[[], None]) -> None:
        run = self._run_of(effect.correlation_id)
        step = self._steps[effect.correlation_id] = self._name(run, effect.step)
        self._mark_inside(When.BEFORE_CALL, step)
        send()
        if effect.order.kind == "mqtt":
            self._mark_inside(When.DURING_CALL, step)
        else:
            # The other drivers make their call from a task.
            self._home.loop.call_later(_UNDER_WAY_S, self._mark_outside, When.DURING_CALL, step)

    def _succeeded(self) -> None:
        correlation_id = self._stage.landed[-1]
        run = self._run_of(correlation_id) if self._home.is_running else None
        # A write that nothing confirms is recorded before it arrives.
        if run and any(one.correlation_id == correlation_id for one in run.effects.values()):
            self._mark_outside(When.SUCCEEDED, self._steps[correlation_id])

    def _run_of(self, correlation_id: str) -> Run:
        run = self._home.runtime.store.run(correlation_id.partition("-")[0], keep=False)
        assert run
        return run

    def _name(self, run: Run, path: str | None) -> str:
        """By the innermost `id`, and the way on from there."""
        steps = self._home.runtime.store.plan(run.definition).steps
        name = path or ("end" if run.finished else "start")
        for outer, step in steps.items():
            if step.id and path and f"{path}/".startswith(f"{outer}/"):
                name = step.id + path.removeprefix(outer)
        return f"{run.flow}: {name}" if run.parent else name

    def _committed(self, changed: list[tuple[Run, Changes]]) -> None:
        for run, _ in changed:
            self._look_at(run)
        if changed:
            run = changed[-1][0]
            for moment in self._course.moments[self._commit_number - 1 : self._commit_number + 1]:
                moment.step = self._name(run, self._states[run.id]["step"])
            self._home.loop.stop()

    def _look_at(self, run: Run) -> None:
        self._last_change_at = self._home.loop.time()
        self._states[run.id] = self._home.runtime.read(lambda world: views.state(world, run))
        self._household.look_at(run)

    # The course of events

    def play(self) -> Course:
        home, course = self._home, self._course
        try:
            for change in self._setup.scenario.changes:
                home.loop.call_later(change.after.seconds, self._core.entities.apply, change.states)
            self._start()
            while self._goes_on():
                if home.is_running:
                    home.wait_for_crash(max(home.loop.time() - self._last_change_at, _QUIET_S))
                else:
                    self._sit_out(self._crashes[course.crashes])
            self._take_stock()
            return course
        finally:
            home.on_boundary = lambda *_: None
            home.close()

    def _start(self, *, rebooted: bool = False) -> None:
        home, setup = self._home, self._setup
        starting = home.launch(rebooted=rebooted)
        while not starting.done():
            home.wait_for_crash(0)
        if not home.is_running:
            return
        self._last_change_at = home.loop.time()
        self._course.approvals = [one.id for one in home.runtime.journal.pending("approval")]
        for run_id in home.runtime.journal.active():
            if run := home.runtime.store.run(run_id, keep=False):
                self._look_at(run)
        home.loop.call_soon(self._link.connect)
        start = {"flow": setup.flow, "input": setup.scenario.input, "idempotency_key": KEY}
        payload = json.dumps(start | {"request_id": KEY}).encode()
        publish = partial(home.network.publish, f"{PREFIX}/cmd/dispatch", payload, qos=1)
        home.loop.call_later(0.01, publish)
        home.wait_for_crash(0.1)

    def _replies(self) -> list[dict[str, Any]]:
        return [json.loads(reply) for reply in self._home.sent(f"{PREFIX}/reply/{KEY}")]

    def _goes_on(self) -> bool:
        home = self._home
        if not home.is_running:
            return True
        if len(self._course.moments) > MAX_MOMENTS:
            return False
        journal, idle_s = home.runtime.journal, home.loop.time() - self._last_change_at
        active = journal.active()
        if not active and not journal.with_open_effects():
            # What is on its way to a device still arrives.
            return idle_s < (_QUIET_S if self._replies() else PATIENCE_S)
        waits = [
            wait for run_id in active for wait in self._states.get(run_id, {}).get("waits", ())
        ]
        if any(wait["until"] for wait in waits):
            return True
        last_change_s = max((c.after.seconds for c in self._setup.scenario.changes), default=0)
        has_trigger = any(wait["kind"] == "trigger" for wait in waits)
        return idle_s < last_change_s + (PATIENCE_WITH_A_TRIGGER_S if has_trigger else PATIENCE_S)

    def _sit_out(self, crash: Crash) -> None:
        home, course = self._home, self._course
        course.crashes += 1
        if crash.is_power_cut:
            home.cut_power()
        home.wait(crash.outage_s)
        back_at = home.wall() + self._setup.scenario.reaction.seconds
        course.excuses += timed_out(self._states.values(), back_at)
        if crash.is_power_cut:
            self._core.restart()
        self._start(rebooted=crash.is_power_cut)

    def _take_stock(self) -> None:
        home, course = self._home, self._course
        home.on_boundary = lambda *_: None
        journal = home.runtime.journal
        course.replies = self._replies()
        course.unfinished = [home.state(run_id) for run_id in journal.active()]
        if run_id := next((reply["run_id"] for reply in course.replies if reply["ok"]), None):
            course.state = home.state(run_id)
            query = Runs.select(Runs.epoch, Runs.checkpoint_version).where(Runs.id == run_id)
            course.epoch, course.checkpoint_version = journal.row(query) or (None, None)
        course.excuses += own_choices(home.runtime)
