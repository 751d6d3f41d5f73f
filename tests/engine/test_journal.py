"""The schema, and the plans of the statements that every step runs."""

import re
import sqlite3
from contextlib import closing

from peewee import SqliteDatabase

from ripresa.journal import checkpoints, journal
from ripresa.journal.database import Statement
from ripresa.journal.models import TABLES

SCHEMA = "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL"


def fresh(tmp_path):
    journal.Journal(tmp_path / "journal.db").close()
    return closing(sqlite3.connect(tmp_path / "journal.db"))


def test_the_migrations_build_what_the_models_describe(tmp_path):
    def normalised(rows):
        return {re.sub(r"\s", "", sql) for (sql,) in rows}

    described = SqliteDatabase(":memory:")
    with described.bind_ctx(TABLES), fresh(tmp_path) as migrated:
        described.create_tables(TABLES)
        assert normalised(migrated.execute(SCHEMA)) == normalised(described.execute_sql(SCHEMA))


def test_no_statement_reads_a_whole_table(tmp_path):
    statements = [
        value.sql
        for module in (checkpoints, journal)
        for value in vars(module).values()
        if isinstance(value, Statement)
    ]
    assert len(statements) > 30
    with fresh(tmp_path) as database:
        for sql in statements:
            plan = database.execute(f"EXPLAIN QUERY PLAN {sql}", [1] * sql.count("?")).fetchall()
            scans = [row for row in plan if re.fullmatch(r"SCAN \w+", row[3])]
            # There are as many rows in `flows` as files in the folder.
            assert not scans or 'FROM "flows"' in sql, sql


def test_a_new_journal_has_the_small_pages_that_spare_an_sd_card(tmp_path):
    journal.Journal(tmp_path / "journal.db").close()
    with closing(sqlite3.connect(tmp_path / "journal.db")) as file:
        assert file.execute("PRAGMA page_size").fetchone() == (2048,)
