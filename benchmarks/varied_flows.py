"""Flows that differ in shape, size, trigger and mode. The same number gives the same flow."""

import json
from random import Random

ROOMS = ("hall", "kitchen", "garden", "garage", "cellar", "study", "attic")
MANY = {"mode": "parallel", "max": 100_000}
LEVEL = {"level": {"default": 3, "selector": {"number": {"min": 0, "max": 100}}}}


def as_yaml(node, indent=""):
    """In block style, as people write flows."""
    if isinstance(node, dict) and node:
        return "".join(f"\n{indent}{key}:{as_yaml(node[key], indent + '  ')}" for key in node)
    if isinstance(node, list) and node:
        return "".join(f"\n{indent}- {as_yaml(item, indent + '  ').lstrip()}" for item in node)
    return f" {json.dumps(node)}"


def _quick_step(random, room, depth=0):
    """One that needs no answer from anyone."""
    number = random.randrange(1000)
    simple = [
        {"variables": {f"share_{number}": f"{{{{ (level * {number} / 7) | round(1) }}}}"}},
        {"variables": {"label": f"{{{{ '{room} ' ~ (level + {number}) | string | upper }}}}"}},
        {"write": {"topic": f"house/{room}/set", "payload": {"to": number}, "effect": "set"}},
    ]
    if depth or random.random() < 0.6:
        return random.choice(simple)
    test = f"{{{{ level > {number % 6} }}}}"
    first, second = ([_quick_step(random, room, 1) for _ in range(count)] for count in (2, 1))
    return random.choice(
        [
            {"if": test, "then": first, "else": second},
            {"choose": [{"conditions": test, "sequence": first}], "default": second},
            {"repeat": {"count": 2, "sequence": second}},
            {"parallel": [{"sequence": first}, {"sequence": second}]},
        ]
    )


def _device_step(random, room):
    light = {"entity_id": f"light.{room}"}
    return random.choice(
        [
            {"write": {"device": f"zigbee2mqtt/{room}", "set": {"state": True}, "for": "5m"}},
            {"write": {"device": f"shelly/{room}", "set": {"on": False}}},
            {"action": "light.turn_on", "target": light, "data": {"brightness": "{{ level }}"}},
            {"condition": "state", **light, "state": "on"},
            {"approval": {"message": f"Go on in the {room}?", "timeout": "10m"}},
            {"delay": {"minutes": "{{ level }}"}},
        ]
    )


def _start(number):
    random = Random(number)
    room = f"{random.choice(ROOMS)}_{number}"
    return random, room, {"alias": f"Look after the {room}", "fields": LEVEL}


def household(number):
    """As in a folder of automations: 3 to 14 steps, most with a trigger. It is never run."""
    random, room, flow = _start(number)
    triggers = [
        {"trigger": "cron", "cron": f"{number % 60} {number % 24} 29 2 *"},
        {"trigger": "mqtt", "topic": f"house/{room}/action", "payload": "single"},
        {"trigger": "mqtt", "topic": f"house/{room}/+"},
    ]
    makers = random.choices([_quick_step, _device_step], k=random.randint(3, 14))
    return flow | {
        "mode": random.choice(["single", "restart", "queued", "parallel"]),
        "triggers": random.sample(triggers, random.randint(0, 2)),
        "sequence": [make(random, room) for make in makers],
    }


def finishing(number):
    """Ends by itself. One in ten fails."""
    random, room, flow = _start(number)
    steps = [_quick_step(random, room) for _ in range(random.randint(1, 5))]
    ending = [] if number % 10 else [{"stop": "Jammed", "error": True}]
    return flow | MANY | {"sequence": steps + ending}


def waiting(number, wait):
    """Stops at the step `wait`, which may be in a loop or a branch, and then ends by itself."""
    random, room, flow = _start(number)
    sums = {"variables": {"rooms": list(ROOMS[: number % 7]), "total": "{{ level + 1 }}"}}
    nested = [
        wait,
        {"repeat": {"count": 1, "sequence": [wait]}},
        {"if": "{{ level >= 0 }}", "then": [sums, wait]},
        {"parallel": [wait, sums]},
    ]
    return flow | MANY | {"sequence": [sums, nested[number % 4], _quick_step(random, room)]}


def listening(number, topic):
    """Has a trigger on a power meter's topic, and is not started by what the meter says."""
    trigger = {"trigger": "mqtt", "topic": topic}
    power = f"payload_json.power > {5000 + number}"
    rule = [
        {"triggers": [trigger], "conditions": f"{{{{ trigger.{power} }}}}"},
        {"triggers": [trigger | {"value_template": "{{ value_json.state }}", "payload": "OFF"}]},
        {"triggers": [trigger | {"payload": "overload"}]},
    ]
    return finishing(number) | rule[number % 3]


def meter_report(number):
    random = Random(number)
    return {
        "state": "ON",
        "power": random.randrange(2000),
        "voltage": round(random.uniform(225, 235), 1),
        "energy": number / 100,
        "linkquality": random.randrange(255),
        "last_id": None,
        "update": {"state": "idle", "installed_version": 192, "latest_version": 192},
    }
