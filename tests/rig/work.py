"""Counts the work that the engine of a `home` does, which no load on the machine can change."""

import sys
from collections import Counter
from contextlib import contextmanager


@contextmanager
def counting(home):
    """The lines of Python, the steps of SQLite in hundreds, and the bytes written."""
    journal, counts = home.runtime.journal, Counter()
    write, connection = journal.write, journal.connection

    def counting_write(statement, *values):
        counts["bytes"] += sum(len(str(value)) for value in values)
        return write(statement, *values)

    def trace(frame, event, _):
        counts["lines"] += 1
        return trace if "/ripresa/" in frame.f_code.co_filename else None

    journal.write, before = counting_write, sys.gettrace()
    connection.set_progress_handler(lambda: counts.update(["sqlite"]), 100)
    sys.settrace(trace)
    try:
        yield counts
    finally:
        sys.settrace(before)
        connection.set_progress_handler(None, 0)
        del journal.write
