"""`ripresa backup`: what a backup tool runs before and after it copies the data folder."""

import sqlite3

import click

from ripresa.cli.options import with_settings
from ripresa.runtime.backups import discard_snapshot, take_snapshot
from ripresa.settings import Settings


@click.group()
def command() -> None:
    """Make the data folder safe to copy while the engine runs."""


@command.command()
@with_settings("data")
def begin(settings: Settings) -> None:
    """Put a consistent snapshot beside the journal. Copy the whole folder next."""
    if not settings.data.is_dir():
        raise click.ClickException(f"Setting data is wrong: there is no folder {settings.data}.")
    try:
        take_snapshot(settings.data)
    except (OSError, sqlite3.Error) as error:
        raise click.ClickException(
            f"Cannot snapshot the journal in {settings.data}: {error}"
        ) from None


@command.command()
@with_settings("data")
def end(settings: Settings) -> None:
    """Remove the snapshot, once the folder has been copied."""
    discard_snapshot(settings.data)
