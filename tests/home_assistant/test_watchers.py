"""Triggers against a real Core. A restart of ours is a new watch that gets the journaled memo."""

import asyncio
import json
import uuid
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from rig.waiting import eventually
from ripresa.connections.home_assistant import ask, connection
from ripresa.runtime.home_watchers.watchers import watch_condition, watch_trigger
from ripresa.runtime.surroundings import Job

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]


class Watching:
    def __init__(self, home, spec, *, wait=False, variables=None, watch=watch_trigger):
        self.fired, self.failures, self.memo, self.writes = [], [], None, 0
        self.spec = spec
        self._start = lambda: watch(
            home,
            Job(spec, variables or {}, self.memo, self._fire, self._remember, self._fail, since),
        )
        since = home.mirror.clock() if wait else None
        self.start()

    def start(self):
        self.stop = self._start()

    def _fire(self, data, memo):
        self.fired.append(json.loads(json.dumps(data)))
        self.memo = json.loads(json.dumps(memo))

    def _remember(self, memo):
        self.memo = json.loads(json.dumps(memo))
        self.writes += 1

    def _fail(self, message):
        self.failures.append(message)

    @property
    def holds(self):
        return (self.memo or {}).get("holds")

    async def next(self):
        await eventually(lambda: self.fired, f"the trigger {self.spec}")
        return self.fired.pop(0)


@pytest.fixture
async def watch(home):
    watchings = []

    async def watch(spec, *, attach=True, **options):
        watchings.append(Watching(home, spec, **options))
        if attach:
            await quiet(home)
        return watchings[-1]

    yield watch
    for watching in watchings:
        watching.stop()


async def quiet(home):
    """Everything that Core has sent so far is handled, and so is what that asked of Core."""
    for _ in range(4):
        await home.remote.render_template("{{ 1 }}", {})


@pytest.fixture
def sensor(house):
    entity_id = f"sensor.s{uuid.uuid4().hex}"

    def report(state, **attributes):
        house.set_state(entity_id, state, **attributes)

    report.id = entity_id
    report("0")
    return report


STORY = [
    ("5", {}),
    ("5", {"mode": "eco"}),
    ("25", {"mode": "eco"}),
    ("30", {"mode": "boost", "level": 3}),
    ("unavailable", {}),
    ("25", {"level": 9}),
    ("broken", {"level": 1}),
    ("26", {}),
    ("0", {"mode": "eco", "level": 8}),
    ("25", {}),
]
TRIGGERS = [
    {"trigger": "state"},
    {"trigger": "state", "to": None},
    {"trigger": "state", "to": "25"},
    {"trigger": "state", "from": ["0", "5"]},
    {"trigger": "state", "from": "5", "to": "25"},
    {"trigger": "state", "not_from": ["unavailable"], "not_to": ["unavailable", "broken"]},
    {"trigger": "state", "to": "*"},
    {"trigger": "state", "attribute": "mode"},
    {"trigger": "state", "attribute": "level", "to": [3, 9]},
    {"trigger": "numeric_state", "above": 20},
    {"trigger": "numeric_state", "above": "4", "below": 26},
    {"trigger": "numeric_state", "below": "input_number.level"},
    {"trigger": "numeric_state", "attribute": "level", "above": 5},
    {"trigger": "numeric_state", "value_template": "{{ state.state | int(0) * 2 }}", "above": 51},
    {"trigger": "template", "value_template": "{{ states(watched) | int(0) > 20 }}"},
]


async def test_our_triggers_fire_just_when_cores_own_do(house, home, watch, sensor):
    house.call("input_number.set_value", "input_number.level", value=10)
    variables, pairs = {"watched": sensor.id}, []
    for trigger in TRIGGERS:
        spec = trigger if trigger["trigger"] == "template" else trigger | {"entity_id": sensor.id}
        theirs = house.admin.subscribe("subscribe_trigger", trigger=spec, variables=variables)
        pairs.append((spec, await watch(spec, variables=variables), theirs))

    for state, attributes in STORY:
        sensor(state, **attributes)
        await quiet(home)
    house.admin.command("get_config")

    def gist(data):
        states = {
            key: (data[key]["state"], data[key]["context"]) for key in ("from_state", "to_state")
        }
        return {key: data[key] for key in data.keys() - {"id", "idx", "alias"}} | states

    for spec, ours, theirs in pairs:
        assert theirs, spec
        assert [gist(data) for data in ours.fired] == [
            gist(event["variables"]["trigger"]) for event in theirs
        ], spec
        assert ours.writes == 0


async def test_a_trigger_that_core_refuses_says_why(watch):
    for spec, reason in [
        ({"trigger": "state", "entity_id": "light.hall", "too": "on"}, "too"),
        ({"trigger": "numeric_state", "entity_id": "sensor.power"}, "below"),
        ({"trigger": "state", "entity_id": "light.hall", "for": "a while"}, "not a duration"),
        ({"trigger": "no_such_trigger"}, "no_such_trigger"),
        ({"trigger": "state", "entity_id": "0" * 32}, "registry ID"),
        ({"trigger": "template", "value_template": "{{ 1 | no_such_filter }}"}, "no_such_filter"),
    ]:
        watching = await watch(spec)
        [failure] = await eventually(lambda w=watching: w.failures, f"the refusal of {spec}")
        assert reason in failure


async def test_a_hold_is_broken_by_a_change_and_fires_after_an_unbroken_one(home, watch, sensor):
    period = "{{ trigger.to_state.attributes.seconds }}"
    door = await watch({"trigger": "state", "entity_id": sensor.id, "to": "open", "for": period})
    sensor("open", seconds=600)
    await eventually(lambda: door.holds, "the hold")
    sensor("shut")
    await eventually(lambda: not door.holds, "the hold to break")
    sensor("open", seconds=0.05)

    data = await door.next()

    assert (data["for"], data["from_state"]["state"]) == (0.05, "shut")
    assert not door.holds


async def test_a_hold_starts_anew_if_the_door_was_shut_while_we_were_down(home, watch, sensor):
    door = await watch({"trigger": "state", "entity_id": sensor.id, "to": "open", "for": 600})
    sensor("open")
    first = (await eventually(lambda: door.holds, "the hold"))[sensor.id]["until"]
    door.stop()
    sensor("shut")
    sensor("open")
    await quiet(home)

    door.start()

    await eventually(lambda: door.holds[sensor.id]["until"] > first, "the new hold")


async def test_a_chatty_sensor_costs_a_wait_no_writes(home, watch, sensor):
    washer = await watch(
        {"trigger": "numeric_state", "entity_id": sensor.id, "above": 500}, wait=True
    )
    for watts in range(1, 20):
        sensor(str(watts))
    await quiet(home)
    assert (washer.writes, washer.fired) == (1, [])


@pytest.mark.parametrize(
    "trigger",
    [
        {"trigger": "state", "from": "0", "to": "9"},
        {"trigger": "numeric_state", "above": 5},
        {"trigger": "template", "value_template": "{{ states(watched) == '9' }}"},
    ],
    ids=lambda trigger: trigger["trigger"],
)
async def test_a_wait_notices_a_change_while_we_were_down_and_a_flow_does_not(
    home, watch, sensor, trigger
):
    spec = trigger if trigger["trigger"] == "template" else trigger | {"entity_id": sensor.id}
    wait, flow = [
        await watch(spec, wait=is_wait, variables={"watched": sensor.id})
        for is_wait in (True, False)
    ]
    wait.stop()
    flow.stop()
    sensor("9")
    await quiet(home)

    flow.start()
    wait.start()

    assert (await wait.next())["platform"] == trigger["trigger"]
    await quiet(home)
    assert flow.fired == []


async def test_a_wait_notices_a_device_that_answered_before_it_could_subscribe(watch, sensor):
    spec = {"trigger": "state", "entity_id": sensor.id, "to": "done"}
    wait = await watch(spec, wait=True, attach=False)
    sensor("done")
    assert (await wait.next())["to_state"]["state"] == "done"
    assert (await watch(spec, wait=True)).fired == []


async def test_conditions_are_watched(home, watch, sensor):
    waits = [
        await watch(spec, wait=True, variables={"goal": 7}, watch=watch_condition)
        for spec in (
            f"{{{{ states('{sensor.id}') | int == goal }}}}",
            [{"condition": "numeric_state", "entity_id": sensor.id, "above": 6}, "{{ goal > 1 }}"],
        )
    ]
    sensor("not a number")
    await quiet(home)
    assert [wait.fired + wait.failures for wait in waits] == [[], []]
    sensor("7")
    for wait in waits:
        await wait.next()


async def test_an_event_is_relayed(home, watch):
    spec = {"trigger": "event", "event_type": "bell", "event_data": {"door": "{{ door }}"}}
    bell = await watch(spec, variables={"door": "front"})
    for door in ("back", "front"):
        fire = {"type": "fire_event", "event_type": "bell", "event_data": {"door": door}}
        await ask(home.mirror.home, fire)
    assert (await bell.next())["event"]["data"] == {"door": "front"}


async def test_a_time_that_passed_while_we_were_down_fires_once_if_recent(
    house, home, watch, clock
):
    soon = datetime.now(home.context().zone) + timedelta(minutes=5)
    at = {"trigger": "time", "at": soon.strftime("%H:%M:%S")}
    sunset = {"trigger": "sun", "event": "sunset", "offset": "-00:00:01"}
    recent, stale, wait, dusk = (
        await watch(at),
        await watch(at),
        await watch(at, wait=True),
        await watch(sunset, wait=True),
    )
    for watching in (recent, stale, wait, dusk):
        watching.stop()

    clock.ahead_s = 6 * 60
    for _ in range(2):
        recent.start()
        await quiet(home)
        recent.stop()
    clock.ahead_s = 24 * 3600 + 3 * 3600
    for watching in (stale, wait, dusk):
        watching.start()
    await quiet(home)

    assert [data["now"] for data in recent.fired] == [soon.replace(microsecond=0).isoformat()]
    assert (len(stale.fired), len(wait.fired), len(dusk.fired)) == (0, 1, 1)


async def test_a_time_fires_once_though_cores_clock_is_ahead_of_ours(home, watch, clock):
    clock.ahead_s = -30
    home.mirror.home.boot = replace(home.mirror.home.boot, ahead_s=30)
    soon = datetime.now(home.context().zone) + timedelta(seconds=4)
    watching = await watch({"trigger": "time", "at": soon.strftime("%H:%M:%S")})
    await watching.next()

    watching.stop()
    watching.start()
    await quiet(home)

    assert watching.fired == []


async def test_what_a_restart_of_core_does_and_does_not_trigger(
    house, home, watch, clock, make_device
):
    door = make_device("binary_sensor", device_class="door")
    window, feeder, lamp = map(make_device, ("binary_sensor", "binary_sensor", "switch"))
    entry = door.registry_entry
    device = {"domain": "binary_sensor", "device_id": entry["device_id"], "entity_id": entry["id"]}
    is_open = f"{{{{ is_state('{door.entity_id}', 'on') }}}}"
    lamp_on = {"trigger": "switch.turned_on", "target": {"entity_id": lamp.entity_id}}
    holds = [
        await watch(spec)
        for spec in (
            {"trigger": "state", "entity_id": door.entity_id, "to": "on", "for": 1800},
            {"trigger": "device", "type": "opened", "for": {"minutes": 30}, **device},
            {"trigger": "template", "value_template": is_open, "for": "00:30:00"},
            lamp_on | {"options": {"for": {"minutes": 30}}},
        )
    ]
    on_window = {"trigger": "state", "entity_id": window.entity_id}
    broken_hold = await watch(on_window | {"to": "on", "for": 1800})
    for switched in (door, window, feeder, lamp):
        switched.report("ON")
    await eventually(lambda: all(hold.holds for hold in [*holds, broken_hold]), "the holds")
    not_fed = f"{{{{ not is_state('{feeder.entity_id}', 'on') }}}}"
    silent = [
        await watch({"trigger": "state", "entity_id": feeder.entity_id}),
        await watch({"trigger": "state", "entity_id": feeder.entity_id, "to": "on"}, wait=True),
        await watch({"trigger": "template", "value_template": not_fed}),
        await watch(not_fed, wait=True, watch=watch_condition),
        broken_hold,
    ]
    shut = await watch(on_window | {"to": "off"}, wait=True)
    start = await watch({"trigger": "homeassistant", "event": "start"})
    start.stop()
    start.start()
    await quiet(home)
    assert start.fired == []

    house.stop()
    await eventually(lambda: not home.mirror.home.connected, "the loss to show")
    window.report("OFF")
    # This one comes back only after Core says that it is running.
    feeder.go_offline()
    clock.ahead_s = 1800
    for hold in holds[:2]:
        hold.stop()
        hold.start()
    house.start(wait=False)
    await connection(home.mirror.home)
    reading = asyncio.create_task(home.remote.render_template(not_fed, {}))

    for hold in holds:
        assert (await hold.next())["for"] == 1800
    assert (await shut.next())["from_state"]["state"] == "on"
    assert (await start.next())["event"] == "start"
    feeder.come_online()
    assert await reading is False
    await quiet(home)
    assert [watching.fired for watching in [*silent, *holds, start]] == [[]] * 10
    feeder.report("OFF")
    assert (await silent[0].next())["to_state"]["state"] == "off"
