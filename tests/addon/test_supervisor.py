import asyncio
import functools

import pytest

from rig.ports import free_port
from rig.supervisor import Supervisor
from rig.waiting import eventually
from ripresa.connections.locate import locate_broker
from ripresa.connections.mqtt import MqttBroker
from ripresa.connections.supervisor import SupervisorError, clock_is_synchronised
from ripresa.settings import Settings


@pytest.fixture
def supervisor():
    with Supervisor(free_port()) as supervisor:
        yield supervisor


@pytest.fixture
def settings(supervisor, data):
    return Settings(data=data, supervisor_url=supervisor.url, supervisor_token=supervisor.token)


async def test_the_broker_is_waited_for_until_it_registers(supervisor, settings, make_broker):
    mosquitto = make_broker(login=("addons", "p@ss/w#rd%41"))
    broker = MqttBroker(functools.partial(locate_broker, settings), "ripresa", None)
    running = asyncio.create_task(broker.run())
    await eventually(lambda: broker.problem, "the first try")
    assert "Install and start the Mosquitto broker add-on" in broker.problem

    supervisor.register_broker(mosquitto)
    await eventually(lambda: broker.connected, "the connection")
    await broker.close()
    await running


async def test_the_broker_option_wins_over_supervisor(supervisor, settings, broker):
    supervisor.register_broker(broker)
    own = settings.model_copy(update={"broker": "mqtt://nas.test"})
    assert await locate_broker(own) == "mqtt://nas.test"


async def test_a_refused_token_is_named(supervisor, settings):
    supervisor.renew_token()
    with pytest.raises(SupervisorError, match="refuses SUPERVISOR_TOKEN"):
        await locate_broker(settings)


@pytest.mark.parametrize("synchronised", [True, False])
async def test_supervisor_says_whether_the_clock_is_right(supervisor, settings, synchronised):
    supervisor.clock_is_synchronised = synchronised
    assert await clock_is_synchronised(settings) is synchronised


async def test_the_kernel_is_asked_when_supervisor_does_not_answer(settings, data):
    away = settings.model_copy(update={"supervisor_url": f"http://127.0.0.1:{free_port()}"})
    kernels = await clock_is_synchronised(Settings(data=data))
    assert kernels is not None
    assert await clock_is_synchronised(away) is kernels
