"""`ripresa start --wait`: follows a run to its end, through any restart of the engine."""

import time
from typing import Any

import click

from ripresa.cli import run_text
from ripresa.cli.engine_client import EngineClient, Unreachable

FINISHED = ("completed", "failed", "cancelled")
PAUSE_S = 0.1
RETRY_S = 1.0


def _gist(entry: dict[str, Any]) -> tuple[Any, ...]:
    return entry["at"], entry["what"], entry["step"]


def follow(engine: EngineClient, run_id: str) -> dict[str, Any]:
    """Tells of its progress on standard error, and returns its last state."""
    version, is_away, now = "", False, ""
    told: tuple[Any, ...] = ()
    asked: set[str] = set()
    while True:
        try:
            version = engine.get(f"changes?after={version}")["version"]
            page = engine.get(f"runs/{run_id}")
        except Unreachable:
            if not is_away:
                click.secho("The engine is away. The run is stored; waiting.", dim=True, err=True)
            is_away = True
            time.sleep(RETRY_S)
            continue
        is_away, run, timeline = False, page["run"], page["timeline"]
        seen = max(
            (place for place, entry in enumerate(timeline, 1) if _gist(entry) == told), default=0
        )
        for entry in timeline[seen:]:
            click.echo(run_text.entry_line(entry), err=True)
            told = _gist(entry)
        for question in page["questions"]:
            if (question_id := question[f"{question['kind']}_id"]) not in asked:
                asked.add(question_id)
                run_text.print_question(question, err=True)
        if run["status"] in FINISHED:
            return dict(run)
        if now != (now := run_text.situation(run)) and now and not page["questions"]:
            click.secho(run_text.plain(now), dim=True, err=True)
        time.sleep(PAUSE_S)
