"""`ripresa demo`"""

import asyncio
import importlib.util

import click


@click.command()
@click.option("--keep", is_flag=True, help="Leave the house running afterwards, to play with.")
def command(keep: bool) -> None:
    """Kill the engine in the middle of a flow, in a simulated house, and watch it recover."""
    if importlib.util.find_spec("amqtt") is None:
        raise click.ClickException(
            "The demo needs its broker. In a clone of Ripresa, run: pip install '.[demo]'"
        )
    from ripresa.drill.demo import run_demo
    from ripresa.drill.demo_house import DemoError

    try:
        asyncio.run(run_demo(keep=keep))
    except DemoError as error:
        raise click.ClickException(str(error)) from None
