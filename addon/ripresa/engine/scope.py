"""Variables, by Home Assistant's rules.

Assigning updates the nearest scope that has the name, and otherwise the top level. An item of
`for_each` is a top level of its own, because its siblings run at the same time.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import to_json

from ripresa.engine.run import TOP_SCOPE, Run, Strand

_MISSING: Any = object()


def lineage(run: Run, strand: Strand) -> Iterator[Strand]:
    yield strand
    while strand.parent is not None:
        strand = run.strands[strand.parent]
        yield strand


def visible(run: Run, strand: Strand, names: Iterable[str]) -> dict[str, Any]:
    """Those of the names that the strand can see, with their values."""
    found = {}
    for name in names:
        value = _look_up(run, strand, name)
        if value is not _MISSING:
            found[name] = value
    return found


def _look_up(run: Run, strand: Strand, name: str) -> Any:
    if name == "run":
        return {"id": run.id, "flow": run.flow, "ending": run.ending and run.ending.kind}
    for owner in lineage(run, strand):
        if name == "repeat" and (loop := _loop(run, owner)):
            return loop
        if name in owner.locals:
            return owner.locals[name]
        if owner.private and (owner.id, name) in run.variables:
            return run.variables[owner.id, name]
    value = run.variables.get((TOP_SCOPE, name), _MISSING)
    return _built_in(run, name) if value is _MISSING else value


def _built_in(run: Run, name: str) -> Any:
    if name == "context":
        return {"id": run.id, "parent_id": run.parent, "user_id": None}
    if name == "this":
        return {"entity_id": f"script.{run.flow}", "state": "on", "attributes": {}}
    return _MISSING


def _loop(run: Run, strand: Strand) -> dict[str, Any] | None:
    for frame in reversed(strand.frames):
        if frame.state and "round" in frame.state:
            return repeat_variable(run, frame.state, frame.state["round"])
    return None


def repeat_variable(run: Run, state: dict[str, Any], index: int) -> dict[str, Any]:
    variable: dict[str, Any] = {"first": index == 1, "index": index}
    if "count" in state:
        variable["last"] = index == state["count"]
    if "items" in state:
        variable["item"] = run.cells[state["items"]][index - 1]
    return variable


def home_of(run: Run, strand: Strand, name: str) -> int:
    """The scope that an assignment writes to."""
    fallback = TOP_SCOPE
    for owner in lineage(run, strand):
        if owner.private:
            if (owner.id, name) in run.variables:
                return owner.id
            if fallback == TOP_SCOPE:
                fallback = owner.id
    return TOP_SCOPE if (TOP_SCOPE, name) in run.variables else fallback


def size_of(name: str, value: Any) -> int:
    """What one variable adds to the compact JSON of them all, its comma included."""
    return len(to_json({name: value})) - 1


def state_bytes_with(run: Run, sizes: dict[tuple[int, str], int]) -> int:
    """The size of the run's variables, were these entries stored."""
    # An empty mapping is two braces. Any other is one brace and its entries, whose last comma
    # stands for the other brace.
    total = run.usage.state_bytes if run.sizes else 1
    total += sum(size - run.sizes.get(key, 0) for key, size in sizes.items())
    return max(total, 2)


def store(run: Run, key: tuple[int, str], value: Any, size: int) -> None:
    if key[0] != TOP_SCOPE and key not in run.sizes:
        run.strands[key[0]].own_variables.append(key[1])
        run.touch(run.strands[key[0]])
    # Equal sizes first: that also tells True from 1 and 1 from 1.0.
    if run.sizes.get(key) == size and to_json(run.variables[key]) == to_json(value):
        return
    run.usage.state_bytes = state_bytes_with(run, {key: size})
    run.variables[key] = value
    run.sizes[key] = size
    run.changes.variables.add(key)
    run.changes.any = True


def drop(run: Run, scope: int) -> None:
    for key in [(scope, name) for name in run.strands[scope].own_variables]:
        run.usage.state_bytes = max(run.usage.state_bytes - run.sizes.pop(key), 2)
        del run.variables[key]
        run.changes.variables.add(key)
