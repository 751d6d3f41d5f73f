"""`ripresa serve`: the engine."""

import asyncio

import click

from ripresa.cli.options import CannotStart, with_settings
from ripresa.settings import Settings


@click.command("serve")
@with_settings()
def command(settings: Settings) -> None:
    """Run the engine until SIGTERM."""
    from ripresa.cli.compose import serve
    from ripresa.journal.database import JournalError

    try:
        asyncio.run(serve(settings))
    except JournalError as error:
        raise CannotStart(str(error)) from error
