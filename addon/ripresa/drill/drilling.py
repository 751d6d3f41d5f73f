"""The drill: a flow undisturbed, and then again with a crash at each of its boundaries."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from ripresa.drill import comparison
from ripresa.drill.comparison import Recovery
from ripresa.drill.rehearsal import MAX_MOMENTS, Course, Crash, Moment, Rehearsal, Setup, When
from ripresa.drill.scenario import Scenario, as_triggered, load_scenario, scenario_file
from ripresa.drill.simulation import IN_MEMORY
from ripresa.drill.stand_ins.python_actions import PythonActions
from ripresa.language.definition import Definition, load_file
from ripresa.language.library import Library
from ripresa.language.loader import read_secrets
from ripresa.language.secrets import Secrets
from ripresa.language.steps.call import CallStep
from ripresa.language.steps.children import RunFlowStep, StartFlowsStep

SHORT_OUTAGE_S = 2.0
# A long outage is this much longer than the flow's `late_after`.
BEYOND_LATE_S = 60.0
# A gap of this length between two moments is a wait.
WAIT_S = 0.5
# Of a step that is passed many times, the first few and the last of each moment are crashed at.
FIRST_ROUNDS = 2
# For the second undisturbed run. It also starts this many seconds later.
OTHER_SEED = 7


@dataclass(slots=True)
class Report:
    flow: str
    definition_hash: str
    scenario: str
    # incomplete: the undisturbed run did not go as it should, so nothing was crashed.
    verdict: Literal["passed", "failed", "incomplete"] = "incomplete"
    missing: list[str] = field(default_factory=list)
    undisturbed: dict[str, Any] = field(default_factory=dict)
    # Outputs that differ between two undisturbed runs.
    not_compared: list[str] = field(default_factory=list)
    crash_points: int = 0
    omitted_repeats: int = 0
    recoveries: list[Recovery] = field(default_factory=list)


def drill(
    flow_file: Path,
    given: dict[str, Any] | None = None,
    scenario_path: Path | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    """The `Report` as JSON, with secrets hidden. Raises FlowError for a file that does not load.

    It blocks, and runs an event loop of its own.
    """
    path = scenario_path or scenario_file(flow_file)
    scenario = load_scenario(path) if scenario_path or path.exists() else Scenario()
    setup = _set_up(
        flow_file, scenario.model_copy(update={"input": scenario.input | (given or {})})
    )
    report = Report(setup.flow, setup.flows[setup.flow].hash, str(path))
    _fill(report, setup, on_progress)
    redacted: dict[str, Any] = Secrets(setup.secrets).redact(asdict(report))
    return redacted


def _set_up(flow_file: Path, scenario: Scenario) -> Setup:
    definition = load_file(flow_file)
    flows, library = {definition.name: definition}, Library(flow_file.parent)
    if any(isinstance(step, RunFlowStep | StartFlowsStep) for _, step in definition.flow.steps()):
        library.refresh()
        flows = library.flows | flows
    steps = [step for each in flows.values() for _, step in each.flow.steps()]
    used = {step.call for step in steps if isinstance(step, CallStep) and step.response_variable}
    has_secrets = any(each.secret_names for each in flows.values())
    return Setup(
        definition.name,
        {name: _without_triggers(each) for name, each in flows.items()},
        read_secrets(flow_file.parent) if has_secrets else {},
        as_triggered(scenario, definition.flow),
        PythonActions(flow_file.parent, used),
    )


def _without_triggers(definition: Definition) -> Definition:
    """The drill starts the one run that it follows."""
    return replace(definition, flow=definition.flow.model_copy(update={"triggers": ()}))


def _play(setup: Setup, crashes: list[Crash], seed: int = 0) -> Course:
    with tempfile.TemporaryDirectory(prefix="ripresa-drill-", dir=IN_MEMORY) as folder:
        return Rehearsal(Path(folder), setup, crashes, seed).play()


def _fill(report: Report, setup: Setup, on_progress: Callable[[int, int], None]) -> None:
    usual = _play(setup, [])
    report.undisturbed = comparison.final_state(usual)
    report.missing = list(usual.stage.missing) or list(_surprises(usual, setup.scenario))
    if report.missing:
        return
    other = _play(setup, [], OTHER_SEED)
    if comparison.counts(other) != comparison.counts(usual):
        report.missing = [
            "Two undisturbed runs did different things. Let an input stand in for its chance."
        ]
        return
    again = comparison.outputs(other)
    varying = {
        name for name, value in comparison.outputs(usual).items() if again.get(name) != value
    }
    report.not_compared = sorted(varying)
    every = _crash_points(usual.moments)
    points = _without_repeats(every)
    report.crash_points, report.omitted_repeats = len(points), len(every) - len(points)
    long_s = setup.flows[setup.flow].flow.late_after.seconds + BEYOND_LATE_S
    for done, point in enumerate(points, 1):
        for first in (Crash(point, SHORT_OUTAGE_S), Crash(point, long_s, is_power_cut=True)):
            once = _play(setup, [first])
            report.recoveries.append(comparison.compare(done, usual, varying, once, [first]))
            both = [first, Crash(_in_recovery(once, point), SHORT_OUTAGE_S)]
            report.recoveries.append(
                comparison.compare(done, usual, varying, _play(setup, both), both)
            )
        on_progress(done, len(points))
    failed = any(recovery.verdict == "failed" for recovery in report.recoveries)
    report.verdict = "failed" if failed else "passed"


def _surprises(usual: Course, scenario: Scenario) -> Iterator[str]:
    """Why the undisturbed run is no measure for the others."""
    if usual.state is None:
        refusal = usual.replies[0]["error"]
        hint = "Make them hold with 'starts_at', 'states' or 'input'."
        if refusal["code"] != "not_allowed":
            hint = "Give it with --input, or add 'input'."
        yield f"The flow does not start: {refusal['message']} {hint}"
    elif len(usual.moments) > MAX_MOMENTS:
        yield "The run goes on and on. Give it an input, or 'changes', by which it ends sooner."
    elif usual.unfinished:
        for state in usual.unfinished:
            kind = (state["waiting_for"] or {}).get("kind")
            yield (
                f"What ends the wait for {kind} at {state['step']} of {state['flow']}. "
                "Add changes: [{after: 1m, states: {...}}]."
            )
    elif usual.holds:
        yield (
            f"How {usual.holds[0].step} shows, since even undisturbed it asks: "
            f"{usual.holds[0].message} Add it under 'devices', or its 'states' under 'actions'."
        )
    elif usual.state["status"] != scenario.ends:
        error = usual.state["error"]
        why = f" at {error['step']}: {error['message']}" if error else "."
        status = usual.state["status"]
        if "trigger" in why:
            why += " If it reads more of its trigger, add input: {trigger: {...}}."
        yield f"Even undisturbed, the run ends {status}{why} If it is meant to, add ends: {status}."


def _crash_points(moments: list[Moment]) -> list[Moment]:
    points, waiting_at = [], ""
    last = max(moment.number for moment in moments if moment.step)
    for moment, following in pairwise([*moments[: last + 1], None]):
        assert moment
        # Nothing lies between a commit and the call that it is the intent of.
        calls = following and following.when is When.BEFORE_CALL
        if moment.step and not (calls and moment.when is When.AFTER_COMMIT):
            points.append(moment)
        waiting_at = moment.step or waiting_at
        if following and waiting_at and (gap_s := following.at - moment.at) > WAIT_S:
            points.append(replace(moment, when=When.WAITING, step=waiting_at, after_s=gap_s / 2))
    return points


def _without_repeats(points: list[Moment]) -> list[Moment]:
    rounds = defaultdict(list)
    for point in points:
        rounds[point.step, point.when].append(point)
    kept = {id(one) for same in rounds.values() for one in (*same[:FIRST_ROUNDS], same[-1])}
    return [point for point in points if id(point) in kept]


def _in_recovery(course: Course, first: Moment) -> Moment:
    """The most telling moment of the next life: a resend under way, else its first progress."""
    later = [moment for moment in course.moments if moment.life == 1]
    resends = (m for m in later if m.when is When.DURING_CALL and m.step == first.step)
    commits = (m for m in later if m.when is When.AFTER_COMMIT and m.step)
    return next(resends, None) or next(commits, later[0])
