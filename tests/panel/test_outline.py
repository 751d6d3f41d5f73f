"""How a flow is drawn, and what an approval is said to allow."""

import json

import pytest

from rig.showcase import EXAMPLES
from ripresa.engine.plan import Plan
from ripresa.interfaces.panel import inbox, outline
from ripresa.interfaces.panel.path_taken import PathTaken
from ripresa.journal import browsing
from ripresa.language.definition import load_file


def paths(blocks):
    for step in (step for block in blocks for step in block["steps"]):
        yield step["path"]
        yield from paths(step["blocks"])


def allowed(home):
    runtime = home.runtime
    [question] = runtime.read(lambda world: inbox.view(world, runtime.recovery.view))["questions"]
    return [step["settings"] for step in question["allows"]["steps"]]


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.yaml")), ids=lambda file: file.stem)
def test_every_step_of_every_example_is_drawn(file):
    plan = Plan(load_file(file))
    assert list(paths(json.loads(json.dumps(outline.tree(plan))))) == list(plan.steps)


def test_only_what_cannot_change_any_more_is_filled_in(home):
    home.run_flow(
        """
        sequence:
          - approval: Go?
          - action: light.turn_on
            target: {entity_id: "light.{{ room }}"}
            data: {brightness: "{{ range(9) | random }}"}
          - variables: {room: cellar}
          - {action: lock.unlock, target: {entity_id: "lock.{{ room }}"}}
          - approval: And the alarm?
          - action: alarm_control_panel.alarm_disarm
        """,
        room="hall",
    )
    assert allowed(home) == [
        {
            "action": "light.turn_on",
            "target": {"entity_id": "light.hall"},
            "data": {"brightness": "{{ range(9) | random }}"},
        },
        {"action": "lock.unlock", "target": {"entity_id": "lock.{{ room }}"}},
    ]


def test_a_write_through_a_profile_is_shown_as_it_will_be_sent(home):
    home.run_flow(
        """
        sequence:
          - approval: Water?
          - write: {device: "zigbee2mqtt/{{ zone }}", set: {state: on}}
        """,
        zone="lawn",
    )
    [step] = allowed(home)
    home.approve(home.runtime.journal.last_run())
    home.wait(1)
    assert step["write"]["topic"] == "zigbee2mqtt/lawn/set"
    assert json.loads(step["write"]["payload"]) == {"state": "ON"}
    assert home.sent("zigbee2mqtt/lawn/set")


def test_the_path_taken_follows_its_steps_through_a_migration(home):
    steps = "{variables: {a: 1}}, {id: wait, wait_for_signal: go}, {write: {topic: a, payload: %d}}"
    run_id = home.run_flow(f"sequence: [{steps % 1}]")
    home.flow("test", f"sequence: [{{delay: 1}}, {steps % 2}]")
    home.wait(1)
    assert home.resolve(run_id, "migrate")["ok"]
    path = PathTaken()
    history = browsing.history_after(home.runtime.journal, run_id, 0, 100)
    entries = [entry for _, some in history for entry in some]
    for entry in entries:
        path.add(entry, home.runtime.store)
    assert +path.finished == {"sequence/1": 1}
    done = next(entry for entry in entries if entry.what == "step")
    assert (done.step, path.earlier_step(done).kind) == ("sequence/0", "variables")
