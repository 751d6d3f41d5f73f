"""`ripresa check`: validates flows, with no broker and no Home Assistant."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ripresa.language.errors import FlowError, Problem
from ripresa.language.names import SECRETS_FILE, flow_name, is_flow_file, same_name

if TYPE_CHECKING:
    from ripresa.language.action_folder import ActionFolder


@dataclass(slots=True)
class Report:
    file: str
    flow: str | None = None
    definition_version: str | None = None
    definition_hash: str | None = None
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    owes: list[str] = field(default_factory=list)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON entry for each file.")
def command(paths: tuple[Path, ...], as_json: bool) -> None:
    """Validate flow files, or folders of them. Exits with 1 if any has an error."""
    from ripresa.engine.steps import load_handlers

    # Each kind of step says there what it switches.
    load_handlers()
    flows_in = cache(_flows_in)
    actions_in = cache(_actions_in)
    reports = [
        _check(file, flows_in(file.parent), actions_in(file.parent))
        for path in paths
        for file in _files(path, flows_in(path))
    ]
    reports += [
        Report(str(actions.folder), errors=list(actions.errors.values()))
        for actions in (actions_in(path) for path in paths if path.is_dir())
        if actions.errors
    ]
    if as_json:
        click.echo(json.dumps([asdict(report) for report in reports], indent=2))
    else:
        for report in reports:
            _print(report)
    if any(report.errors for report in reports):
        raise SystemExit(1)


def _flows_in(folder: Path) -> dict[str, list[Path]]:
    flows: dict[str, list[Path]] = {}
    for name in (
        sorted(os.listdir(folder)) if folder.is_dir() and os.access(folder, os.R_OK) else ()
    ):
        if is_flow_file(name) and not (folder / name).is_dir():
            flows.setdefault(flow_name(Path(name)), []).append(folder / name)
    return flows


def _actions_in(folder: Path) -> "ActionFolder":
    from ripresa.language.action_folder import ActionFolder

    actions = ActionFolder(folder)
    actions.refresh()
    return actions


def _files(path: Path, flows: dict[str, list[Path]]) -> Iterator[Path]:
    if flows:
        yield from (file for files in flows.values() for file in files)
    # A shell's `flows/*.yaml` names it too.
    elif path.name != SECRETS_FILE:
        yield path


def _check(file: Path, flows: dict[str, list[Path]], actions: "ActionFolder") -> Report:
    from ripresa.engine.advice import owes, warnings
    from ripresa.engine.plan import Plan
    from ripresa.language.loader import line_at, load_path, split_path

    if file.is_dir():
        return Report(str(file), errors=[f"{file}: there is no .yaml file in this folder."])
    name = flow_name(file)
    if len(flows.get(name, ())) > 1:
        return Report(str(file), name, errors=[str(same_name(flows[name]))])
    try:
        definition, source = load_path(file)
    except FlowError as error:
        return Report(str(file), name, errors=[str(problem) for problem in error.problems])
    plan = Plan(definition)
    found = source.warnings + [
        Problem(source.file, line_at(source, split_path(path)), message)
        for path, message in warnings(plan, flows, actions)
    ]
    return Report(
        str(file),
        name,
        definition.flow.version,
        definition.hash,
        warnings=[str(problem) for problem in sorted(found, key=lambda problem: problem.line)],
        owes=owes(plan),
    )


def _print(report: Report) -> None:
    for error in report.errors:
        click.secho(click.format_filename(error), fg="red")
    if report.definition_hash:
        details = ", ".join(filter(None, [report.definition_version, report.definition_hash[:12]]))
        click.echo(f"{report.file}: ok ({details})")
    for warning in report.warnings:
        click.secho(f"  warning: {warning}", fg="yellow")
    if report.owes:
        click.echo(f"  owes: {', '.join(report.owes)}")
