"""What a run's history adds up to: the steps that it passed, and the runs that it started."""

from collections import Counter
from dataclasses import dataclass, field

from ripresa.journal.browsing import Entry
from ripresa.language.steps.base import Step
from ripresa.runtime.store import Store


@dataclass
class PathTaken:
    # How far the history has been read.
    revision: int = 0
    finished: Counter[str] = field(default_factory=Counter)
    entered: set[str] = field(default_factory=set)
    children: dict[str, None] = field(default_factory=dict)
    # When it left each earlier definition, and that definition's steps, if it is still stored.
    migrations: list[tuple[float, dict[str, Step]]] = field(default_factory=list)

    def add(self, entry: Entry, store: Store) -> None:
        if entry.step:
            self.entered.add(entry.step)
            self.finished[entry.step] += entry.what == "step"
        if entry.what == "started":
            self.children |= dict.fromkeys(entry.detail["runs"])
        elif entry.what == "migrated":
            old, new = (_steps(store, entry.detail[end]) for end in ("from", "to"))
            self.migrations.append((entry.at, old))
            self._move(old, new)

    def _move(self, old: dict[str, Step], new: dict[str, Step]) -> None:
        """An edit shifts paths. A step keeps its past if its `id` or its whole text is the same."""
        places: dict[str, list[str]] = {}
        for path, step in new.items():
            places.setdefault(_identity(step), []).append(path)
        moved = {
            path: same.pop(0) for path, step in old.items() if (same := places.get(_identity(step)))
        }
        self.entered = {moved[path] for path in self.entered if path in moved}
        self.finished = Counter({moved[p]: n for p, n in self.finished.items() if p in moved})

    def earlier_step(self, entry: Entry) -> Step | None:
        """The step that an entry means, if it is from before a migration."""
        steps = next((steps for at, steps in self.migrations if entry.at < at), {})
        return steps.get(entry.step or "")


def _steps(store: Store, definition_hash: str) -> dict[str, Step]:
    return store.plan(definition_hash).steps if store.journal.document(definition_hash) else {}


def _identity(step: Step) -> str:
    return step.id or step.model_dump_json(exclude_defaults=True)
