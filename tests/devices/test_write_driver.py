"""What the driver puts on the wire and makes of what comes back, on a real Mosquitto."""

import asyncio
import time
from dataclasses import replace

import pytest
from paho.mqtt import client as paho

from rig.waiting import eventually
from rig.writes import order
from ripresa.connections.mqtt import MqttBroker
from ripresa.effects.mqtt_reports import NULL_WITNESS
from ripresa.effects.mqtt_write import MqttWriteDriver
from ripresa.engine.effect import Effect, Outcome
from ripresa.language.values import Context

LAMP = """topic: lamp/set, payload: ON, effect: set,
      confirm: {topic: lamp/state, availability: lamp/status,
                until: "{{ value_json.state == 'ON' }}"}"""
COUNTER = """topic: feeder/set, payload: feed,
      confirm: {topic: feeder/state, witness: "{{ value_json.count }}",
                until: "{{ witness != witness_before }}"}"""
ASKED_COUNTER = COUNTER.replace("witness:", "query: {topic: feeder/get}, witness:")


class Bench:
    def __init__(self, connection, house):
        self.connection, self.house = connection, house
        self.driver = MqttWriteDriver(connection, lambda: Context(time.time()))
        self.news = []

    def effect(self, write, **fields):
        return Effect(1, "run-0-1", "sequence/0", order(write), 0, **fields)

    async def send(self, write, **fields):
        self.driver.send(self.effect(write, sends=1, **fields), self.news.append)
        await self.catch_up()

    async def read(self, write):
        self.driver.read(self.effect(write), self.news.append)
        await self.catch_up()

    async def say(self, topic, *payloads, retain=False):
        for payload in payloads:
            self.house.publish(topic, payload, retain=retain)
        await self.catch_up()

    async def catch_up(self):
        echoes = []
        stop = self.connection.subscribe("test/echo", echoes.append)
        self.connection.publish("test/echo", b"")
        await eventually(lambda: echoes, "an echo")
        stop()

    def readings(self):
        return [(reading.fresh, reading.landed) for reading in self.news]


@pytest.fixture
async def bench(broker):
    async def url():
        return broker.url

    connection = MqttBroker(url, "ripresa", "ripresa")
    running = asyncio.create_task(connection.run())
    await eventually(lambda: connection.connected, "the connection")
    bench = Bench(connection, broker.client("+/set", "+/get"))
    await bench.catch_up()
    yield bench
    await connection.close()
    await running


@pytest.mark.parametrize(("effect", "qos"), [("once", 0), ("set", 1), ("deduplicated", 1)])
async def test_a_write_expires_carries_its_id_and_is_not_retained(broker, bench, effect, qos):
    await bench.send(f"topic: lamp/set, payload: {{name: Küche}}, effect: {effect}")

    sent = await bench.house.expect("lamp/set")
    assert (sent.text, sent.qos) == ('{"name":"Küche"}', qos)
    assert sent.properties.CorrelationData == b"run-0-1"
    assert 0 < sent.properties.MessageExpiryInterval <= 10
    assert bench.news == [Outcome("accepted")]
    latecomer = broker.client("lamp/set")
    latecomer.catch_up()
    assert latecomer.messages == []


async def test_a_write_that_cannot_leave_says_why(broker, bench):
    huge = bench.effect("topic: lamp/set", sends=1)
    huge.order = replace(huge.order, request=huge.order.request | {"payload": "x" * 3_000_000})
    bench.driver.send(huge, bench.news.append)
    broker.kill()
    await eventually(lambda: not bench.connection.connected, "the loss to show")
    bench.driver.send(bench.effect(LAMP, sends=1), bench.news.append)

    assert [outcome.kind for outcome in bench.news] == ["failed", "not_sent"]


async def test_only_a_live_report_is_fresh_even_if_the_device_retains_it(bench):
    await bench.say("lamp/state", {"state": "ON"}, retain=True)
    await bench.send(LAMP)
    assert bench.readings() == []

    await bench.say("lamp/state", {"state": "ON"}, retain=True)
    assert bench.readings() == [(True, True)]


async def test_the_brokers_echo_of_a_write_is_not_the_devices_report(bench):
    await bench.send("""topic: lamp/set, payload: ON, effect: set,
      confirm: {topic: lamp/+, until: "{{ value == 'ON' }}"}""")
    assert bench.readings() == []

    await bench.say("lamp/state", "ON")
    assert bench.readings() == [(True, True)]


async def test_a_chatty_plug_and_its_garbage_make_one_reading(bench):
    await bench.send(LAMP)
    await bench.say("lamp/state", b"\xff\xfe", "not json", "[" * 5000, "")
    await bench.say("lamp/state", *({"state": "OFF", "watts": watts} for watts in range(100)))
    assert bench.readings() == [(True, False)]


async def test_a_device_is_reported_when_it_goes_and_when_it_is_back(bench):
    await bench.say("lamp/status", "Online", retain=True)
    await bench.send(LAMP)
    assert bench.news == []

    await bench.say("lamp/status", "Offline", {"state": "online"}, retain=True)
    assert [reading.online for reading in bench.news] == [False, True]


async def test_the_witness_of_a_device_that_cannot_be_asked_is_its_last_report(bench):
    await bench.read(COUNTER)
    await eventually(lambda: bench.news, "an unknown witness")
    bench.driver.release(bench.effect(COUNTER))
    await bench.say("feeder/state", {"count": 4})

    await bench.read(COUNTER)
    assert [(news.witness, news.fresh) for news in bench.news] == [(None, False), (4, False)]


@pytest.mark.parametrize(("count", "witness"), [(7, 7), (0, 0), ("", ""), (None, NULL_WITNESS)])
async def test_the_witness_comes_from_the_answer_and_from_nothing_else(bench, count, witness):
    await bench.say("feeder/state", {"count": 3}, retain=True)
    await bench.read(ASKED_COUNTER)
    await bench.house.expect("feeder/get")
    await bench.say("feeder/state", {"battery": 80}, {"count": count})
    assert [(news.witness, news.landed) for news in bench.news] == [(witness, False)]


async def test_a_counter_proves_nothing_if_it_was_unknown_before(bench):
    await bench.send(COUNTER, witness_before=None)
    await bench.say("feeder/state", {"count": 4})
    assert bench.readings() == [(True, False)]


async def test_the_tenth_effect_of_a_run_is_not_taken_for_its_first(bench):
    await bench.send(LAMP)
    await bench.say("lamp/state", {"id": "run-0-10"}, {"id": "run-0-1"})
    assert [reading.names_us for reading in bench.news] == [False, True]


async def test_a_retained_command_that_would_switch_the_lamp_at_boot_is_pointed_out(bench, caplog):
    await bench.say("lamp/set", "ON", retain=True)
    await bench.send("topic: pump/set, payload: OFF")
    await bench.send("topic: lamp/set, payload: OFF")
    await bench.send("topic: lamp/set, payload: OFF")
    [warning] = [record.getMessage() for record in caplog.records if "retained" in record.msg]
    assert "lamp/set" in warning


@pytest.mark.full
async def test_a_robot_with_a_stored_session_never_gets_an_expired_command(broker, bench):
    heard = []
    robot = paho.Client(paho.CallbackAPIVersion.VERSION2, "robot", clean_session=False)
    robot.on_message = lambda _client, _data, message: heard.append(message.payload)
    robot.on_subscribe = lambda *_: robot.disconnect()
    robot.connect(broker.host, broker.port)
    robot.subscribe("robot/set", qos=1)
    robot.loop_forever()

    write = "topic: robot/set, effect: set, payload: %s, confirm: {topic: a, until: true, %s}"
    await bench.send(write % ("STALE", "timeout: 1"))
    # Real time has to pass for the broker, which counts whole seconds.
    await asyncio.sleep(2.5)
    await bench.send(write % ("RECENT", "timeout: 600"))
    robot.reconnect()
    robot.loop_start()
    await eventually(lambda: heard, "the queued command")
    robot.disconnect()
    robot.loop_stop()
    assert heard == [b"RECENT"]
