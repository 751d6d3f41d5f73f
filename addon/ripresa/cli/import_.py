"""`ripresa import`."""

import asyncio
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ripresa.cli.options import with_settings
from ripresa.language.errors import FlowError, suggestion
from ripresa.settings import Settings

if TYPE_CHECKING:
    from ripresa.language.importing.conversion import Conversion
    from ripresa.language.importing.originals import Original

_CONNECT_TIMEOUT_S = 30
_PLAIN_SECRETS = (
    "Home Assistant gives scripts with each !secret filled in. Look through the new files before "
    "you share them."
)
_OUTCOMES = {
    "ready": "would become {}",
    "imported": "is now {}",
    "exists": "was left out: a flow like {} exists",
    "failed": "cannot be imported",
}


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--only", multiple=True, metavar="NAME", help="Import just this one. Repeatable.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and write nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print the outcome as JSON.")
@with_settings("flows", "home_assistant")
def command(
    settings: Settings, files: tuple[Path, ...], only: tuple[str, ...], dry_run: bool, as_json: bool
) -> None:
    """Turn Home Assistant's scripts and automations into flows.

    FILES are scripts.yaml, automations.yaml, packages or configuration.yaml. With none, the running
    Home Assistant is asked. No file is overwritten.
    """
    from ripresa.language.importing.conversion import SWITCH_OFF, convert, save
    from ripresa.language.importing.originals import from_file

    try:
        originals = [each for file in files for each in from_file(file)]
        if not files:
            originals = asyncio.run(_ask_home_assistant(settings))
        if not originals:
            raise click.ClickException("Found no script and no automation.")
        conversions = _chosen(convert(originals, settings.flows), only)
        for conversion in () if dry_run else conversions:
            save(conversion, settings.flows)
    except (FlowError, OSError) as error:
        raise click.ClickException(str(error)) from None
    if as_json:
        click.echo(json.dumps([asdict(each) for each in conversions], indent=2, ensure_ascii=False))
    else:
        for conversion in conversions:
            _print(conversion, settings.flows)
    if any(each.status in ("ready", "imported") for each in conversions):
        click.echo(f"\n{SWITCH_OFF}" if files else f"\n{SWITCH_OFF}\n{_PLAIN_SECRETS}", err=as_json)
    if any(each.status == "failed" for each in conversions):
        raise SystemExit(1)


def _chosen(conversions: "list[Conversion]", only: tuple[str, ...]) -> "list[Conversion]":
    def names(each: "Conversion") -> set[str]:
        return {each.flow, each.original, f"{each.kind}.{each.original}"}

    known = {name for each in conversions for name in names(each)}
    for name in only:
        if name not in known:
            raise click.ClickException(f"Found no '{name}'.{suggestion(name, known)}")
    return [each for each in conversions if not only or names(each) & set(only)]


def _print(conversion: "Conversion", folder: Path) -> None:
    outcome = _OUTCOMES[conversion.status].format(folder / f"{conversion.flow}.yaml")
    click.echo(f"{conversion.kind} '{conversion.original}' {outcome}")
    if conversion.status != "exists":
        for line in [conversion.error] if conversion.error else conversion.notes:
            click.echo(f"  {line}")


async def _ask_home_assistant(settings: Settings) -> "list[Original]":
    from ripresa.connections.home_assistant import Lost, NotSent, Refused
    from ripresa.connections.home_assistant_socket import HomeAssistantSocket
    from ripresa.language.importing.originals import from_home_assistant

    if not settings.home_assistant or not settings.home_assistant_token:
        raise click.UsageError("Name a file such as automations.yaml, or give --home-assistant.")
    home = HomeAssistantSocket(settings.home_assistant, settings.home_assistant_token)
    running = asyncio.create_task(home.run())
    try:
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            while not home.connected and not home.problem:
                await asyncio.sleep(0.05)
        return await from_home_assistant(home.command, Refused)
    except (TimeoutError, NotSent, Lost, Refused) as error:
        reason = home.problem or str(error) or "it does not answer"
        raise click.ClickException(f"Cannot import from Home Assistant: {reason}") from None
    finally:
        running.cancel()
