"""Fills a journal with copies of its finished runs, far quicker than running them."""

import sqlite3
from contextlib import closing
from itertools import cycle

from ripresa.journal.models import RUN_PARTS


def grow(path, total):
    """Multiplies the runs of a stopped engine's journal, and makes them a day older."""
    with closing(sqlite3.connect(path, isolation_level=None)) as journal:
        multiply(journal, total)
        # Runs that ended within the hour would all be published again at the start.
        journal.execute("UPDATE runs SET finished_at = finished_at - 86400")


def multiply(connection, total):
    """Until there are `total` runs. The copies' IDs sort before every real one."""
    originals = connection.execute(
        "SELECT id FROM runs WHERE finished_at IS NOT NULL AND id > '00Z'"
    ).fetchall()
    [(present,)] = connection.execute("SELECT COUNT(*) FROM runs")
    connection.execute("BEGIN")
    connection.execute("CREATE TEMP TABLE copies (new TEXT, old TEXT)")
    pairs = zip(range(present, total), cycle(originals))
    connection.executemany(
        "INSERT INTO copies VALUES (?, ?)", ((f"{number:026}", old) for number, (old,) in pairs)
    )
    for table in ("runs", *(part._meta.table_name for part in RUN_PARTS)):
        owner = "id" if table == "runs" else "run_id"
        special = {owner: "new", "data": "replace(data, old, new)"}
        if table == "questions":
            special["id"] = "new || id"
        columns = [name for _, name, *_ in connection.execute(f"PRAGMA table_info({table})")]
        values = ", ".join(special.get(name, f'"{name}"') for name in columns)
        connection.execute(
            f"INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN {table} ON {owner} = old"
        )
    connection.execute(
        "INSERT INTO keys SELECT new || key, new, flow, input_hash"
        " FROM keys JOIN copies ON run_id = old"
    )
    connection.execute("DROP TABLE copies")
    connection.execute("COMMIT")
