"""The statements that are run for every step, each built once."""

from functools import reduce
from operator import and_
from typing import Any

from peewee import SQL, Field

from ripresa.journal.database import Statement
from ripresa.journal.models import Table

PARAMETER = SQL("?")


def _fields(table: type[Table]) -> list[Field]:
    return list(table._meta.sorted_fields)


def _matching(fields: tuple[Any, ...]) -> Any:
    return reduce(and_, [field == PARAMETER for field in fields])


def upsert(table: type[Table]) -> Statement:
    """Takes every column, in the order in which the model declares them."""
    return Statement(
        lambda: table.insert(dict.fromkeys(_fields(table), PARAMETER)).on_conflict_replace()
    )


def update(table: type[Table], first: Any) -> Statement:
    """Takes the columns from `first` on, and then the primary key."""
    names = [field.name for field in _fields(table)]
    values = dict.fromkeys(_fields(table)[names.index(first.name) :], PARAMETER)
    return Statement(lambda: table.update(values).where(table._meta.primary_key == PARAMETER))


def select(columns: tuple[Any, ...], *by: Any) -> Statement:
    return Statement(lambda: by[0].model.select(*columns).where(_matching(by)))


def delete(*by: Any) -> Statement:
    return Statement(lambda: by[0].model.delete().where(_matching(by)))
