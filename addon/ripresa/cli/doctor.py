"""`ripresa doctor`: what is wrong with this set-up, and what to do about it."""

import asyncio
import json
import logging
from dataclasses import asdict

import click

from ripresa.cli.options import with_settings
from ripresa.logs import redact
from ripresa.settings import Settings

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a list of {check, level, message}.")
@with_settings("flows", "data", "broker", "prefix", "home_assistant", "mdns")
def command(settings: Settings, as_json: bool) -> None:
    """Check the broker, Home Assistant, storage, clock and retained commands.

    Exits 1 if there is a problem. It sends nothing to any device.
    """
    from ripresa.interfaces.checkup import examine

    # What the connections would log comes back as findings.
    logging.getLogger("ripresa").setLevel(logging.CRITICAL)
    findings = asyncio.run(examine(settings))
    if as_json:
        click.echo(redact(json.dumps([asdict(finding) for finding in findings], indent=2)))
    else:
        for finding in findings:
            level = click.style(f"{finding.level:<8}", fg=_COLOURS[finding.level])
            click.echo(f"{level} {finding.check:<15} {redact(finding.message)}")
    if any(finding.level == "problem" for finding in findings):
        raise SystemExit(1)
