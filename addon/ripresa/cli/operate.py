"""The commands that operate a running engine. They go through its API, never to its journal."""

import functools
import getpass
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click
from click.shell_completion import CompletionItem

from ripresa.cli import run_text
from ripresa.cli.engine_client import EngineClient, Refused
from ripresa.cli.following import FINISHED, follow
from ripresa.cli.run_text import Json, plain
from ripresa.interfaces.panel.whereabouts import panel_link

ACTIVE = ("queued", "running", "waiting", "paused", "needs_attention", "quarantined")
RUN_DID_NOT_COMPLETE = 4
PAGE = 200

commands: list[click.Command] = []


def _operation(name: str, summary: str | None = None) -> Callable[[Callable[..., Any]], None]:
    """The function gets the engine, and returns its JSON and a way to say that in words."""

    def register(work: Callable[..., tuple[Any, Callable[[], None]]]) -> None:
        @click.command(name, help=summary)
        @click.option("--json", "as_json", is_flag=True, help="Print JSON.")
        @click.option("--data", metavar="DIR", help="The engine's data folder.")
        @click.option("--listen", metavar="HOST:PORT", help="Its address.  [from the data folder]")
        @functools.wraps(work)
        def command(data: str | None, listen: str | None, as_json: bool, **arguments: Any) -> None:
            try:
                result, say = work(EngineClient(data, listen), **arguments)
            except Refused as refusal:
                if not as_json:
                    raise click.ClickException(plain(refusal.message)) from None
                _print_json(refusal.reply)
                raise SystemExit(1) from None
            if as_json:
                _print_json(result)
            else:
                say()
            if arguments.get("wait") and result["status"] != "completed":
                raise SystemExit(RUN_DID_NOT_COMPLETE)

        commands.append(command)

    return register


def _print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def _saying(text: str) -> Callable[[], None]:
    return lambda: click.echo(plain(text))


def _completing(offer: Callable[[EngineClient, Json], dict[str, str]]) -> Any:
    """`offer` gives each word with a hint. With no engine there is nothing to offer."""

    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
        with suppress(click.ClickException):
            given = context.params
            words = offer(EngineClient(given.get("data"), given.get("listen")), given)
            return [
                CompletionItem(word, help=plain(hint))
                for word, hint in words.items()
                if word.startswith(typed)
            ]
        return []

    return complete


def _flows(engine: EngineClient, _given: Json) -> dict[str, str]:
    return {flow["flow"]: flow["title"] for flow in engine.get("flows")["flows"]}


def _runs(engine: EngineClient, given: Json) -> dict[str, str]:
    recent = engine.get("runs")["runs"]
    return {run["run_id"]: f"{run['flow']} {run['status']}" for run in recent} | _flows(
        engine, given
    )


def _questions(kind: str, engine: EngineClient, _given: Json) -> dict[str, str]:
    pending = engine.get("inbox")["questions"]
    return {one[f"{kind}_id"]: one["message"] for one in pending if one["kind"] == kind}


def _choices(engine: EngineClient, given: Json) -> dict[str, str]:
    holds = [q for q in engine.get("inbox")["questions"] if q.get("hold_id") == given["hold"]]
    return {choice: "" for hold in holds for choice in hold["choices"]}


_RUN = click.argument("run", shell_complete=_completing(_runs))


def _find(engine: EngineClient, run: str) -> str:
    return str(engine.post("runs/find", run=run)["run_id"])


def _selector(engine: EngineClient, run: str) -> Json:
    """As on MQTT, a flow's name stands for all of its unfinished runs."""
    found = engine.post("runs/find", run=run)
    return {"flow": run} if found["by"] == "flow" else {"run_id": found["run_id"]}


def _not_a_number(text: str) -> None:
    raise ValueError(text)


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=_not_a_number)
    except (ValueError, RecursionError):
        if text.lstrip().startswith(("{", "[")) and not text.lstrip().startswith(("{{", "{%")):
            raise click.UsageError(f"{text[:80]!r} begins like JSON, and is not JSON.") from None
        return text


def _typed(text: str) -> Any:
    """A number that JSON would spell another way, such as 1.10 or 1e5, stays as it was typed."""
    value = _json_or_text(text)
    return text if type(value) in (int, float) and json.dumps(value) != text else value


def _input(document: str | None, pairs: tuple[str, ...]) -> Json:
    given = _json_or_text(document) if document else {}
    if not isinstance(given, dict):
        raise click.UsageError('--input is a JSON object, such as {"portions": 2}.')
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (name and equals):
            raise click.UsageError(f"{pair!r} is not NAME=VALUE, such as portions=2.")
        given[name] = _typed(text)
    return given


@_operation("start")
@click.argument("flow", shell_complete=_completing(_flows))
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
@click.option("--input", "document", metavar="JSON", help="The input as one JSON object.")
@click.option("--key", "--idempotency-key", help="Start nothing if this key was used before.")
@click.option("--wait", is_flag=True, help="Follow the run. Exits with 4 unless it completes.")
def _start(
    engine: EngineClient,
    flow: str,
    pairs: tuple[str, ...],
    document: str | None,
    key: str | None,
    wait: bool,
) -> Any:
    """Start a flow, and print the run's ID."""
    given = _input(document, pairs)
    reply = engine.post("cmd/dispatch", flow=flow, input=given, idempotency_key=key)
    if reply["duplicate"]:
        differs = ", with another input" if reply["input_differs"] else ""
        click.echo(f"That key has already started this run{differs}. Nothing new began.", err=True)
    if not wait:
        return reply, _saying(reply["run_id"])
    click.echo(f"Run {reply['run_id']}. Ctrl-C stops watching, and leaves it running.", err=True)
    state = follow(engine, reply["run_id"])
    result = state["result"]
    return state, lambda: None if result is None else _print_json(result)


@_operation("runs")
@click.argument("text", required=False, shell_complete=_completing(_flows))
@click.option("--flow", shell_complete=_completing(_flows), help="Only this flow's.")
@click.option(
    "--status", multiple=True, type=click.Choice([*ACTIVE, *FINISHED]), help="Repeatable."
)
@click.option("--active", is_flag=True, help="Only unfinished runs.")
@click.option("--limit", "-n", default=20, type=click.IntRange(1), show_default=True)
def _list(
    engine: EngineClient,
    text: str | None,
    flow: str | None,
    status: tuple[str, ...],
    active: bool,
    limit: int,
) -> Any:
    """List runs, newest first. TEXT is part of a flow's name, the start of an ID, or a key."""
    search = {"text": text, "flow": flow, "status": [*status, *(ACTIVE if active else ())]}
    runs: list[Json] = []
    before = None
    while len(runs) < limit:
        page = engine.post(
            "runs/search", **search, before=before, limit=min(limit - len(runs), PAGE)
        )
        runs += page["runs"]
        if (before := page["next"]) is None:
            break
    return runs, (lambda: run_text.print_runs(runs)) if runs else _saying("No runs.")


@_operation("inbox")
def _inbox(engine: EngineClient) -> Any:
    """Show the approvals and holds that wait for an answer."""
    inbox = engine.get("inbox")

    def say() -> None:
        for question in inbox["questions"]:
            run_text.print_question(question)
        if more := inbox["count"] - len(inbox["questions"]):
            click.echo(f"{more} more wait behind these.")

    return inbox["questions"], say if inbox["count"] else _saying("Nothing needs you.")


@_operation("show")
@_RUN
def _show(engine: EngineClient, run: str) -> Any:
    """Show a run: what it waits for, and what it did. RUN is an ID, a key or a flow."""
    page = engine.get(f"runs/{_find(engine, run)}")
    beside = {key: value for key, value in page.items() if key not in ("run", "outline")}
    return page["run"] | beside, lambda: run_text.print_run(page)


@_operation("export")
@_RUN
def _export(engine: EngineClient, run: str) -> Any:
    """Print a run's full audit record, as JSON."""
    record = engine.get(f"runs/{_find(engine, run)}/export")
    return record, lambda: _print_json(record)


@_operation("panel")
def _panel(engine: EngineClient) -> Any:
    """Print a link that opens the panel. It holds the token, so keep it to yourself."""
    engine.get("session")
    link = panel_link(engine.address, engine.token)
    return {"link": link}, _saying(link)


def _answering(work: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--token", help="The question's own token, if it has approvers."),
        click.option("--comment", help="Kept with the answer."),
        click.option("--by", help="Who answers.  [your login name]"),
    ):
        work = option(work)
    return work


def _answer(engine: EngineClient, verb: str, kind: str, word: str, **fields: Any) -> Any:
    with suppress(KeyError, OSError):
        fields["by"] = fields["by"] or getpass.getuser()
    return engine.post(f"cmd/{verb}", **{f"{kind}_id": _question(engine, kind, word)}, **fields)


def _question(engine: EngineClient, kind: str, word: str) -> str:
    """A run's ID stands for its question if it has just one. Any other word goes as it is."""
    try:
        found = engine.post("runs/find", run=word)
    except Refused:
        return word
    if found["by"] == "question_id":
        return word.upper()
    questions = engine.get(f"runs/{found['run_id']}")["questions"]
    ids = [one[f"{kind}_id"] for one in questions if one["kind"] == kind]
    if found["by"] == "flow":
        others = engine.post("runs/search", flow=word, status=ACTIVE, limit=2)["runs"]
        if [run["run_id"] for run in others] not in ([], [found["run_id"]]):
            raise _refusal(f"'{word}' has other unfinished runs. See `ripresa inbox` for the ID.")
    if len(ids) != 1:
        how_many = f"{len(ids)} {kind}s. Name one: {', '.join(ids)}" if ids else f"no {kind}"
        raise _refusal(f"Run {found['run_id']} waits for {how_many}.")
    return str(ids[0])


def _refusal(message: str) -> Refused:
    return Refused({"ok": False, "error": {"code": "unknown_approval", "message": message}})


def _decision(verb: str, summary: str) -> None:
    @_operation(verb, f"{summary} APPROVAL is its ID, or a run that waits for just one.")
    @click.argument(
        "approval", shell_complete=_completing(functools.partial(_questions, "approval"))
    )
    @_answering
    def decide(engine: EngineClient, approval: str, **fields: Any) -> Any:
        reply = _answer(engine, verb, "approval", approval, **fields)
        return reply, _saying(
            f"{reply['decision'].capitalize()}: {reply['flow']} {reply['run_id']}"
        )


_decision("approve", "Say yes to an approval.")
_decision("deny", "Say no to an approval.")


@_operation("resolve")
@click.argument("hold", shell_complete=_completing(functools.partial(_questions, "hold")))
@click.argument("choice", shell_complete=_completing(_choices))
@_answering
def _resolve(engine: EngineClient, hold: str, **fields: Any) -> Any:
    """Answer a hold with one of its choices. HOLD is its ID, or a run that has just one."""
    reply = _answer(engine, "resolve", "hold", hold, **fields)
    heir = f" The new run is {reply['new_run_id']}." if "new_run_id" in reply else ""
    return reply, _saying(f"Chose {reply['choice']} for {reply['flow']} {reply['run_id']}.{heir}")


def _done(what: str, reply: Json) -> tuple[Json, Callable[[], None]]:
    runs = ", ".join(reply.get("run_ids", [reply["run_id"]]))
    return reply, _saying(f"{what}: {reply['flow']} {runs}")


@_operation("signal")
@_RUN
@click.argument("name")
@click.argument("value", required=False, metavar="[DATA]")
def _signal(engine: EngineClient, run: str, name: str, value: str | None) -> Any:
    """Send a signal to a run, or to a flow's unfinished runs. DATA is JSON or text."""
    data = None if value is None else _typed(value)
    return _done(
        "Signalled", engine.post("cmd/signal", **_selector(engine, run), name=name, data=data)
    )


def _control(verb: str, done: str, summary: str) -> None:
    @_operation(verb, summary)
    @_RUN
    def control(engine: EngineClient, run: str) -> Any:
        # A failed run is not among its flow's unfinished ones.
        which = {"run_id": _find(engine, run)} if verb == "retry" else _selector(engine, run)
        return _done(done, engine.post(f"cmd/{verb}", **which))


_control("cancel", "Cancelled", "Cancel a run, or a flow's unfinished runs. Cleanup still runs.")
_control("pause", "Paused", "Pause a run, or a flow's unfinished runs. Timers keep going.")
_control("resume", "Resumed", "Resume a paused run, or those of a flow.")
_control("retry", "Retried", "Take a failed run up at the step that failed.")
