"""Fixtures for `ripresa serve` beside the real Core, and for our blueprints in it."""

import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from rig.engine import Engine
from rig.home_assistant_client import Refused
from rig.waiting import wait_until

BLUEPRINTS = Path(__file__).parents[2] / "blueprints"


@pytest.fixture
def ripresa(house, tmp_path):
    """Not started yet. It needs `house.environment` to get more than the broker."""
    _sweep(house)
    engine = Engine(tmp_path, house.broker)
    yield engine
    engine.kill()
    print(engine.log)
    engine.client.close()
    assert "Traceback" not in engine.log


def _sweep(house):
    """Earlier engines in this house had other journals, so the next would not clean up for them."""
    sweeper = house.broker.client("homeassistant/device/+/config", "ripresa/#")
    sweeper.catch_up()
    for message in sweeper.messages[:]:
        if message.retained and "ripresa" in message.topic:
            sweeper.publish(message.topic, retain=True)
    sweeper.close()

    def is_clean():
        left = ours(house)
        for entity_id in left:
            with suppress(Refused):
                house.admin.command("config/entity_registry/remove", entity_id=entity_id)
        return not left

    wait_until(is_clean, "Home Assistant to drop Ripresa's entities")
    house.call("persistent_notification.dismiss_all")


def ours(house):
    """The IDs of Ripresa's entities in the registry, whether they are alive or left over."""
    registry = house.admin.command("config/entity_registry/list")
    return {one["entity_id"] for one in registry if one["unique_id"].startswith("ripresa_")}


@pytest.fixture
def instantiate(house):
    """Makes an automation or a script from one of our blueprints, and returns its entity ID."""
    made = []

    def make(domain, file, **inputs):
        path, name = f"ripresa/{file}", f"made_{uuid.uuid4().hex[:8]}"
        text = (BLUEPRINTS / domain / path).read_text()
        house.admin.command(
            "blueprint/save", domain=domain, path=path, yaml=text, allow_override=True
        )
        made.append(f"/api/config/{domain}/config/{name}")
        use = {"alias": name, "use_blueprint": {"path": path, "input": inputs}}
        house.admin.rest("POST", made[-1], use)
        house.wait_for_state(f"{domain}.{name}", "on" if domain == "automation" else "off")
        return f"{domain}.{name}"

    yield make
    for path in made:
        house.admin.rest("DELETE", path)
