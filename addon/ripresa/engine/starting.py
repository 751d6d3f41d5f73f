"""Starting runs: input, conditions, idempotency keys and modes."""

from dataclasses import dataclass, field, replace
from hashlib import sha256
from json import dumps
from typing import Any

from ripresa.engine import compatibility, debts, ending, strands
from ripresa.engine.cursor import Cursor
from ripresa.engine.errors import BudgetError, Failure, Needed, Refusal, StepError
from ripresa.engine.plan import OPENING, Plan
from ripresa.engine.run import HELD, OCCUPYING, Frame, Lateness, Run, Status
from ripresa.engine.world import World
from ripresa.language.conditions import StateOf
from ripresa.language.errors import InputError, suggestion
from ripresa.language.fields import check_input
from ripresa.language.values import TemplateError

COUNTED = OCCUPYING | {Status.QUEUED}
MAX_KEY_LENGTH = 512


@dataclass(slots=True)
class Start:
    flow: str
    input: dict[str, Any] = field(default_factory=dict)
    key: str | None = None
    parent: str | None = None
    late: Lateness = field(default_factory=Lateness)
    # What started it, for the history: "command", "cron", a parent's ID.
    source: str = "command"
    # The home as it was at the trigger, or later. It may spare the conditions a round trip.
    states: StateOf | None = None


@dataclass(slots=True)
class Duplicate:
    """The key was used before, by this run."""

    id: str
    flow: str
    input_differs: bool


def plan_named(world: World, flow: str) -> Plan:
    if plan := world.current(flow):
        return plan
    if error := world.flow_error(flow):
        raise Refusal("unknown_flow", f"The flow '{flow}' does not load: {error}")
    raise Refusal("unknown_flow", f"No flow '{flow}'.{suggestion(flow, world.flow_names())}")


def start(world: World, request: Start, answers: dict[str, Any] | None = None) -> Run | Duplicate:
    """Raises Refusal or, if `answers` is given, Needed. Either way nothing has changed."""
    run = prepare(world, request, answers)
    if isinstance(run, Run):
        check_room(world, run, 1)
        admit(world, run)
    return run


def prepare(
    world: World, request: Start, answers: dict[str, Any] | None = None, *, keyless: bool = False
) -> Run | Duplicate:
    """A run that the world does not have yet. `keyless` ignores the flow's `idempotency_key`."""
    digest = sha256(dumps(request.input, sort_keys=True).encode()).hexdigest()[:32]
    if duplicate := _duplicate(world, request.key, digest):
        return duplicate
    plan = plan_named(world, request.flow)
    run = Run(world.new_id(), request.flow, plan.hash, world.now, world.now, key=request.key)
    run.input_hash, run.parent, run.late = digest, request.parent, replace(request.late)
    run.changes.key = True
    run.pins = compatibility.pins_for(world, plan)
    if request.input:
        run.put("input", request.input)
    run.log(world.now, "accepted", None, request.source)
    strand = strands.spawn(world, run, Frame(OPENING))
    strand.late = replace(request.late)
    cursor = Cursor(world, run, strand, answers)
    if keyless:
        cursor.state = {"keyless": True}
    try:
        cursor.assign(check_input(plan.flow, request.input))
        if not _open(cursor, request.states):
            raise Refusal("not_allowed", f"The conditions of '{run.flow}' do not hold.")
    except Needed as need:
        # What cannot be known now is evaluated by the run itself, as its first step.
        if answers is not None and (need.link is None or world.link(need.link)):
            raise
    except (InputError, TemplateError) as error:
        raise Refusal("invalid_input", str(error)) from error
    except BudgetError as error:
        raise Refusal("budget_exceeded", str(error)) from error
    except StepError as error:
        raise Refusal("wrong_state", str(error)) from error
    return (request.key is None and _duplicate(world, run.key, digest)) or run


def _duplicate(world: World, key: str | None, digest: str) -> Duplicate | None:
    owner = None if key is None else world.key_owner(key)
    return Duplicate(owner[0], owner[1], owner[2] != digest) if owner else None


def _open(cursor: Cursor, states: StateOf | None = None) -> bool:
    """Evaluates the flow's variables, conditions and key. False if the conditions do not hold."""
    run, flow = cursor.run, cursor.plan.flow
    values: dict[str, Any] = {}
    given = {name for _, name in run.variables}
    for name, value in (*flow.trigger_variables.items(), *flow.variables.items()):
        if name not in given:
            values[name] = cursor.render(value, values)
    conditions = flow.conditions
    if conditions and not cursor.test(conditions.given(states) if states else conditions, values):
        return False
    key = run.key
    if key is None and flow.idempotency_key and not cursor.state:
        key = cursor.render(flow.idempotency_key, values) or None
        if key and len(key) > MAX_KEY_LENGTH:
            raise TemplateError(f"idempotency_key is longer than {MAX_KEY_LENGTH} characters.")
    cursor.assign(values)
    run.key, run.changes.key = key, True
    cursor.strand.frames[0] = Frame("sequence")
    return True


def open_late(cursor: Cursor) -> None:
    world, run = cursor.world, cursor.run
    had_key = run.key is not None
    if not _open(cursor):
        reason = Failure("not_allowed", "The flow's conditions do not hold.")
    elif not had_key and (first := _duplicate(world, run.key, "")) and first.id != run.id:
        run.key = None
        reason = Failure("duplicate", f"Its idempotency key was used by run {first.id}.")
    else:
        run.started = True
        return
    ending.end(world, run, "cancelled", reason)


def restart(world: World, old: Run, late: Lateness) -> Run:
    """A new run on the same input, to follow one that is being cancelled."""
    request = Start(old.flow, old.cells.get("input", {}), late=late, source=old.id)
    run = prepare(world, request, keyless=True)
    assert isinstance(run, Run)
    admit(world, run, behind=True)
    return run


def check_room(world: World, run: Run, count: int) -> None:
    """For `count` more runs like this one."""
    flow = world.plan(run.definition).flow
    mode, limit = flow.mode, 1 if flow.mode == "single" else flow.max
    if mode != "restart" and world.count(run.flow, COUNTED) + count > limit:
        rule = "mode: single" if mode == "single" else f"max: {limit}"
        raise Refusal("already_running", f"'{run.flow}' has no room for another run ({rule}).")


def admit(world: World, run: Run, *, behind: bool = False) -> None:
    """With `behind`, it queues until the flow has room, whatever the mode."""
    mode = world.plan(run.definition).flow.mode
    if mode == "restart":
        _replace_others(world, run)
    must_queue = behind or (mode in ("restart", "queued") and world.count(run.flow, COUNTED) > 0)
    world.add(run)
    if must_queue:
        run.queued = True
        for strand in run.strands.values():
            strands.park(world, run, strand, "flows", message="Earlier runs of this flow go first.")
    else:
        begin(world, run)


def _replace_others(world: World, run: Run) -> None:
    for run_id in world.active(run.flow):
        old = world.run(run_id)
        # A held run stays for its answer, unless its "off" would cut the new run short.
        if old and not old.ending and (old.status not in HELD or old.debts):
            run.debts += debts.inherited(old.debts)
            old.debts = []
            ending.end(world, old, "replaced", Failure("replaced", f"Replaced by run {run.id}."))


def begin(world: World, run: Run) -> None:
    world.set_status(run, Status.RUNNING)
    run.queued = False
    run.started = compatibility.has_opened(run)
    run.changes.any = True
    if timeout := world.plan(run.definition).flow.timeout:
        run.set_timer("timeout", world.now + timeout.seconds)


def dequeue(world: World, run: Run, late: Lateness) -> bool:
    """Begins a queued run if its flow has room."""
    flow = world.plan(run.definition).flow
    if world.count(run.flow, OCCUPYING) >= (flow.max if flow.mode == "parallel" else 1):
        return False
    for strand in run.strands.values():
        strands.inherit_lateness(world, strand, late, run.created_at)
        strands.wake(world, run, strand)
    begin(world, run)
    return True
