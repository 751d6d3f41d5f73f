"""A run's history, effects and questions as JSON. No token or secret is in any of them."""

from dataclasses import asdict
from typing import Any

from ripresa.engine.effect import Effect
from ripresa.engine.plan import Plan, values_in
from ripresa.engine.run import TOP_SCOPE, Question, Run
from ripresa.engine.views import iso, number
from ripresa.interfaces.panel.backend import Json
from ripresa.journal.artifacts import references
from ripresa.journal.browsing import Entry
from ripresa.language.secrets import HIDDEN
from ripresa.language.steps.control import VariablesStep
from ripresa.language.values import Value


class Discretion:
    """The variables and steps into which a flow puts a secret.

    Redaction knows secrets only as they are written. This covers one that a template has encoded.
    """

    def __init__(self, plan: Plan) -> None:
        self.variables: set[str] = set()
        self.steps: set[str] = set()
        self._assigning: set[str] = set()
        if not plan.definition.secret_names:
            return
        assigned = [*plan.flow.trigger_variables.items(), *plan.flow.variables.items()]
        for step in plan.steps.values():
            assigned += step.variables.items() if isinstance(step, VariablesStep) else ()
        while more := {name for name, value in assigned if self._bears(value)} - self.variables:
            self.variables |= more
        self.steps = {
            path for path, step in plan.steps.items() if any(map(self._bears, values_in(step)))
        }
        self._assigning = {p for p in self.steps if isinstance(plan.steps[p], VariablesStep)}

    @classmethod
    def of(cls, plan: Plan) -> "Discretion":
        if "discretion" not in plan.memo:
            plan.memo["discretion"] = cls(plan)
        found: Discretion = plan.memo["discretion"]
        return found

    def _bears(self, value: Value) -> bool:
        return bool(value.secret_names or value.names & self.variables)

    def hides_output(self, step: str | None) -> bool:
        return step in self._assigning


def variables(run: Run, discretion: Discretion) -> Json:
    return {
        name if owner == TOP_SCOPE else f"{name} ({owner})": (
            HIDDEN if name in discretion.variables else value
        )
        for (owner, name), value in run.variables.items()
    }


def entry(line: Entry, discretion: Discretion) -> Json:
    hidden = line.what == "step" and discretion.hides_output(line.step)
    detail = HIDDEN if hidden else line.detail
    return {"at": iso(line.at), "what": line.what, "step": line.step, "detail": detail}


def effect(row: Effect, discretion: Discretion) -> Json:
    order, hidden = row.order, row.step in discretion.steps
    evidence = row.evidence and asdict(row.evidence) | {"at": iso(row.evidence_at)}
    return {
        "correlation_id": row.correlation_id,
        "step": row.step,
        "kind": order.kind,
        "class": order.effect_class,
        "target": order.label,
        "request": HIDDEN if hidden else order.request,
        "status": row.status,
        "phase": row.phase.value,
        "attempts": row.sends,
        "cost_units": number(order.cost_units),
        "prepared_at": iso(row.prepared_at),
        "sent_at": iso(row.sent_at),
        "witness_before": row.witness_before,
        # A device may repeat what it was sent.
        "evidence": evidence | {"detail": HIDDEN} if evidence and hidden else evidence,
        "progress": row.progress,
        "result": row.result,
        "error": row.error and {"code": row.code, "message": row.error},
    }


def question(asked: Question, discretion: Discretion) -> Json:
    detail: Json = {
        key: iso(value) if key.endswith("_at") else value for key, value in asked.detail.items()
    }
    if detail.get("evidence") and asked.step in discretion.steps:
        detail["evidence"] = detail["evidence"] | {"detail": HIDDEN}
    return {
        f"{asked.kind}_id": asked.id,
        "kind": asked.kind,
        "run_id": asked.run_id,
        "flow": asked.flow,
        "step": asked.step,
        "cause": asked.cause,
        "title": asked.title,
        "message": asked.message,
        "choices": asked.choices,
        "approvers": asked.approvers,
        "detail": detail,
        "asked_at": iso(asked.asked_at),
        "until": iso(asked.until),
        "answer": asked.answer,
        "by": asked.by,
        "comment": asked.comment,
        "answered_at": iso(asked.answered_at),
    }


def artifacts(effects: list[Effect]) -> list[Json]:
    found: dict[str, Any] = {}
    for row in effects:
        for reference in references(row.result):
            facts = {key: reference[key] for key in ("size_bytes", "media_type")}
            found[reference["artifact"]] = {
                "sha256": reference["artifact"],
                "step": row.step,
                "source": row.order.label,
            } | facts
    return list(found.values())
