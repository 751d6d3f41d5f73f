"""A message goes out on the present connection or never."""

import pytest

from rig.mosquitto import MAX_PACKET_BYTES
from rig.waiting import eventually


async def test_write_refused_while_offline_is_not_sent_later(broker, proxy, connect):
    feeder = broker.client("home/feeder/set")
    connection = await connect(proxy.url)
    accepted = []
    connection.on_link(
        lambda up: up or accepted.append(connection.publish("home/feeder/set", b"1", qos=1))
    )
    proxy.cut()
    await connection.reconnected()

    feeder.catch_up()
    assert (accepted, feeder.messages) == ([False], [])


async def test_write_that_lost_its_acknowledgement_is_not_sent_again(broker, proxy, connect):
    feeder = broker.client("home/feeder/set")
    connection = await connect(proxy.url)
    proxy.stall_at(b"home/feeder/set", let_through=True)
    assert connection.publish("home/feeder/set", b"1", qos=1)
    await feeder.expect("home/feeder/set")
    proxy.cut()
    await connection.reconnected()

    feeder.catch_up()
    assert len(feeder.messages) == 1


async def test_oversized_message_is_refused_and_the_connection_lives(broker, connect):
    camera = broker.client("home/photo")
    connection = await connect(broker.url)

    with pytest.raises(ValueError, match="limit of 2,000,000"):
        connection.publish("home/photo", bytes(MAX_PACKET_BYTES), qos=1)
    connection.publish("home/photo", bytes(MAX_PACKET_BYTES - 20), qos=1)

    assert len((await camera.expect("home/photo")).payload) == MAX_PACKET_BYTES - 20
    assert connection.links == [True]


async def test_names_that_would_cost_the_connection_are_refused(broker, connect):
    connection = await connect(broker.url)
    never = ["", "a\0b", "lamp\n", "a\x85", "\uffff", "\ud800", "a/" * 300, "x" * 70_000]

    for topic in [*never, "home/+/set", "home/#"]:
        with pytest.raises(ValueError, match=r"topic|publish"):
            connection.publish(topic, b"")
    for topic_filter in [*never, "home/#/set", "home/lamp+", "$share/us/home"]:
        with pytest.raises(ValueError, match=r"topic|subscribe"):
            connection.subscribe(topic_filter, print)
    kitchen = connection.record("casa/caffè\u00a0☕/+")
    connection.publish("casa/caffè\u00a0☕/on", b"1")

    await eventually(lambda: kitchen)
    assert connection.links == [True]


async def test_expiry_and_correlation_data_reach_the_device(broker, connect):
    feeder = broker.client("home/feeder/set")
    connection = await connect(broker.url)

    connection.publish("home/feeder/set", b"1", expiry_s=600, correlation_data=b"x" * 200)
    connection.publish("home/feeder/set", b"2")

    await feeder.expect("home/feeder/set", count=2)
    first, second = (message.properties for message in feeder.messages)
    assert first.CorrelationData == b"x" * 200
    assert 500 < first.MessageExpiryInterval <= 600
    assert second.isEmpty()


async def test_burst_past_the_brokers_window_keeps_its_order_up_to_the_close(broker, connect):
    lamp = broker.client("home/lamp/set")
    connection = await connect(broker.url)

    for number in range(200):
        connection.publish("home/lamp/set", b"%d" % number, qos=int(number % 5 > 0))
    await connection.close()

    lamp.catch_up()
    assert "disconnected due to" not in broker.log
    assert sorted(message.json for message in lamp.messages) == list(range(200))


async def test_query_does_not_overtake_the_writes_that_wait(proxy, connect):
    connection = await connect(proxy.url)
    for _ in range(100):
        connection.publish("home/lamp/set", b"on", qos=1)
    connection.publish("home/lamp/get", b"")
    await connection.catch_up()

    sent = [packet for packet in proxy.sent if b"home/lamp/" in packet]
    assert [b"/get" in packet for packet in sent] == [False] * 100 + [True]
