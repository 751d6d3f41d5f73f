"""Commands wait for us in the broker, and come again until they are acknowledged."""

import pytest

from rig.waiting import eventually
from ripresa.runtime.intake import MAX_BACKLOG


def payloads(messages):
    return [message.payload for message in messages]


@pytest.mark.parametrize("qos", [1, 2])
async def test_unacknowledged_command_comes_again_after_a_restart(broker, connect, qos):
    first = await connect(broker.url)
    phone = broker.client()
    phone.publish("ripresa/cmd/approve", "stored", qos=qos)
    phone.publish("ripresa/cmd/approve", "cut off", qos=qos)
    await eventually(lambda: len(first.commands) == 2)
    first.commands[0].acknowledge()
    await first.close()

    second = await connect(broker.url)

    assert payloads(second.commands) == [b"cut off"]
    assert second.commands[0].packet_id == first.commands[1].packet_id


async def test_command_sent_while_we_are_away_is_backlog_and_the_next_is_live(broker, connect):
    await (await connect(broker.url)).close()
    phone = broker.client()
    phone.publish("ripresa/cmd/approve", "while away")

    connection = await connect(broker.url)
    phone.publish("ripresa/cmd/approve", "live")

    await eventually(lambda: len(connection.commands) == 2)
    assert [(m.payload, m.backlog) for m in connection.commands] == [
        (b"while away", True),
        (b"live", False),
    ]


async def test_a_flood_reaches_us_so_that_it_can_be_refused(broker, connect):
    phone, connection = broker.client(), await connect(broker.url)
    for _ in range(MAX_BACKLOG + 1):
        phone.publish("ripresa/cmd/dispatch", "flood", wait=False)

    await eventually(lambda: len(connection.commands) > MAX_BACKLOG)


async def test_backlog_ends_although_a_full_queue_dropped_the_marker(
    make_broker, connect, monkeypatch
):
    monkeypatch.setattr("ripresa.connections.mqtt_link.RECEIVE_MAXIMUM", 1024)
    broker = make_broker(settings=["max_queued_messages 5"])
    phone = broker.client("ripresa/marker")
    first = await connect(broker.url)
    for _ in range(1100):
        phone.publish("ripresa/cmd/signal", "flood", wait=False)
    await eventually(lambda: len(first.commands) >= 1024)
    await first.close()

    connection = await connect(broker.url)
    await phone.expect("ripresa/marker")

    def a_command_is_live():
        phone.publish("ripresa/cmd/status", "anyone there?")
        for command in connection.commands:
            command.acknowledge()
        return not connection.commands[-1].backlog

    await eventually(a_command_is_live)
    assert connection.commands[0].backlog


async def test_hundreds_of_commands_arrive_before_the_first_is_acknowledged(broker, connect):
    connection = await connect(broker.url)
    sender = broker.client()
    for number in range(500):
        sender.publish("ripresa/cmd/dispatch", number, wait=False)

    await eventually(lambda: len(connection.commands) == 500)
    assert payloads(connection.commands) == [b"%d" % number for number in range(500)]


async def test_acknowledgement_for_a_lost_connection_goes_nowhere(broker, proxy, connect):
    connection = await connect(proxy.url)
    broker.client().publish("ripresa/cmd/dispatch", "feed")
    await eventually(lambda: connection.commands)
    proxy.cut()
    await connection.reconnected()
    proxy.sent.clear()

    old, redelivered = connection.commands
    puback = b"\x40\x02" + old.packet_id.to_bytes(2)
    old.acknowledge()
    await connection.catch_up()
    assert puback not in proxy.sent

    redelivered.acknowledge()
    redelivered.acknowledge()
    await connection.catch_up()
    assert proxy.sent.count(puback) == 1


async def test_retained_command_is_marked_even_when_it_arrives_live(broker, connect):
    connection = await connect(broker.url)
    broker.client().publish("ripresa/cmd/dispatch", "open the garage", retain=True)

    await eventually(lambda: connection.commands)
    assert connection.commands[0].retained


async def test_subscriptions_left_by_an_earlier_process_are_harmless(broker, proxy, connect):
    first = await connect(broker.url)
    first.record("old/commands/#", durable=True)
    first.record("ripresa/#", durable=True)
    first.record("home/chatty")
    await first.catch_up()
    await first.close()
    sender = broker.client()
    for _ in range(1100):
        sender.publish("old/commands/x", "unread", wait=False)
    sender.publish("ripresa/cmd/dispatch", "feed")

    second = await connect(proxy.url)
    await eventually(lambda: second.commands)
    sender.publish("home/chatty", "21.5")
    await second.catch_up()

    assert payloads(second.commands) == [b"feed"]
    await eventually(lambda: any(p[0] == 0xA2 and b"home/chatty" in p for p in proxy.sent))


async def test_status_is_offline_after_a_lost_connection_and_after_a_clean_stop(
    broker, proxy, connect
):
    dashboard = broker.client("ripresa/status")
    connection = await connect(proxy.url)
    proxy.cut()
    assert (await dashboard.expect("ripresa/status")).text == "offline"
    await connection.reconnected()
    connection.publish("ripresa/status", b"online", retain=True)

    await connection.close()

    last = broker.client("ripresa/status").wait_for("ripresa/status")
    assert (last.text, last.retained) == ("offline", True)


async def test_guest_leaves_no_status_and_no_session(broker, connect):
    dashboard = broker.client("ripresa/status", "ripresa/marker")
    await (await connect(broker.url, client_id=None)).close()
    dashboard.publish("ripresa/cmd/dispatch", "feed")

    guest = await connect(broker.url, client_id=None)

    dashboard.catch_up()
    assert (dashboard.messages, guest.commands) == ([], [])
