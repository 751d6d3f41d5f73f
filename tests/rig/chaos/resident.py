"""Someone who starts flows and answers questions, not always well."""

import json

from rig.chaos.house import VALVES


class Resident:
    """`publish(topic, payload, retain)` sends at QoS 1; `retained(topic)` reads a payload."""

    def __init__(self, random, flows, publish, retained, *, pace=1):
        self._random = random
        self._flows = flows
        self._publish = publish
        self._retained = retained
        self._pace = pace
        self._requests = 0
        self._keyed = []
        self._answers = []
        # What Anna's phone has been sent, by question.
        self.tokens = {}

    def send(self, verb, *, retain=False, **fields):
        self._requests += 1
        payload = json.dumps({"request_id": f"r{self._requests}", **fields})
        self._publish(f"ripresa/cmd/{verb}", payload.encode(), retain)
        return f"r{self._requests}"

    def _start(self):
        given = {"tag": f"t{self._requests}", "pace": self._pace}
        given["valve"] = self._random.choice(VALVES)
        return {"flow": self._random.choice(self._flows), "input": given}

    def start_a_flow(self):
        fields = self._start()
        guard = self._random.choice([None, None, "idempotency_key", "command_id"])
        if guard:
            fields[guard] = fields["input"]["tag"]
            self._keyed.append(fields)
        self.send("dispatch", **fields)

    def start_it_again(self):
        if self._keyed:
            self.send("dispatch", **self._random.choice(self._keyed))

    def retain_a_command(self):
        self.send("dispatch", retain=True, **self._start())

    def send_nonsense(self):
        verb = self._random.choice(["dispatch", "approve", "signal", "dance"])
        payloads = [b"", b"\xff\xfe", b"[" * 500, b'{"flow": 7, "input": []}', b'{"flow": "none"}']
        self._publish(f"ripresa/cmd/{verb}", self._random.choice(payloads), False)

    def _listed(self, topic, key):
        payload = self._retained(f"ripresa/{topic}")
        return json.loads(payload)[key] if payload else []

    def _answer(self, verb, **fields):
        question_id = fields.get("approval_id") or fields["hold_id"]
        if question_id in self.tokens and self._random.random() < 0.7:
            fields["token"] = self.tokens[question_id]
        self._answers.append((verb, fields))
        self.send(verb, **fields)

    def answer_approvals(self):
        for question in self._listed("approvals", "pending"):
            verb = "deny" if self._random.random() < 0.1 else "approve"
            self._answer(verb, approval_id=question["approval_id"])

    def answer_holds(self):
        for hold in self._listed("attention", "held"):
            choices = hold["choices"]
            choice = self._random.choice([*choices, *choices[:2] * 2])
            self._answer("resolve", hold_id=hold["hold_id"], choice=choice)

    def answer_again(self):
        if self._answers:
            verb, fields = self._random.choice(self._answers)
            self.send(verb, **fields)

    def knock(self):
        if "listen" in self._flows:
            self.send("signal", flow="listen", name="knock", data=f"k{self._requests}")

    def interfere(self):
        flow = self._random.choice(self._flows)
        verb = self._random.choice(["cancel", "pause", "resume", "resume", "retry", "retry"])
        state = self._retained(f"ripresa/flows/{flow}/state")
        if last := state and json.loads(state)["last_run"]:
            self.send(verb, run_id=last["run_id"])
