"""Each handler gets each message once."""

import pytest

from rig.waiting import eventually
from ripresa.connections import mqtt_subscriptions
from ripresa.drill.embedded_broker import EmbeddedBroker

SUBSCRIBE, UNSUBSCRIBE = 0x82, 0xA2


def seen(messages):
    return [(message.payload, message.retained) for message in messages]


@pytest.mark.parametrize("qos", [0, 1])
@pytest.mark.parametrize("version", [5, 4])
async def test_overlapping_filters_deliver_once_each(broker, connect, version, qos):
    async with EmbeddedBroker() as old_broker:
        connection = await connect(broker.url if version == 5 else old_broker.url)
        others = [connection.record(f) for f in ["ripresa/#", "+/cmd/+", "ripresa/cmd/dispatch"]]
        await connection.catch_up()

        connection.publish("ripresa/cmd/dispatch", b"feed", qos=qos)
        connection.publish("ripresa/cmd/dispatch", b"feed", qos=qos)
        connection.publish("ripresa/cmd/dispatch", b"last", qos=qos)
        await eventually(lambda: any(m.payload == b"last" for m in connection.commands))
        await connection.catch_up()

        assert connection.protocol_version == version
        for messages in [connection.commands, *others]:
            assert [message.payload for message in messages] == [b"feed", b"feed", b"last"]
        await connection.close()


@pytest.mark.parametrize("topic_filter", ["home/lamp/state", "home/+/state"])
async def test_only_a_new_handler_gets_the_retained_state(broker, connect, topic_filter):
    broker.client().publish("home/lamp/state", "off", retain=True)
    connection = await connect(broker.url)
    first = connection.record(topic_filter)
    await connection.catch_up()
    broker.client().publish("home/lamp/state", "on", retain=True)
    await connection.catch_up()

    second = connection.record(topic_filter)
    await connection.catch_up()

    assert seen(first) == [(b"off", True), (b"on", False)]
    assert seen(second) == [(b"on", True)]


async def test_ten_writes_share_a_subscription_that_ends_soon_after(proxy, connect, monkeypatch):
    connection = await connect(proxy.url)
    for _ in range(10):
        stop = connection.subscribe("home/lamp/state", print)
        await connection.catch_up()
        stop()
        stop()
    monkeypatch.setattr(mqtt_subscriptions, "LINGER_S", 0)
    connection.subscribe("home/lamp/state", print)()

    def kinds():
        return [packet[0] for packet in proxy.sent if b"home/lamp/state" in packet]

    await eventually(lambda: UNSUBSCRIBE in kinds())
    assert kinds() == [SUBSCRIBE, UNSUBSCRIBE]


async def test_callback_that_raises_harms_nothing_else(broker, proxy, connect, caplog):
    connection = await connect(proxy.url)
    connection.on_link(lambda _: 1 / 0)
    connection.subscribe("home/door", lambda _: 1 / 0)
    door = connection.record("home/door")
    proxy.cut()
    await connection.reconnected()

    connection.publish("home/door", b"open")
    connection.publish("home/door", b"closed")

    await eventually(lambda: len(door) == 2)
    assert "A message on 'home/door' could not be handled" in caplog.text
    assert connection.links == [True, False, True]


async def test_command_with_every_property_arrives_whole(broker, connect):
    connection = await connect(broker.url)

    broker.client().publish(
        "ripresa/cmd/status",
        "x" * 300_000,
        ResponseTopic="ripresa/reply/me",
        CorrelationData=b"\x00\xff",
        ContentType="application/json",
        PayloadFormatIndicator=1,
        MessageExpiryInterval=600,
        # paho's own decoder drops the connection over this mark, at every redelivery.
        UserProperty=[("source", "\ufeffnotepad"), ("room", "hall")],
    )

    (command,) = await eventually(lambda: connection.commands)
    assert command.payload == b"x" * 300_000
    assert (command.response_topic, command.correlation_data) == ("ripresa/reply/me", b"\x00\xff")
    assert connection.links == [True]
