"""The demo's story: feed the cat, be killed at the worst moment, and feed it only once."""

import asyncio
import json
import signal
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from ripresa.drill.demo_house import DemoError, House, open_house
from ripresa.interfaces.panel import whereabouts

_PORTIONS = 2


class Narrator:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False)

    def scene(self, text: str, style: str = "bold") -> None:
        self._console.print(f"\n{text}", style=style)

    def say(self, text: str) -> None:
        self._console.print(Padding(text, (0, 0, 0, 3), expand=False))

    def show(self, label: str, value: str) -> None:
        """On one line however long, so that it can be copied."""
        self._console.print(Text.assemble("   ", (label, "cyan"), "  ", value), soft_wrap=True)


async def run_demo(*, keep: bool) -> None:
    """Raises DemoError unless the feeder fed exactly once."""
    narrator = Narrator()
    story = asyncio.current_task()
    assert story is not None
    for signal_number in [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]:
        asyncio.get_running_loop().add_signal_handler(signal_number, story.cancel)
    told = False
    try:
        async with open_house() as house:
            await _tell(house, narrator)
            told = True
            if keep:
                await _leave_running(house, narrator)
    except asyncio.CancelledError:
        if not told:
            raise DemoError("The demo was interrupted.") from None


async def _tell(house: House, narrator: Narrator) -> None:
    def command(verb: str, **fields: Any) -> None:
        narrator.show(f"ripresa/cmd/{verb}", json.dumps(fields))
        house.command(verb, fields)

    async def show(topic: str) -> None:
        narrator.show(topic, (await house.hear(topic)).decode())

    narrator.scene("1. A house with a cat feeder")
    narrator.say("The feeder is simulated. The broker, the engine and its journal are real.")
    narrator.say(f"The engine is process {await house.start_engine()}.")

    narrator.scene("2. A message starts the flow, and the run asks first")
    command("dispatch", flow="feed", input={"portions": _PORTIONS}, idempotency_key="breakfast")
    run_id = json.loads(await house.hear("ripresa/reply", ok=True))["run_id"]
    state_topic = f"ripresa/runs/{run_id}/state"
    question = json.loads(await house.hear(state_topic, status="waiting"))["waiting_for"]
    narrator.show(state_topic, f"waiting for approval: {question['message']}")

    narrator.scene("3. You approve, and the engine is killed just after it sends the write")
    house.feeder.on_deed = lambda _: house.kill_engine()
    command("approve", approval_id=question["approval_id"], by="you")
    await house.hear_of_death()
    house.feeder.on_deed = lambda _: None
    await show("home/feeder/set")
    narrator.say("SIGKILL. The food is in the bowl, but the engine never heard so.")
    await show("ripresa/status")

    narrator.scene("4. A new engine finds the write in doubt, and asks the feeder")
    narrator.say(f"The engine is process {await house.start_engine()}.")
    await house.hear("home/feeder/get")
    narrator.show("home/feeder/get", "(what did you do last?)")
    await show("home/feeder/state")
    narrator.say("That is the ID of the write, so it landed. Nothing is sent again.")
    await house.hear(state_topic, status="completed")
    narrator.show(state_topic, "completed")
    budget = json.loads(await house.hear(f"ripresa/runs/{run_id}/budget", transitions=2))
    narrator.show(
        f"ripresa/runs/{run_id}/budget",
        f"{budget['transitions']} of {budget['max_transitions']} transitions, "
        f"{budget['cost_units']} of {budget['max_cost_units']} cost units",
    )

    feeder = house.feeder
    narrator.scene("5. What the feeder really did")
    narrator.say(
        f"Writes received: {len(feeder.commands)}. Feeds: {feeder.feeds}. "
        f"Portions: {feeder.portions}."
    )
    if (len(feeder.commands), feeder.feeds, feeder.portions) != (1, 1, _PORTIONS):
        raise DemoError("The cat should have been fed exactly once.")
    narrator.scene("The cat was fed once.", "bold green")


async def _leave_running(house: House, narrator: Narrator) -> None:
    for device in [house.feeder, house.valve]:
        device.on_deed = lambda deed, name=device.name: narrator.show(name, deed.what)  # type: ignore[misc]
    broker = f"-h 127.0.0.1 -p {house.broker.port}"
    narrator.scene("The house stays up until you press Ctrl-C, and is then deleted")
    token = whereabouts.read(house.data, whereabouts.TOKEN_FILE)
    narrator.show("Panel ", whereabouts.panel_link(house.listen, token))
    narrator.show("Runs  ", f"ripresa runs --data {house.data}")
    narrator.show("Watch ", f"mosquitto_sub {broker} -v -t 'ripresa/#' -t 'home/#'")
    narrator.show("Start ", f"mosquitto_pub {broker} -t ripresa/flows/feed/dispatch -n")
    narrator.show("Flows ", f"{house.flows} (reloaded when you save)")
    narrator.show("Valve ", "takes ON or OFF on home/valve/set, and reports on home/valve/state")
    narrator.show("Log   ", str(house.log))
    while True:
        await asyncio.sleep(0.5)
        if house.engine_exit_code is not None:
            narrator.say(f"The engine ended. The new one is process {await house.start_engine()}.")
