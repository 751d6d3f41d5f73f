"""`ripresa schema`."""

import json

import click


@click.command()
def command() -> None:
    """Print the JSON Schema of flows, for an editor."""
    from ripresa.language.schema import flow_schema

    click.echo(json.dumps(flow_schema(), indent=2))
