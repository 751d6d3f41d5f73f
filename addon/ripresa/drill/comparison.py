"""Compares a recovered run with the undisturbed one, by what the stand-ins saw."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from ripresa.drill.rehearsal import KEY, Course, Crash
from ripresa.drill.stand_ins.household import Hold
from ripresa.drill.stand_ins.stage import Act, comparable

RESULT = "the result"


@dataclass(slots=True)
class Recovery:
    # Each crash point has four: a short and a long outage, each also with a second crash.
    point: int
    step: str
    moment: str
    outage_s: float
    # Where the engine died again while it recovered.
    second_crash: str | None
    # same: as undisturbed. held: the same, once a person has answered.
    # diverted: the outage made the flow itself choose another way.
    verdict: Literal["same", "held", "diverted", "failed"]
    problems: list[str]
    notes: list[str]
    duplicate_actions: list[str]
    lost_outputs: list[str]
    holds: list[Hold]
    # The engine's lives are numbered from 1. This one last advanced the run.
    lease_owner: int | None
    checkpoint_version: int | None
    pending_approvals: list[str]
    idempotency_keys: dict[str, Any]
    final_state: dict[str, Any]


def ending(course: Course) -> str:
    if course.state is None:
        return "never started"
    error = course.state["error"]
    return str(course.state["status"]) + (f" ({error['code']})" if error else "")


def outputs(course: Course) -> dict[str, str]:
    result = course.state and course.state["result"]
    return course.stage.states | ({} if result is None else {RESULT: comparable(result)})


def counts(course: Course) -> Counter[Act]:
    """Without their detail, in which a time or a reading may rightly differ."""
    return Counter(act._replace(detail="") for act in course.stage.acts)


def final_state(course: Course) -> dict[str, Any]:
    acts = {str(act): count for act, count in counts(course).items()}
    return {"run": ending(course), "actions": acts, "outputs": outputs(course)}


def compare(
    point: int, usual: Course, varying: set[str], course: Course, crashes: list[Crash]
) -> Recovery:
    """`varying` are the outputs that differ even between two undisturbed runs."""
    excuses = list(dict.fromkeys(one for one in course.excuses if one not in usual.excuses))
    wanted, done = counts(usual), counts(course)
    lost = [f"{act} ({done[act]} of {wanted[act]})" for act in wanted - done]
    found = outputs(course)
    lost += [
        f"{name} is {found.get(name, 'missing')[:200]}, not {value[:200]}"
        for name, value in outputs(usual).items()
        if found.get(name) != value and name not in varying
    ]
    if excuses:
        # Another way through the flow does other things, but none of them twice.
        wanted, done = Counter(usual.stage.acts), Counter(course.stage.acts)
        wanted |= Counter(set(done))
    duplicates = [f"{act} ({done[act]} times, not {wanted[act]})" for act in done - wanted]
    differences = [f"Lost: {one}." for one in lost]
    if ending(course) != ending(usual):
        differences.append(f"It ended {ending(course)}, not {ending(usual)}.")
    problems = [f"Repeated: {one}." for one in duplicates] + _always_wrong(usual, course)
    problems += [] if excuses else differences
    notes = [f"As the flow says, {one}." for one in excuses if differences]
    first, *later = crashes
    return Recovery(
        point,
        first.moment.step,
        first.moment.when,
        first.outage_s,
        later[0].moment.when if later else None,
        "failed" if problems else "diverted" if notes else "held" if course.holds else "same",
        problems,
        notes,
        duplicates,
        lost,
        course.holds,
        course.epoch,
        course.checkpoint_version,
        course.approvals,
        {"key": KEY, "runs": _run_ids(course), "correlation_ids": course.stage.landed},
        final_state(course),
    )


def _run_ids(course: Course) -> list[str]:
    return sorted({reply["run_id"] for reply in course.replies if reply["ok"]})


def _always_wrong(usual: Course, course: Course) -> list[str]:
    problems = [
        f"{thing} is left on. Switch it off in 'finally'."
        for thing in sorted(course.stage.switched_on - usual.stage.switched_on)
    ]
    problems += [f"A run of {state['flow']} never ends." for state in course.unfinished]
    if len(_run_ids(course)) > 1:
        problems.append("One idempotency key started two runs.")
    return problems + [f"The scenario lacks this: {one}" for one in course.stage.missing]
