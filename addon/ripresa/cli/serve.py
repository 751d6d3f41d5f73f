"""`ripresa serve`: the engine."""

import asyncio
import gc

import click

from ripresa.cli.options import CannotStart, with_settings
from ripresa.settings import Settings


@click.command("serve")
@with_settings()
def command(settings: Settings) -> None:
    """Run the engine until SIGTERM."""
    # Starting up makes little garbage. `serve` turns the collector on again when it is done.
    gc.disable()
    from ripresa.cli.compose import serve
    from ripresa.journal.database import JournalError, is_damage

    try:
        asyncio.run(serve(settings))
    except JournalError as error:
        if error.__cause__ and not is_damage(error.__cause__):
            # A full disk may have room again at the keeper's next try.
            raise click.ClickException(str(error)) from error
        raise CannotStart(str(error)) from error
