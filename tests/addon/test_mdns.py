"""Real zeroconf on both sides, in a network namespace with nothing but loopback."""

import asyncio
import contextlib
import socket

import pytest
from wyoming.asr import Transcript
from wyoming.event import async_read_event, async_write_event
from wyoming.info import AsrProgram, Attribution, Info
from zeroconf import ServiceInfo
from zeroconf.asyncio import AsyncServiceBrowser, AsyncZeroconf

from rig.engine import Engine
from rig.home_assistant_network import Network
from rig.mosquitto import Mosquitto
from rig.waiting import eventually
from ripresa.connections import mdns
from ripresa.connections.discovered_speech import DiscoveredSpeech
from ripresa.connections.locate import (
    NotFound,
    locate_broker,
    serve_mdns,
    suggest_home_assistant,
)
from ripresa.settings import Settings

pytestmark = pytest.mark.full


@pytest.fixture
def network():
    with contextlib.closing(Network()) as network, network.inside():
        yield


@pytest.fixture
async def neighbour(network):
    async with AsyncZeroconf() as zeroconf:
        yield zeroconf


@pytest.fixture
def settings(data):
    return Settings(data=data, mdns=True)


async def announce(neighbour, kind, port, host="127.0.0.2", **properties):
    info = ServiceInfo(
        kind,
        f"at-{port}.{kind}",
        port=port,
        parsed_addresses=[host],
        server=f"at-{port}.local.",
        properties=properties,
    )
    await (await neighbour.async_register_service(info, cooperating_responders=True))
    return info


async def test_a_discovered_broker_is_remembered_and_not_replaced(neighbour, settings):
    first = await announce(neighbour, mdns.BROKER, 1001)
    assert await locate_broker(settings) == "mqtt://127.0.0.2:1001"

    await neighbour.async_unregister_service(first)
    await announce(neighbour, mdns.BROKER, 1002)
    assert await locate_broker(settings) == "mqtt://127.0.0.2:1001"


async def test_two_brokers_are_not_guessed_between(neighbour, settings):
    await announce(neighbour, mdns.BROKER, 1001)
    await announce(neighbour, mdns.BROKER, 1002)
    with pytest.raises(NotFound, match=r"several .*:1001, .*:1002.* Set RIPRESA_BROKER"):
        await locate_broker(settings)


async def test_the_machines_own_broker_beats_an_announced_one(neighbour, settings):
    await announce(neighbour, mdns.BROKER, 1001)
    with socket.create_server(("127.0.0.1", 1883)):
        assert await locate_broker(settings) == "mqtt://localhost:1883"
    assert await locate_broker(settings) == "mqtt://localhost:1883"


async def test_a_discovered_home_assistant_is_only_suggested(neighbour):
    with socket.create_server(("127.0.0.2", 8123)) as impostor:
        await announce(neighbour, mdns.HOME_ASSISTANT, 8123, base_url="http://elsewhere.test")
        advice = await suggest_home_assistant()
        impostor.setblocking(False)
        with pytest.raises(BlockingIOError):
            impostor.accept()
    assert advice.startswith("Found Home Assistant at http://127.0.0.2:8123. If it is yours, set")


async def test_of_the_wyoming_servers_the_one_that_transcribes_is_taken(neighbour, settings):
    whisper = AsrProgram("whisper", Attribution("", ""), True, None, None, models=[])

    async def answer(reader, writer):
        port = writer.get_extra_info("sockname")[1]
        answers = {
            "describe": Info(asr=[whisper] if port == 10300 else []),
            "audio-stop": Transcript(f"heard on {port}"),
        }
        while event := await async_read_event(reader):
            if event.type in answers:
                await async_write_event(answers[event.type].event(), writer)
        writer.close()

    async with contextlib.AsyncExitStack() as stack:
        for port in (10200, 10300):
            await stack.enter_async_context(await asyncio.start_server(answer, "127.0.0.2", port))
            await announce(neighbour, mdns.WYOMING, port)
        assert await DiscoveredSpeech(settings).transcribe(bytes(320), None) == "heard on 10300"


async def test_devices_learn_the_prefix_and_the_broker_but_not_its_login(neighbour, data):
    settings = Settings(data=data, mdns=True, prefix="casa", broker="me:hunter2@nas.test:1884")
    names = []
    serving = asyncio.create_task(serve_mdns(settings))
    async with AsyncServiceBrowser(
        neighbour.zeroconf, mdns.RIPRESA, handlers=[lambda name, **_: names.append(name)]
    ):
        await eventually(lambda: names, "the announcement")
    info = await neighbour.async_get_service_info(mdns.RIPRESA, names[0], 30_000)
    serving.cancel()
    await asyncio.wait([serving])
    assert info.decoded_properties["prefix"] == "casa"
    assert info.decoded_properties["broker"] == "mqtt://nas.test:1884"
    assert b"hunter2" not in info.text


async def test_the_engine_finds_its_broker_announces_itself_and_stops_cleanly(neighbour, tmp_path):
    with Mosquitto(tmp_path / "mosquitto") as broker:
        await announce(neighbour, mdns.BROKER, broker.port, host=broker.host)
        engine = Engine(tmp_path, broker)
        engine.broker_url = ""
        try:
            engine.launch("--mdns")
            await engine.client.expect("ripresa/status", lambda message: message.text == "online")
            await eventually(lambda: "Announced by mDNS" in engine.log, "the announcement")
            assert engine.stop() == 0
        finally:
            engine.kill()
    assert engine.log.count(f"Using {broker.url} as broker") == 1
    assert "WARNING" not in engine.log
