"""`ripresa artifact`: the whole of a transcript or an answer."""

import click

from ripresa.cli.options import with_settings
from ripresa.journal.artifacts import FOLDER, ArtifactError, Artifacts
from ripresa.settings import Settings


@click.command()
@click.argument("sha256")
@with_settings("data")
def command(sha256: str, settings: Settings) -> None:
    """Print an artifact, such as a transcript, after verifying it."""
    try:
        click.echo(Artifacts(settings.data / FOLDER).read(sha256), nl=False)
    except ArtifactError as error:
        raise click.ClickException(str(error)) from None
