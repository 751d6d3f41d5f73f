"""Runs and questions in words, for a terminal."""

import json
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

import click

Json = dict[str, Any]

_COLOURS = {
    "completed": "green",
    "failed": "red",
    "needs_attention": "yellow",
    "quarantined": "yellow",
    "running": "cyan",
    "waiting": "cyan",
}
_WAITS = {
    "delay": "a delay",
    "approval": "approval",
    "signal": "the signal",
    "trigger": "a trigger",
    "template": "a condition",
    "flows": "other runs",
    "device": "the device",
    "connection": "the connection to",
}


def plain(text: object) -> str:
    """One line that cannot steer the terminal, whatever a device or a model put in it."""
    return "".join(each if each.isprintable() else " " for each in str(text))


def _compact(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}"


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """On a terminal the last column is cut to fit. IDs stay whole, so that they can be copied."""
    lines = [list(heads), *([plain(cell) for cell in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) + 2 for column in range(len(heads) - 1)]
    room = max(shutil.get_terminal_size().columns - sum(widths), 20)
    for number, (*cells, last) in enumerate(lines):
        if sys.stdout.isatty() and len(last) > room:
            last = f"{last[: room - 1]}…"
        styled = [
            click.style(cell.ljust(width), fg=_COLOURS.get(cell) if head == "STATUS" else None)
            for head, cell, width in zip(heads, cells, widths, strict=False)
        ]
        click.secho("".join([*styled, last]).rstrip(), bold=number == 0)


def situation(run: Json) -> str:
    """Why the run stands where it does."""
    if hold := run["attention"]:
        return str(hold["message"])
    if wait := run["waiting_for"]:
        about = [wait[key] for key in ("name", "connection", "target") if key in wait]
        text = " ".join(["Waits for", _WAITS.get(wait["kind"], wait["kind"]), *about])
        text += f" until {local_time(wait['until'])}" if wait["until"] else ""
        return f"{text}: {wait['message']}" if "message" in wait else text
    error = run["error"]
    return error["message"] if isinstance(error, dict) else error or ""


def print_runs(runs: list[Json]) -> None:
    print_table(
        ("RUN", "FLOW", "STATUS", "STARTED", "DETAIL"),
        (
            (
                run["run_id"],
                run["flow"],
                run["status"],
                local_time(run["created_at"]),
                situation(run),
            )
            for run in runs
        ),
    )


def _happening(entry: Json) -> str:
    detail = entry["detail"]
    match entry["what"]:
        case "accepted":
            return f"Started by {detail}"
        case "outage":
            how = "was stopped" if detail["clean_stop"] else "was cut off"
            return f"Ripresa {how}, and came back after {detail['outage_s']:g} s"
        case "sent":
            return f"Sent, attempt {detail['attempt']} ({detail['correlation_id']})"
        case "in_doubt":
            return "In doubt: it may or may not have happened"
        case "effect" if detail["status"] == "sent":
            return "Nothing can confirm it"
        case "effect":
            return str(detail["status"]).capitalize()
        case "approval_asked" | "hold_asked":
            return f"Asked: {detail['message']}"
        case "approval_closed" | "hold_closed":
            return f"Answer: {detail['answer']}" + (f", by {detail['by']}" if detail["by"] else "")
    what = "Done" if entry["what"] == "step" else entry["what"].replace("_", " ").capitalize()
    return what if detail is None else f"{what}: {_compact(detail)}"


def entry_line(entry: Json) -> str:
    step = f"{entry['step']}  " if entry["step"] else ""
    return plain(f"{local_time(entry['at'])}  {step}{_happening(entry)}")


def question_lines(question: Json) -> Iterator[str]:
    yield from question["message"].splitlines()
    for step in question.get("allows", {}).get("steps", ()):
        yield f"  then {_compact(step['settings'])}"
    for artifact in question.get("artifacts", ()):
        yield f"  ripresa artifact {artifact['sha256']}"
    if question["kind"] == "approval":
        yield f"  ripresa approve|deny {question['approval_id']}"
    else:
        yield f"  ripresa resolve {question['hold_id']} {'|'.join(question['choices'])}"


def print_question(question: Json, *, err: bool = False) -> None:
    click.secho(plain(f"{question['flow']} asks:"), fg="yellow", bold=True, err=err)
    for line in question_lines(question):
        click.echo(f"  {plain(line)}", err=err)


def print_run(page: Json) -> None:
    run, budget = page["run"], page["run"]["budget"]
    status = click.style(run["status"], fg=_COLOURS.get(run["status"]), bold=True)
    click.echo(f"{click.style(plain(page['title']), bold=True)}  {run['run_id']}  {status}")
    spent = [
        f"{key.replace('_', ' ')} {used:,}"
        + ("" if budget[f"max_{key}"] is None else f" of {budget[f'max_{key}']:,}")
        for key, used in budget.items()
        if used and not key.startswith("max_")
    ]
    facts = {
        "Now": situation(run),
        "Flow": f"{run['flow']} {run['definition_version'] or run['definition_hash'][:12]}"
        + (" (edited since)" if run["outdated"] else ""),
        "Key": run["idempotency_key"],
        "Parent": run["parent_run_id"],
        "Input": page["input"],
        "Result": None if run["result"] is None else _compact(run["result"]),
        "Budget": ", ".join(spent),
        "Not shown": ", ".join(effect["target"] for effect in run["unconfirmed"]),
    }
    for name, value in facts.items():
        if value:
            click.echo(f"  {name:<10}{plain(_compact(value))}")
    for question in page["questions"]:
        click.echo()
        print_question(question)
    click.echo("\nEarlier entries are in `ripresa export`." if page["earlier"] else "")
    for entry in page["timeline"]:
        click.echo(entry_line(entry))
    if page["effects"]:
        click.echo()
        print_table(("CORRELATION ID", "TARGET", "STATUS", "SENT", "EVIDENCE"), _ledger(page))
    if page["children"]:
        click.echo()
        print_runs(page["children"])


def _ledger(page: Json) -> Iterator[Sequence[object]]:
    for effect in page["effects"]:
        seen = effect["evidence"]["detail"] if effect["evidence"] else ""
        yield *(effect[key] for key in ("correlation_id", "target", "status", "attempts")), seen
