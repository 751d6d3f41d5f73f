"""`ripresa drill`: crashes a flow at every boundary, in a simulated house."""

import json
import logging
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from ripresa.language.errors import FlowError

_COLOURS = {"same": "green", "held": "yellow", "diverted": "yellow", "failed": "red"}
_HEADS = (
    "Step",
    "Crash",
    "Short",
    "Long",
    "Twice",
    "Repeated",
    "Lost",
    "Owner",
    "Checkpoint",
    "Approvals",
    "Runs/key",
    "Final state",
)


def _as_object(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    from ripresa.engine.errors import Refusal
    from ripresa.interfaces.payloads import parse_json

    try:
        given = parse_json((text or "{}").encode(errors="replace"))
    except Refusal as refusal:
        raise click.BadParameter(refusal.message) from None
    if not isinstance(given, dict):
        raise click.BadParameter('It is a JSON object, such as {"portions": 2}.')
    return given


@click.command()
@click.argument("flow_file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--input", "given", metavar="JSON", callback=_as_object, help="The run's input.")
@click.option(
    "--scenario",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The default is drills/<flow>.yaml beside the flow, if it is there.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the whole report as JSON.")
def command(flow_file: Path, given: dict[str, Any], scenario: Path | None, as_json: bool) -> None:
    """Crash a flow at every boundary in a simulated house, and compare each recovery.

    Exits with 1 if one repeats or loses something or ends differently, and with 2 if the flow
    does not load or its scenario lacks something.
    """
    from rich.console import Console
    from rich.progress import Progress

    from ripresa.drill.drilling import drill

    # The simulated engine's warnings are about crashes that we cause.
    logging.getLogger("ripresa").setLevel(logging.ERROR)
    errors = Console(stderr=True)
    try:
        with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
            task = bar.add_task("Crashing", total=None)
            report = drill(
                flow_file,
                given,
                scenario,
                lambda done, of: bar.update(task, completed=done, total=of),
            )
    except FlowError as error:
        click.secho(click.format_filename(str(error)), fg="red", err=True)
        raise SystemExit(2) from None
    if as_json:
        click.echo(json.dumps(report, indent=2))
    else:
        _print(report)
    raise SystemExit({"passed": 0, "failed": 1, "incomplete": 2}[report["verdict"]])


def _print(report: dict[str, Any]) -> None:
    if report["verdict"] == "incomplete":
        click.secho(f"{report['flow']} was not drilled. {report['scenario']} must say:", fg="red")
        click.echo("\n".join(f"  {line}" for line in report["missing"]))
        return
    recoveries, usual = report["recoveries"], report["undisturbed"]
    click.echo(f"Undisturbed, {report['flow']} ends {usual['run']}.")
    for name, count in usual["actions"].items():
        click.echo(f"  {name} x{count}")
    for name, value in usual["outputs"].items():
        varies = " (varies, so it is not compared)" if name in report["not_compared"] else ""
        click.echo(f"  {name}: {value[:200]}{varies}")
    _print_table(recoveries)
    asked = [
        f"{hold['step']} asks a person ({hold['cause']}). {hold['advice']}"
        for recovery in recoveries
        for hold in recovery["holds"]
    ]
    notes = [note for recovery in recoveries for note in recovery["notes"]]
    for line in dict.fromkeys(asked + notes):
        click.secho(line, fg="yellow")
    problems = [f"{r['step']}, {r['moment']}: {p}" for r in recoveries for p in r["problems"]]
    for line in dict.fromkeys(problems):
        click.secho(line, fg="red")
    failed = sum(recovery["verdict"] == "failed" for recovery in recoveries)
    held = sum(bool(recovery["holds"]) for recovery in recoveries)
    omitted = report["omitted_repeats"]
    click.secho(
        f"{report['verdict'].capitalize()}: {len(recoveries)} recoveries from "
        f"{report['crash_points']} crash points. {failed} failed, and {held} asked a person."
        + (f" {omitted} points in later rounds of a step were left out." if omitted else ""),
        fg="red" if failed else "green",
        bold=True,
    )


def _print_table(recoveries: list[dict[str, Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def verdict(*some: dict[str, Any]) -> Text:
        worst = max((one["verdict"] for one in some), key=list(_COLOURS).index)
        return Text(worst, _COLOURS[worst])

    table = Table(*_HEADS, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for _, group in groupby(recoveries, lambda recovery: recovery["point"]):
        short, short_twice, long, long_twice = four = list(group)
        table.add_row(
            Text(short["step"]),
            short["moment"],
            verdict(short),
            verdict(long),
            verdict(short_twice, long_twice),
            *(
                str(max(len(one[key]) for one in four))
                for key in ("duplicate_actions", "lost_outputs")
            ),
            f"life {short['lease_owner']}",
            f"v{short['checkpoint_version']}",
            str(len(short["pending_approvals"])),
            str(max(len(one["idempotency_keys"]["runs"]) for one in four)),
            ", ".join(dict.fromkeys(one["final_state"]["run"] for one in four)),
        )
    # At its full width, because folded into a narrow terminal it could not be read.
    Console(highlight=False, width=1000).print(table)
