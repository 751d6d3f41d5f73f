"""The journal, with the little of it that is kept in memory."""

import logging
from collections import OrderedDict

from ripresa.engine.plan import Plan
from ripresa.engine.run import Run
from ripresa.journal import checkpoints
from ripresa.journal.journal import Journal
from ripresa.language.definition import Definition
from ripresa.language.flow import Flow

log = logging.getLogger(__name__)

# A parked run costs a row. Only those that moved last stay in memory.
CACHED_RUNS = 600
CACHED_PLANS = 32


class Store:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        # Each flow's present definition, once the journal has it.
        self.current: dict[str, Definition] = {}
        self.counts = journal.counts()
        self._runs: OrderedDict[str, Run] = OrderedDict()
        self._plans: dict[str, Plan] = {}
        self._unreadable: dict[str, str] = {}

    def run(self, run_id: str, *, keep: bool = True) -> Run | None:
        if run := self._runs.get(run_id):
            return run
        run = checkpoints.load(self.journal, run_id)
        if run:
            self.plan(run.definition)
            if reason := self._unreadable.get(run.definition):
                run.damage, run.strands, run.effects = reason, {}, {}
            if keep:
                self.keep(run)
        return run

    def keep(self, run: Run) -> None:
        self._runs[run.id] = run
        self._runs.move_to_end(run.id)
        if len(self._runs) > CACHED_RUNS:
            self._runs.popitem(last=False)

    def forget(self, run_id: str) -> None:
        self._runs.pop(run_id, None)

    def forget_all(self) -> None:
        """For when the journal has changed under the runs in memory."""
        self._runs.clear()
        self.counts = self.journal.counts()

    def plan(self, definition_hash: str) -> Plan:
        if plan := self._plans.get(definition_hash):
            return plan
        if len(self._plans) >= len(self.current) + CACHED_PLANS:
            wanted = {definition.hash for definition in self.current.values()}
            self._plans = {key: plan for key, plan in self._plans.items() if key in wanted}
        plan = self._plans[definition_hash] = Plan(self._definition(definition_hash))
        return plan

    def _definition(self, definition_hash: str) -> Definition:
        for definition in self.current.values():
            if definition.hash == definition_hash:
                return definition
        try:
            flow = Definition.from_document("", self.journal.document(definition_hash) or "").flow
        except ValueError as error:
            reason = " ".join(str(error).split())[:200]
            self._unreadable[definition_hash] = f"its pinned definition does not load ({reason})"
            flow = Flow.model_construct(sequence=())
        return Definition("", flow, self.journal.document(definition_hash) or "{}", definition_hash)
