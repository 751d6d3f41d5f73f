"""Steps that many test flows use, each as one line of YAML."""

import json


def say(text, **keys):
    """An unconfirmed write, which shows in `home.sent("log")`."""
    return json.dumps({"write": {"topic": "log", "payload": text, "effect": "set"}, **keys})


def valve(position, name="home/valve", **keys):
    confirm = {
        "topic": f"{name}/state",
        "query": {"topic": f"{name}/get"},
        "until": f"{{{{ value == '{position}' }}}}",
    }
    write = {"topic": f"{name}/set", "payload": position, "effect": "set", "confirm": confirm}
    return json.dumps({"write": write, **keys})


def feed(portions=1, *, reliable=True, **keys):
    confirm = {
        "topic": "home/feeder/state",
        "query": {"topic": "home/feeder/get"},
        "witness": "{{ value_json.last_id }}",
        "witness_reliable": reliable,
        "until": "{{ value_json.last_id == correlation_id }}",
    }
    payload = {"feed": portions, "id": "{{ correlation_id }}"}
    write = {"topic": "home/feeder/set", "payload": payload, "confirm": confirm}
    return json.dumps({"write": write, **keys})


def flow(*steps, **keys):
    """A flow of these steps. `finally_` is its `finally`."""
    lines = [f"{key}: {json.dumps(value)}" for key, value in keys.items() if key != "finally_"]
    if "finally_" in keys:
        lines.append(f"finally: [{', '.join(keys['finally_'])}]")
    return "\n".join([*lines, "sequence:", *(f"  - {step}" for step in steps)])


def block(*steps):
    return f"[{', '.join(steps)}]"


FAIL = "{stop: broken, error: true}"
ASK = "{approval: {message: 'Go on?'}}"
