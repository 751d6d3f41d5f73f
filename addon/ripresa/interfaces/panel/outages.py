"""When the engine was not running, for the timelines of the runs that lived through it."""

from typing import Any

from ripresa.engine.views import iso
from ripresa.journal.journal import Journal
from ripresa.runtime.loop import Work
from ripresa.runtime.runtime import Runtime
from ripresa.runtime.transaction import Transaction

NOTE = "outages"
MAX_KEPT = 200


def note_this_start(runtime: Runtime) -> None:
    boot = runtime.boot

    def note(world: Transaction) -> None:
        outage = [boot.last_seen, runtime.started_at, boot.stopped_cleanly]
        world.set_note(NOTE, [*(world.journal.note(NOTE) or []), outage][-MAX_KEPT:])

    if boot.last_seen is not None and runtime.store.counts.total():
        runtime.loop.submit(Work(note))


def between(journal: Journal, since: float, until: float) -> list[dict[str, Any]]:
    return [
        {
            "from": iso(began),
            "at": iso(ended),
            "outage_s": round(max(ended - began, 0), 1),
            "clean_stop": clean,
        }
        for began, ended, clean in journal.note(NOTE) or []
        if since < ended <= until
    ]
