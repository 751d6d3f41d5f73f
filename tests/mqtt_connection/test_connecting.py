"""Finding the broker, logging in, and coming back."""

import socket

import pytest

from rig.waiting import eventually
from ripresa.connections.mqtt_address import Address, parse_address


async def test_broker_that_starts_late_and_crashes_is_found_again(broker, connect):
    broker.kill()
    connection = await connect(broker.url, wait=False)
    await eventually(lambda: connection.problem)
    assert "is not running" in connection.problem
    broker.start()
    await eventually(lambda: connection.connected)

    broker.kill()
    broker.start()
    await connection.reconnected()
    broker.client().publish("ripresa/cmd/dispatch", "feed")

    (command,) = await eventually(lambda: connection.commands)
    assert not command.backlog
    assert connection.problem is None


async def test_silent_connection_is_given_up(proxy, connect):
    connection = await connect(proxy.url, keepalive_s=1)
    proxy.stall_at(b"cable pulled")
    connection.publish("home/news", b"cable pulled")

    await eventually(lambda: connection.links[:3] == [True, False, True])
    assert b"\xc0\x00" in proxy.sent, "no ping was sent"


async def test_login_over_tls(make_broker, connect):
    broker = make_broker(login=("casa", "p@ss/wörd#1"), tls=True)
    connection = await connect(broker.url, ca_file=broker.certificate)

    broker.client().publish("ripresa/cmd/dispatch", "x" * 200_000)

    (command,) = await eventually(lambda: connection.commands)
    assert len(command.payload) == 200_000


async def test_unknown_certificate_is_not_trusted(make_broker, connect):
    connection = await connect(make_broker(tls=True).url, wait=False)

    assert "certificate that is not trusted" in await eventually(lambda: connection.problem)
    assert connection.links == []


async def test_wrong_password_is_logged_once_and_never_shown(make_broker, connect, caplog):
    broker = make_broker(login=("casa", "right"))
    await connect(f"mqtt://casa:hunter2@127.0.0.1:{broker.port}", wait=False)

    await eventually(lambda: broker.log.count("not authorised") >= 3)
    assert caplog.messages == [
        f"The MQTT broker at 127.0.0.1:{broker.port} refused the login of 'casa'. "
        "Check the user name and password in the broker setting. Ripresa keeps trying."
    ]


async def test_small_packets_are_not_held_back(broker, connect):
    connection = await connect(broker.url)

    assert connection._link._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("mqtt://broker.local", Address("broker.local", 1883, False, None, None)),
        (" MQTTS://casa@[::1]/\n", Address("::1", 8883, True, "casa", None)),
        ("mqtt://casa:p%40ss@nas:1884", Address("nas", 1884, False, "casa", "p@ss")),
        ("mqtt://casa:a/b#c?d@e:f@nas", Address("nas", 1883, False, "casa", "a/b#c?d@e:f")),
    ],
)
def test_address_is_read_as_people_type_it(url, address):
    assert parse_address(url) == address


@pytest.mark.parametrize("url", ["", "nas", "http://nas", "mqtt://casa:hunter2", "mqtt://a:b@"])
def test_bad_address_says_how_to_write_it(url):
    with pytest.raises(ValueError, match="Write the broker as") as refusal:
        parse_address(url)
    assert "hunter2" not in str(refusal.value)
