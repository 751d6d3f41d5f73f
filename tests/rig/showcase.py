"""A home on the morning after a power cut, for looking at the panel.

    PYTHONPATH=tests python -m rig.showcase FOLDER

saves a picture of every page, at both widths and in both themes.
"""

import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from rig.engine import Engine
from rig.ingress import Ingress
from rig.mosquitto import Mosquitto
from rig.waiting import wait_until
from ripresa.drill.devices.generic import Feeder, Relay
from ripresa.drill.devices.paho_port import PahoPort

EXAMPLES = Path(__file__).parents[2] / "flows"
SIZES = {"phone": {"width": 360, "height": 740}, "desktop": {"width": 1200, "height": 800}}

MORNING = """
alias: Morning round
description: Feeds the cat, and waters the garden unless it has rained.
version: morning.v3
fields:
  portions: {name: Portions, default: 2, selector: {number: {min: 1, max: 3}}}
  rained: {name: It has rained, default: false, selector: {boolean: }}
triggers: [{trigger: cron, cron: "30 7 29 2 *"}]
budget: {max_transitions: 12, max_cost_units: 4}
sequence:
  - approval: {message: "Give the cat {{ portions }} portions?", timeout: 30m}
  - alias: Feed the cat
    write:
      topic: home/feeder/set
      payload: {feed: "{{ portions }}", id: "{{ correlation_id }}"}
      confirm:
        topic: home/feeder/state
        query: {topic: home/feeder/get}
        witness: "{{ value_json.last_id }}"
        witness_reliable: true
        until: "{{ witness == correlation_id }}"
  - if: "{{ rained }}"
    then:
      - stop: The garden is wet
    else:
      - alias: Open the valve
        write:
          topic: home/valve/set
          payload: "ON"
          effect: set
          confirm: {topic: home/valve/state, until: "{{ value == 'ON' }}"}
      - delay: 20m
finally:
  - alias: Close the valve
    write: {topic: home/valve/set, payload: "OFF", effect: set}
"""

DOSE = """
alias: Dose the pool
sequence:
  - id: dose
    write:
      topic: pool/doser/set
      payload: {millilitres: 40}
      confirm: {topic: pool/doser/state, until: "{{ value == 'dosed' }}", timeout: 0.2}
"""

HEAT = """
alias: Heat the bathroom
sequence:
  - {id: ready, wait_for_signal: {name: awake, timeout: 8h}}
  - {id: heat, write: {topic: bath/heater/set, payload: {target: 24}, effect: set}}
"""

CHORES = """
alias: Weekly chores
sequence:
  - parallel:
      - run_flow: {flow: check_battery}
      - repeat: {count: 3, sequence: [{variables: {round: "{{ repeat.index }}"}}]}
  - choose:
      - conditions: "{{ round > 5 }}"
        sequence: [{delay: 5}]
    default:
      - {stop: The vacuum is stuck, error: true}
"""


def stage(engine, feeder):
    """Starts the engine, kills it in the middle of a feed, and returns each page's address."""
    flows = {"morning": MORNING, "dose": DOSE, "heat": HEAT, "chores": CHORES}
    flows |= {"check_battery": "sequence: [{delay: 0}]", "lights": "sequence:\n  - dealy: 5"}
    for name, text in flows.items():
        engine.write_flow(name, text.lstrip())
    shutil.copy(EXAMPLES / "feed_the_cat.yaml", engine.flows)
    engine.start()
    chores, heat = engine.dispatch("chores"), engine.dispatch("heat")
    engine.dispatch("feed_the_cat")
    morning = engine.dispatch("morning", idempotency_key="morning-round")
    asked = engine.wait_for_run(morning, "waiting", waiting_for="approval")["waiting_for"]
    dose = engine.dispatch("dose")
    feeder.on_deed = lambda _: engine.kill()
    engine.send("approve", approval_id=asked["approval_id"], by="Owner")
    wait_until(lambda: engine.process.returncode is not None, "the kill")
    feeder.on_deed = lambda _: None
    engine.write_flow("heat", HEAT.replace("24", "21").lstrip())
    engine.start()
    engine.wait_for_run(morning, "waiting", waiting_for="delay")
    engine.wait_for_run(heat, "quarantined")
    engine.wait_for_run(dose, "needs_attention")
    return {
        "inbox": "#/",
        "runs": "#/runs",
        "run": f"#/runs/{morning}",
        "failed": f"#/runs/{chores}",
        "flows": "#/flows",
        "flow": "#/flows/morning",
        "broken": "#/flows/lights",
        "new": "#/new",
        "import": "#/import",
    }


def photograph(folder):
    from playwright.sync_api import sync_playwright

    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (home / "broker").mkdir()
        broker = stack.enter_context(Mosquitto(home / "broker"))
        engine, feeder = Engine(home, broker), Feeder()
        ingress = stack.enter_context(Ingress(engine))
        ingress.scripts = {"goodnight": {"sequence": [{"action": "script.lock_up"}]}, "odd": {}}
        stack.callback(engine.kill)
        for device in (feeder, Relay()):
            stack.enter_context(PahoPort(device, broker.host, broker.port))
        playwright = stack.enter_context(sync_playwright())
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            locale="en-GB"
        )
        page.on("pageerror", lambda error: print(error.stack))

        def visit(name, url):
            page.goto(url)
            page.wait_for_selector("h1, h2")
            if name == "flow":
                page.get_by_role("button", name="Run the drill").click()
                page.wait_for_selector("progress", state="detached", timeout=120_000)
            time.sleep(0.5)
            for size, viewport in SIZES.items():
                page.set_viewport_size(viewport)
                for theme in ("light", "dark"):
                    page.emulate_media(color_scheme=theme)
                    page.evaluate("scrollTo(0, 0)")
                    page.screenshot(path=folder / f"{name}-{size}-{theme}.png", full_page=True)

        as_addon, engine.environment = engine.environment, {}
        engine.start()
        visit("signin", f"http://{engine.listen}/")
        engine.stop()
        engine.environment = as_addon
        engine.start()
        visit("empty", ingress.url)
        engine.stop()
        for name, address in stage(engine, feeder).items():
            visit(name, ingress.url + address)


if __name__ == "__main__":
    photograph(Path(sys.argv[1]))
