"""Unique indexes that queries can use.

The backend makes each one partial, by `$type`, to allow many nulls. MongoDB uses such an index only
for a query that has the same `$type` in it, which none has. Migrations import this module.
"""

from typing import Any

from django.db import migrations
from pymongo.collection import Collection

_STAND_IN = "stand_in_for_"


def make_unique_indexes_whole(*collections: str) -> migrations.RunPython:
    """For collections whose unique fields are never null. It can be stopped and run again."""

    def run(_apps: Any, schema_editor: Any) -> None:
        for name in collections:
            _rebuild(schema_editor.connection.database[name])

    return migrations.RunPython(run, migrations.RunPython.noop)


def is_partial_by_type(index: dict[str, Any]) -> bool:
    conditions = index.get("partialFilterExpression", {}).values()
    return {operator for condition in conditions for operator in condition} == {"$type"}


def _rebuild(collection: Collection[Any]) -> None:
    # Servers may be writing. The stand-in runs backwards, since no two indexes may be alike.
    for name, index in collection.index_information().items():
        if is_partial_by_type(index):
            collection.create_index(_reversed(index), name=_STAND_IN + name, unique=True)
            collection.drop_index(name)
    for name, index in collection.index_information().items():
        if name.startswith(_STAND_IN):
            original = name.removeprefix(_STAND_IN)
            collection.create_index(_reversed(index), name=original, unique=True)
            collection.drop_index(name)


def _reversed(index: dict[str, Any]) -> list[tuple[str, int]]:
    return [(field, -direction) for field, direction in index["key"]]
