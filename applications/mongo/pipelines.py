"""Lets `order_by` use an index, and `only` and `defer` leave fields in MongoDB.

The backend copies each ordering field onto itself, with $addFields, just before $sort. MongoDB
then takes the field for a computed one, and reads and sorts every row to return a page of them.
It also fetches deferred fields, though a revision or a waiting change can take 15 MiB.
"""

from typing import Any

from django_mongodb_backend.compiler import SQLCompiler
from django_mongodb_backend.query import MongoQuery


class _Query(MongoQuery):  # type: ignore[misc]
    extra_fields: dict[str, Any] | None

    def get_pipeline(self) -> Any:
        given = self.extra_fields or {}
        self.extra_fields = {name: value for name, value in given.items() if value != f"${name}"}
        pipeline, deferred = super().get_pipeline(), self._deferred_columns()
        # Last, since a sort that came after it could use no index.
        return [*pipeline, {"$unset": deferred}] if deferred else pipeline

    def _deferred_columns(self) -> list[str]:
        wanted = self.query.default_cols and self.query.get_select_mask()
        fields = self.query.get_meta().concrete_fields if wanted else ()
        return [field.column for field in fields if field not in wanted]


def install() -> None:
    SQLCompiler.query_class = _Query
