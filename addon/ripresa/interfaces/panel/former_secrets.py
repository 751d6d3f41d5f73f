"""Keeps a secret hidden after it has changed, for as long as a run from its time is stored."""

from typing import Any

from pydantic_core import to_jsonable_python

from ripresa.journal import browsing
from ripresa.runtime.loop import Work
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.transaction import Transaction

# The values that flows use now, and each former one with the newest run that may hold it.
NOTE = "secrets"


def keep_hidden(runtime: Runtime) -> None:
    """Before the runtime starts, so that nothing is shown without them."""
    library, journal = runtime.library, runtime.journal
    nothing: dict[str, list[Any]] = {"used": [], "former": []}

    def still_held(former: list[Any]) -> list[Any]:
        return [
            [value, newest]
            for value, newest in former
            if newest and browsing.newest_runs(journal, 1, before=newest + browsing.AFTER_ALL)
        ]

    def note(world: Transaction) -> None:
        before = journal.note(NOTE) or nothing
        flows = library.flows.values() if library.secrets else ()
        names = {name for flow in flows for name in flow.secret_names} & library.secrets.keys()
        used = to_jsonable_python([library.secrets[name] for name in sorted(names)])
        retired = [[value, journal.last_run()] for value in before["used"] if value not in used]
        after = {"used": used, "former": still_held(before["former"] + retired)}
        if after != before:
            world.set_note(NOTE, after)

    stored, present = journal.note(NOTE) or nothing, dict(library.secrets)
    former = [value for value, _ in still_held(stored["former"])]
    library.secrets.replace({NOTE: stored["used"] + former})
    library.secrets.replace(present)
    runtime.flows.listeners.append(lambda _: runtime.loop.submit(Work(note, alone=True)))
