"""Lets `order_by` use an index.

The backend copies each ordering field onto itself, with $addFields, just before $sort. MongoDB
then takes the field for a computed one, and reads and sorts every row to return a page of them.
"""

from typing import Any

from django_mongodb_backend.compiler import SQLCompiler
from django_mongodb_backend.query import MongoQuery


class _Query(MongoQuery):  # type: ignore[misc]
    extra_fields: dict[str, Any] | None

    def get_pipeline(self) -> Any:
        given = self.extra_fields or {}
        self.extra_fields = {name: value for name, value in given.items() if value != f"${name}"}
        return super().get_pipeline()


def install() -> None:
    SQLCompiler.query_class = _Query
