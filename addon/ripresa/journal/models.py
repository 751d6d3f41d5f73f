"""The journal's tables. A change here needs a new file in `migrations/`; a test compares them.

What is looked up or sorted by has a column. The rest of each record is JSON in `data`. Tables of
long rows keep their rowid: without one, a row over a quarter of a page takes a whole page more.
"""

from peewee import (
    BooleanField,
    CompositeKey,
    FloatField,
    IntegerField,
    Model,
    SqliteDatabase,
    TextField,
)

# Only for building SQL. Each journal runs the statements on a connection of its own.
_DIALECT = SqliteDatabase(None)


class Table(Model):
    class Meta:
        database = _DIALECT


class Definitions(Table):
    """Pinned definitions, by hash."""

    hash = TextField(primary_key=True)
    document = TextField()


class Flows(Table):
    """The last good version of each flow, which stands in while its file is broken."""

    name = TextField(primary_key=True)
    definition = TextField()


class Runs(Table):
    id = TextField(primary_key=True)
    flow = TextField()
    status = TextField()
    finished_at = FloatField(null=True)
    created_at = FloatField()
    # From here on, columns change with any step and are in no index.
    definition = TextField()
    pins = TextField()
    key = TextField(null=True)
    updated_at = FloatField()
    # The lease epoch that last advanced it.
    epoch = IntegerField()
    checkpoint_version = IntegerField()
    data = TextField()

    class Meta:
        indexes = ((("status", "flow", "id"), False), (("flow", "id"), False))


class Strands(Table):
    run_id = TextField()
    id = IntegerField()
    # The shared thing that it waits for, or "process" if a restart must pick it up.
    waits_on = TextField(null=True)
    since = FloatField()
    data = TextField()

    class Meta:
        without_rowid = True
        primary_key = CompositeKey("run_id", "id")


class Variables(Table):
    run_id = TextField()
    scope = IntegerField()
    name = TextField()
    data = TextField()

    class Meta:
        without_rowid = True
        primary_key = CompositeKey("run_id", "scope", "name")


class Cells(Table):
    """A run's other large parts: input, result, loop items, signals, undo steps."""

    run_id = TextField()
    name = TextField()
    data = TextField()

    class Meta:
        without_rowid = True
        primary_key = CompositeKey("run_id", "name")


class Timers(Table):
    # Empty for the timers of the whole home.
    run_id = TextField()
    name = TextField()
    due = FloatField(index=True)
    # While the clock is not trusted: when it is due by the last clock that was.
    anchor = FloatField(null=True)

    class Meta:
        without_rowid = True
        primary_key = CompositeKey("run_id", "name")


class Ledger(Table):
    run_id = TextField()
    number = IntegerField()
    open = BooleanField()
    data = TextField()

    class Meta:
        primary_key = CompositeKey("run_id", "number")


class Questions(Table):
    """Approvals and holds."""

    id = TextField(primary_key=True)
    run_id = TextField(index=True)
    kind = TextField()
    pending = BooleanField()
    data = TextField()


class History(Table):
    """One row each time a run is stored: a list of [time, what, step, detail]."""

    run_id = TextField()
    revision = IntegerField()
    data = TextField()

    class Meta:
        primary_key = CompositeKey("run_id", "revision")


class Keys(Table):
    """Idempotency keys. They outlive their runs."""

    key = TextField(primary_key=True)
    run_id = TextField()
    flow = TextField()
    input_hash = TextField()

    class Meta:
        without_rowid = True


class Receipts(Table):
    """Replies to commands that may come again."""

    id = TextField(primary_key=True)
    digest = TextField()
    at = FloatField()
    data = TextField()

    class Meta:
        without_rowid = True


class Targets(Table):
    name = TextField(primary_key=True)
    issued = IntegerField()
    sent = IntegerField()
    holder = TextField(null=True)
    quiet_at = FloatField()

    class Meta:
        without_rowid = True


class RunArtifacts(Table):
    run_id = TextField()
    sha256 = TextField(index=True)

    class Meta:
        table_name = "run_artifacts"
        without_rowid = True
        primary_key = CompositeKey("run_id", "sha256")


class Notes(Table):
    """Small facts that belong to no run: today's usage, what each trigger last saw."""

    name = TextField(primary_key=True)
    data = TextField()

    class Meta:
        without_rowid = True


Runs.add_index(Runs.index(Runs.finished_at, where=Runs.finished_at.is_null(False)))
Strands.add_index(
    Strands.index(Strands.waits_on, Strands.since, where=Strands.waits_on.is_null(False))
)
Ledger.add_index(Ledger.index(Ledger.run_id, Ledger.number, name="ledger_open", where=Ledger.open))
Questions.add_index(Questions.index(Questions.kind, Questions.id, where=Questions.pending))

# The tables that go when a run is pruned, each by its `run_id`.
RUN_PARTS = (Strands, Variables, Cells, Timers, Ledger, Questions, History, RunArtifacts)
TABLES = (Definitions, Flows, Runs, *RUN_PARTS, Keys, Receipts, Targets, Notes)
