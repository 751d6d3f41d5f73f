"""What a bystander knows of a history: the broker's traffic, and what the devices did."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic_core import from_json

FINISHED = ("completed", "failed", "cancelled")


def unfinished(retained):
    """The runs that the broker shows as under way."""
    return [
        topic.split("/")[2]
        for topic, payload in retained.items()
        if topic.startswith("ripresa/runs/") and topic.endswith("/state")
        if payload and from_json(payload)["status"] not in FINISHED
    ]


class Command(NamedTuple):
    at: float
    verb: str
    fields: dict
    retained: bool


class Write(NamedTuple):
    at: float
    device: str
    tag: str
    step: str
    run_id: str
    correlation_id: str
    qos: int


@dataclass
class Events:
    """What was done to the home, as far as a promise makes an exception for it."""

    # When each life of the engine was ended, by epoch.
    deaths: dict = field(default_factory=dict)
    # From each backup that was restored until its restore.
    forgotten: list = field(default_factory=list)
    rollbacks: list = field(default_factory=list)
    # When the file of `dose` was saved, and the step that it then had.
    edits: list = field(default_factory=list)
    # From and until when the engine's connection was dead without its knowing.
    stalls: list = field(default_factory=list)
    daily_cost_units: int | None = None
    tokens: dict = field(default_factory=dict)
    # What was on after the home had healed and then nobody had answered for minutes.
    left_running: list = field(default_factory=list)
    internal_errors: list = field(default_factory=list)

    def forgets(self, at):
        return any(backup <= at <= restore for backup, restore in self.forgotten)

    def forgets_between(self, since, until):
        return any(since <= restore and backup <= until for backup, restore in self.forgotten)


class Record:
    def __init__(self, log, house, events):
        self.log, self.house, self.events = log, house, events
        self.commands = {}
        self.replies = []
        self.writes = []
        # Each by run: every state that was published, and the answer to the last `status`.
        self.states = defaultdict(list)
        self.final = {}
        self.first_seen = {}
        # By ID: when it was first shown, its run, and its message or cause.
        self.questions = {}
        self.dose_hashes = []
        self.read(log)

    def read(self, messages):
        for message in messages:
            if message.topic.startswith("ripresa/") and message.payload:
                self._take(message, message.topic.split("/")[1:])
            elif message.topic.endswith("/set"):
                self._take_write(message)

    def _take(self, message, levels):
        at, payload = message.at, message.payload
        match levels:
            case ["runs", run_id, "state"]:
                self._take_state(at, run_id, from_json(payload))
            case ["cmd", verb] if payload.startswith(b'{"request_id"'):
                fields = from_json(payload)
                self.commands[fields["request_id"]] = Command(at, verb, fields, message.retained)
            case ["reply", request_id]:
                self._take_reply(at, self.commands[request_id], from_json(payload))
            case ["approvals"]:
                for one in from_json(payload)["pending"]:
                    self._asked(at, one["approval_id"], one["run_id"], one["message"])
            case ["attention"]:
                for one in from_json(payload)["held"]:
                    self._asked(at, one["hold_id"], one["run_id"], one["cause"])
            case ["flows", "dose", "state"]:
                self.dose_hashes.append((at, from_json(payload)["definition_hash"]))

    def _asked(self, at, question_id, run_id, about):
        self.questions.setdefault(question_id, (at, run_id, about))

    def _take_state(self, at, run_id, state):
        self.first_seen.setdefault(run_id, at)
        self.states[run_id].append((at, state))
        if (wait := state["waiting_for"]) and wait["kind"] == "approval":
            self._asked(at, wait["approval_id"], run_id, wait["message"])

    def _take_reply(self, at, command, reply):
        self.replies.append((at, command, reply))
        if command.verb == "status":
            self.final[command.fields["run_id"]] = reply.get("run")
        elif reply["ok"]:
            self.first_seen.setdefault(reply["run_id"], at)

    def _take_write(self, message):
        tag, step = from_json(message.payload)["job"].split("/")
        correlation_id = message.correlation_data.decode()
        run_id, device = correlation_id.partition("-")[0], message.topic.split("/")[1]
        self.first_seen.setdefault(run_id, message.at)
        self.writes.append(
            Write(message.at, device, tag, step, run_id, correlation_id, message.qos)
        )

    def said(self, *verbs):
        return [command for command in self.commands.values() if command.verb in verbs]

    def choices(self, run_ids, *choices):
        """For each hold of these runs to which someone sent such a choice, when they first did."""
        first = {}
        for command in self.said("resolve"):
            hold_id = command.fields["hold_id"]
            if command.fields["choice"] in choices and self.questions[hold_id][1] in run_ids:
                first.setdefault(hold_id, command.at)
        return list(first.values())

    def orders(self, run_ids, *verbs):
        """When someone sent such a command to one of these runs."""
        return [one.at for one in self.said(*verbs) if one.fields["run_id"] in run_ids]

    def family(self, tag):
        """Every run that may be the work of one dispatch: its own, its children, its restarts."""
        root = tag.partition("-")[0]
        runs = {write.run_id for write in self.writes if write.tag.partition("-")[0] == root}
        for _, command, reply in self.replies:
            if reply["ok"] and command.fields.get("input", {}).get("tag") == root:
                runs.add(reply["run_id"])
        parents = {self.states[run][0][1]["parent_run_id"] for run in runs if self.states[run]}
        return runs | parents

    def dispatched_at(self, tag):
        root = tag.partition("-")[0]
        return min(one.at for one in self.said("dispatch") if one.fields["input"]["tag"] == root)

    def trace(self):
        events = self.events
        lines = [(at, f"-- engine {epoch} dies") for epoch, at in events.deaths.items()]
        lines += [(at, "-- the broker loses power") for at in events.rollbacks]
        lines += [(since, f"-- stall until {until:.3f}") for since, until in events.stalls]
        lines += [
            (at, f"-- restore of the backup from {made:.3f}") for made, at in events.forgotten
        ]
        lines += [(at, f"-- edit: {version}") for at, version in events.edits]
        for appliance in self.house.appliances.values():
            lines += [(at, f"-- {appliance.name} does {job}") for at, job in appliance.jobs]
        sent = [(m.at, f"{m.topic} {m.payload.decode(errors='replace')}") for m in self.log]
        for at, line in sorted(sent + lines, key=lambda line: line[0]):
            yield f"{at:9.3f} {line}"
