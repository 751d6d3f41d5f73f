"""Flows as the panel lists and shows them."""

from ripresa.engine.views import iso
from ripresa.interfaces.overview import UNFINISHED
from ripresa.interfaces.panel import outline, run_list
from ripresa.interfaces.panel.backend import Json
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.transaction import Transaction

RECENT_RUNS = 5


def names(runtime: Runtime) -> list[str]:
    return sorted({*runtime.store.current, *runtime.library.errors}, key=str.casefold)


def summary(runtime: Runtime, world: Transaction, name: str) -> Json:
    plan, last = world.current(name), name and world.journal.last_run(name)
    error = world.flow_error(name)
    return {
        "flow": name,
        "title": run_list.title(world, name),
        "description": plan and plan.flow.description,
        "active": world.count(name, UNFINISHED),
        "last_run": run_list.line(world, last) if last else None,
        "next_run_at": iso(runtime.flows.next_run_at.get(name)),
        "definition_hash": plan and plan.hash,
        "error": error and error.replace(f"{runtime.library.folder}/", ""),
    }


def details(world: Transaction, name: str) -> Json:
    plan = world.current(name)
    return {
        "fields": plan.flow.fields if plan else {},
        "outline": outline.tree(plan) if plan else [],
        "runs": run_list.search(world, run_list.Search(flow=name, limit=RECENT_RUNS))["runs"],
    }
