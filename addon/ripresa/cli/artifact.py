"""`ripresa artifact`: the whole of a transcript or an answer."""

import sys

import click

from ripresa.cli.options import with_settings
from ripresa.cli.run_text import plain
from ripresa.journal.artifacts import FOLDER, ArtifactError, Artifacts
from ripresa.settings import Settings


@click.command()
@click.argument("sha256")
@with_settings("data")
def command(sha256: str, settings: Settings) -> None:
    """Print an artifact, such as a transcript, after verifying it."""
    try:
        content = Artifacts(settings.data / FOLDER).read(sha256)
    except ArtifactError as error:
        raise click.ClickException(str(error)) from None
    if sys.stdout.isatty():
        click.echo("\n".join(map(plain, content.decode(errors="replace").splitlines())))
    else:
        click.echo(content, nl=False)
