"""The twelve promises, judged from a `Record`. Nothing here imports or asks the engine."""

from collections import Counter, defaultdict
from itertools import pairwise

from rig.chaos.record import FINISHED

ONE_SHOT_DEVICES = ("feeder", "counter", "bridge", "gate")
# For each step, the one that must be over before it is sent.
FOLLOWS = {"second": "first", "inner": "outer", "fertilise": "open_valve"}
# From the flows.
APPROVAL_TIMEOUT_S = 60
GATE_DELAY_S, GATE_LATE_AFTER_S = 20, 60
GREEDY_BUDGET = 3
# Switching off is exempt from budgets.
OFFS = ("close_valve", "cool", "rest")
# The engine does not count a postponement of up to this, and a crash can cause one.
SLIP_S = 1.0

EXPECTED_ERRORS = {
    *("cancelled", "replaced", "parent_ended", "denied", "approval_expired"),
    *("attention_timeout", "unconfirmed", "budget_exceeded", "child_failed"),
}


def accepted_means_stored(record):
    events = record.events
    for run_id, seen_at in record.first_seen.items():
        if not record.final.get(run_id) and not events.forgets(seen_at):
            yield f"run {run_id} was shown at {seen_at:.3f}, and is unknown at the end"
    for run_id, states in record.states.items():
        for (then, before), (now, after) in pairwise(states):
            went_back = after["budget"]["transitions"] < before["budget"]["transitions"]
            if before["status"] in FINISHED and after["status"] != before["status"]:
                # A parent that is retried retries the child that failed it.
                retried = record.orders({run_id, before["parent_run_id"]}, "retry")
                went_back |= before["status"] != "failed" or not retried
            if went_back and not events.forgets_between(then, now):
                yield f"run {run_id} went back at {now:.3f}"
    answered = {command.fields["request_id"] for _, command, _ in record.replies}
    for request_id, command in record.commands.items():
        # A broker that lost power has lost commands, and a retained one may have been replaced.
        lost = command.retained or any(at >= command.at for at in events.rollbacks)
        if request_id not in answered and not lost:
            yield f"{command.verb} {request_id} was taken from the broker and never answered"
    for at, command, reply in record.replies:
        question_id = command.fields.get("approval_id") or command.fields.get("hold_id")
        if reply["ok"] and question_id:
            for later, state in record.states[reply["run_id"]]:
                shown = (state["waiting_for"] or {}) | (state["attention"] or {})
                is_open = question_id in (shown.get("approval_id"), shown.get("hold_id"))
                if is_open and later > at and not events.forgets_between(at, later):
                    yield f"the answer to {question_id} was accepted at {at:.3f}, and lost"


def intent_before_effect(record):
    ids, charged = defaultdict(set), defaultdict(set)
    for write in record.writes:
        if not record.events.forgets(write.at):
            ids[write.run_id, write.step].add(write.correlation_id)
            if write.step not in OFFS:
                charged[write.run_id].add(write.correlation_id)
    for (run_id, step), found in ids.items():
        retried = record.orders({run_id}, "retry") or record.choices({run_id}, "migrate")
        if len(found) > 1 and step not in OFFS and not retried:
            yield f"{step} of run {run_id} went out under {len(found)} correlation IDs"
    for run_id, found in charged.items():
        final = record.final.get(run_id)
        if not final or final["budget"]["cost_units"] < len(found):
            yield f"run {run_id} sent {len(found)} writes that its stored cost does not cover"


def _permitted_repeats(record, tag, until):
    runs = record.family(tag)
    # A restart may be chosen before the run has sent anything that would tie it to its tag.
    words = record.choices(runs, "resend") + _restarts(record)
    if record.events.forgotten:
        # A run that had failed in the backup is not held, so `retry` is all that a person says.
        words += record.orders(runs, "retry")
    if "-" in tag:
        words += record.orders(runs, "retry")
    return sum(at <= until for at in words)


def _restarts(record):
    return record.choices(record.first_seen, "restart")


def _started_anew(record, tag):
    """A restore forgets the runs and keys of its time, and the broker may deliver them again."""
    return record.events.forgets_between(record.dispatched_at(tag), float("inf")) and any(
        record.events.forgets(record.first_seen[run_id]) and not record.final.get(run_id)
        for run_id in record.family(tag)
        if run_id and _is_root(record, run_id, tag)
    )


def _is_root(record, run_id, tag):
    return "-" not in tag or not any(write.run_id == run_id for write in record.writes)


def never_repeated_silently(record):
    for name in ONE_SHOT_DEVICES:
        done = Counter()
        for at, job in record.house.appliances[name].jobs:
            done[job] += 1
            tag = job.partition("/")[0]
            repeats = done[job] - 1
            unasked = repeats and repeats > _permitted_repeats(record, tag, at)
            if unasked and not _started_anew(record, tag):
                yield f"the {name} did {job} again at {at:.3f}, and nobody had said so"
    reached = {}
    for write in record.writes:
        if write.device in ONE_SHOT_DEVICES and write.qos:
            yield f"{write.tag}/{write.step} went at QoS 1, which a broker may deliver twice"
        since = reached.get((write.run_id, write.step))
        if since and not record.events.forgets_between(since, write.at):
            yield f"the finished step {write.step} of run {write.run_id} ran again"
        reached.setdefault((write.run_id, FOLLOWS.get(write.step)), write.at)


def one_command_acts_once(record):
    runs = defaultdict(set)
    for write in record.writes:
        # An "off" may be the debt that a replaced run handed on.
        if write.step not in OFFS:
            runs[write.tag].add(write.run_id)
    for _, command, reply in record.replies:
        if command.verb == "dispatch" and reply["ok"]:
            runs[command.fields["input"]["tag"]].add(reply["run_id"])
    for command in record.said("dispatch"):
        tag = command.fields["input"]["tag"]
        stored = [run_id for run_id in runs[tag] if record.final.get(run_id)]
        keyless = not {"idempotency_key", "command_id"} & command.fields.keys()
        if command.retained and runs[tag]:
            yield f"the retained command {tag} acted"
        elif keyless and any(at >= command.at for at in record.events.rollbacks):
            continue
        elif len(stored) > 1 + len(_restarts(record)):
            yield f"the command {tag} started {len(stored)} runs"
    for run_id, final in record.final.items():
        knocks = ((final and final["result"]) or {}).get("knocks")
        may_repeat = record.events.rollbacks or record.events.forgotten
        if knocks and knocks[0] and knocks[0] == knocks[1] and not may_repeat:
            yield f"run {run_id} took the signal {knocks[0]} twice"


def an_answer_is_for_one_question(record):
    events, approved = record.events, {}
    for command in record.said("approve"):
        question_id = command.fields["approval_id"]
        asked_at, run_id, step = record.questions[question_id]
        in_time = command.at <= asked_at + APPROVAL_TIMEOUT_S + SLIP_S
        entitled = step != "inner" or command.fields.get("token", "") == events.tokens.get(
            question_id
        )
        if in_time and entitled:
            approved.setdefault((run_id, step), command.at)
    for write in record.writes:
        approved_at = approved.get((write.run_id, write.step), float("inf"))
        if write.step in ("feed", "outer", "inner") and approved_at > write.at:
            yield f"{write.step} of run {write.run_id} went out with no valid approval"
    accepted = {}
    for _, command, reply in record.replies:
        question_id = command.fields.get("approval_id") or command.fields.get("hold_id")
        if reply["ok"] and question_id and accepted.setdefault(question_id, command) is not command:
            yield f"{question_id} took two answers"


def a_budget_is_never_overspent(record):
    events = record.events
    remembered = [write for write in record.writes if not events.forgets(write.at)]
    readings = Counter(write.run_id for write in remembered if write.device == "meter")
    for run_id, count in readings.items():
        if count > GREEDY_BUDGET:
            yield f"run {run_id} took {count} readings on a budget of {GREEDY_BUDGET}"
    others = {w.correlation_id for w in remembered if w.device != "meter" and w.step not in OFFS}
    spent = len(others) + readings.total()
    if events.daily_cost_units and spent > events.daily_cost_units:
        yield f"the home spent {spent} of a daily budget of {events.daily_cost_units}"


def an_old_run_does_only_what_is_allowed_today(record):
    for write in record.writes:
        if write.step.startswith("dose_") and (states := record.states.get(write.run_id)):
            pinned = {state["definition_hash"] for _, state in states}
            before = [digest for at, digest in record.dose_hashes if at < write.at]
            after = [digest for at, digest in record.dose_hashes if at >= write.at]
            # An edit is shown a moment after it is taken, so both neighbours must object.
            allowed = not before or not after or pinned & {before[-1], after[0]}
            let_go = record.choices({write.run_id}, "continue", "migrate")
            if not allowed and not let_go and not _edited_back(record, write):
                yield f"run {write.run_id} sent {write.step}, which the flow no longer has"


def _edited_back(record, write):
    """Crashes can hide an edit and its undoing from the broker altogether."""
    versions = [version for at, version in record.events.edits if at <= write.at]
    shown_at = max(at for at, _ in record.dose_hashes if at < write.at)
    since = [version for at, version in record.events.edits if shown_at - 1 <= at <= write.at]
    return write.step in (*versions[-1:], *since)


def nothing_risky_happens_late(record):
    events = record.events
    for write in record.writes:
        if write.step != "open" or _started_anew(record, write.tag):
            continue
        runs = {write.run_id}
        words = [
            one.at
            for one in record.said("resolve")
            if one.fields["choice"] == "restart"
            or record.questions[one.fields["hold_id"]][1] == write.run_id
        ]
        words += record.orders(runs, "resume", "retry")
        # A start that was refused, or lost with the broker, counts from when it was sent again.
        words += [
            one.at for one in record.said("dispatch") if one.fields["input"]["tag"] == write.tag
        ]
        wanted_at = max(at for at in words + events.rollbacks if at <= write.at)
        excused_s = sum(until - since for since, until in events.stalls if until >= wanted_at)
        excused_s += SLIP_S * (
            2 + sum(wanted_at <= at <= write.at for at in events.deaths.values())
        )
        late_s = write.at - wanted_at - GATE_DELAY_S
        if late_s > GATE_LATE_AFTER_S + excused_s:
            yield f"run {write.run_id} opened the gate {late_s:.0f} s late, unasked"


def a_hold_never_leaves_something_running(record):
    for name in record.events.left_running:
        ons = [w for w in record.writes if f"home/{w.device}" == name and w.step not in OFFS]
        if not any(record.events.forgets(write.at) for write in ons):
            yield f"{name} was left on"


def one_owner(record):
    deaths = record.events.deaths
    first_words = {}
    for message in reversed(record.log):
        first_words[message.by_engine] = message.at
    for epoch, at in first_words.items():
        if epoch > 1 and deaths.get(epoch - 1, float("inf")) > at:
            yield f"engine {epoch} spoke at {at:.3f}, while the one before it was alive"


def honest_state(record):
    done = {job for appliance in record.house.appliances.values() for _, job in appliance.jobs}
    for run_id, states in record.states.items():
        for at, state in states:
            status = state["status"]
            reason = "attention" if status in ("needs_attention", "quarantined") else "waiting_for"
            if (
                status in ("waiting", "queued", "needs_attention", "quarantined")
                and not state[reason]
            ):
                yield f"run {run_id} was {status} at {at:.3f}, and did not say for what"
    for run_id, final in record.final.items():
        if final is None:
            continue
        if final["status"] not in FINISHED:
            yield f"run {run_id} never ended: {final['status']}, for {final['waiting_for']}"
        shown = record.states[run_id][-1][1]["status"] if record.states.get(run_id) else None
        if shown not in (None, final["status"]):
            yield f"run {run_id} is {final['status']}, and was last shown as {shown}"
        result = final["result"] or {}
        for step in [step for step, status in result.items() if status == "confirmed"]:
            if step == "light":
                has_evidence = _lamp_reported(record, result["tag"], run_id)
            else:
                has_evidence = f"{result['tag']}/{step}" in done or (
                    # A write that the restored journal has forgotten can tick the counter.
                    step in ("left", "right") and bool(record.events.forgotten)
                )
            if not has_evidence:
                yield f"{step} of run {run_id} is confirmed, and the device never did it"


def _lamp_reported(record, tag, run_id):
    since = record.dispatched_at(tag)
    ends = [at for at, state in record.states.get(run_id, ()) if state["status"] == "completed"]
    until = ends[0] if ends and not record.events.forgotten else float("inf")
    return any(
        message.topic == "home/lamp/state" and message.payload == b"ON"
        for message in record.log
        if since <= message.at <= until
    )


def one_bad_thing_stays_one(record):
    yield from record.events.internal_errors
    for run_id, final in record.final.items():
        if final and final["error"]:
            code = final["error"]["code"]
            if code not in EXPECTED_ERRORS and (final["flow"], code) != (
                "faulty",
                "template_error",
            ):
                yield f"run {run_id} of {final['flow']} ended with {final['error']}"


PROMISES = (
    accepted_means_stored,
    intent_before_effect,
    never_repeated_silently,
    one_command_acts_once,
    an_answer_is_for_one_question,
    a_budget_is_never_overspent,
    an_old_run_does_only_what_is_allowed_today,
    nothing_risky_happens_late,
    a_hold_never_leaves_something_running,
    one_owner,
    honest_state,
    one_bad_thing_stays_one,
)


def broken(record, promises=PROMISES):
    """Each breach, as the promise's name and what happened."""
    return [(promise.__name__, breach) for promise in promises for breach in promise(record)]
