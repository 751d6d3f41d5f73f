import asyncio
import logging

import pytest

from rig.waiting import eventually
from ripresa.connections.home_assistant import Lost, NotSent, Refused, connection, users
from ripresa.language.values import TemplateError

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]


def call(action, **data):
    domain, service = action.split(".")
    return {"type": "call_service", "domain": domain, "service": service, "service_data": data}


async def test_a_crash_tells_lost_from_not_sent_and_everything_comes_back(house, home):
    socket, links, knocks = home.mirror.home, [], []
    socket.on_link(links.append)
    socket.subscribe({"type": "subscribe_events", "event_type": "knock"}, knocks.append)
    first_life, calls = socket.boot, house.listen("call_service")
    under_way = socket.command(call("rig.slow", seconds=600))
    await eventually(lambda: calls, "the slow call to begin")

    house.kill()
    with pytest.raises(Lost):
        await under_way
    with pytest.raises(NotSent):
        await socket.command(call("rig.record"))
    rendering = asyncio.create_task(home.remote.render_template("{{ n + 1 }}", {"n": 41}))
    house.start(wait=False)

    assert await rendering == 42
    await socket.command({"type": "fire_event", "event_type": "knock"})
    await eventually(lambda: knocks, "the renewed subscription")
    assert links == [False, True]
    assert socket.boot.marks.isdisjoint(first_life.marks)
    assert socket.boot.started_at > first_life.started_at


async def test_a_frozen_core_is_given_up_and_its_call_is_lost(house, connect, monkeypatch):
    monkeypatch.setattr("ripresa.connections.home_assistant_socket.HEARTBEAT_S", 1)
    socket = connect(house.url, house.token)
    await connection(socket)

    with house.frozen(), pytest.raises(Lost):
        await socket.command(call("rig.record"))

    await connection(socket)
    assert "context" in await socket.command(call("rig.record"))


async def test_a_registry_id_follows_a_new_entity_and_its_renaming(house, home, make_device):
    async def entity_of(registry_id):
        # Its answer comes after the registry's events.
        await home.mirror.home.command({"type": "get_config"})
        return await home.catalog.entity_ids([registry_id])

    for device in (make_device("switch") for _ in range(2)):
        registry_id = device.registry_entry["id"]
        assert await entity_of(registry_id) == [device.entity_id]

    renamed = f"{device.entity_id}_renamed"
    house.admin.command(
        "config/entity_registry/update", entity_id=device.entity_id, new_entity_id=renamed
    )
    assert await entity_of(registry_id) == [renamed]


async def test_it_knows_the_home(house, home, connect):
    socket = home.mirror.home
    assert (socket.config["time_zone"], socket.config["language"]) == ("Europe/Rome", "en")
    assert "Owner" in [user["name"] for user in await users(socket)]
    actions = await home.catalog.actions()
    assert (actions["rig.record"], actions["rig.echo"]) == ("none", "only")

    second = connect(f"{house.url}/", f"{house.token}\n")
    await connection(second)
    assert second.boot.marks & socket.boot.marks
    assert second.boot.ahead_s == 0


async def test_a_wrong_token_is_one_clear_line(house, connect, caplog):
    socket = connect(house.url, "not-the-token")
    await eventually(lambda: socket.problem, "the refusal")
    [record] = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert "refused the token" in record.message
    assert "not-the-token" not in record.message


async def test_a_token_without_an_administrators_rights_is_named(house, connect, caplog):
    await connection(connect(house.url, house.add_user("Guest").token))
    assert "not an administrator's" in caplog.text


@pytest.mark.parametrize("value", ["x" * 5_000_000, float("nan"), "\ud800"], ids=range(3))
async def test_a_message_that_would_end_the_connection_is_refused_alone(home, value):
    socket = home.mirror.home
    neighbour = socket.command(call("rig.slow", seconds=0.1))
    with pytest.raises(Refused):
        await socket.command(call("rig.record", value=value))
    assert "context" in await neighbour


async def test_errors_in_templates_and_conditions_are_raised_and_warnings_are_not(home):
    assert await home.remote.render_template("{{ missing }}ok", {}) == "ok"
    with pytest.raises(TemplateError, match="division"):
        await home.remote.render_template("{{ 1 / 0 }}", {})
    with pytest.raises(TemplateError, match="no_such_filter"):
        await home.remote.render_template("{{ 1 | no_such_filter }}", {})
    with pytest.raises(TemplateError, match=r"light\.nowhere"):
        condition = {"condition": "state", "entity_id": "light.nowhere", "state": "on"}
        await home.remote.test_condition(condition, {})


async def test_the_mirror_agrees_with_home_assistant_after_each_change(house, home):
    sightings = []
    house.set_state("sensor.mirrored", "1", unit="W", phase="a")
    home.mirror.follow(["sensor.mirrored", "not an entity"], sightings.append)
    await home.mirror.known(["sensor.mirrored", "not an entity"])

    for state, attributes in [("2", {"unit": "W", "phase": "a"}), ("2", {"unit": "kW"})]:
        count = len(sightings)
        house.set_state("sensor.mirrored", state, **attributes)
        await eventually(lambda count=count: len(sightings) > count, "the change")
        mirrored, real = sightings[-1].new.as_json(), house.entity("sensor.mirrored")
        for key in ("state", "attributes", "context"):
            assert mirrored[key] == real[key]
        assert mirrored["last_changed"][:23] == real["last_changed"][:23]
        assert sightings[-1].kind == "change"
