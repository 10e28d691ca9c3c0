from typing import Any

from django.db.models import Lookup
from django_mongodb_backend.fields import ArrayField


@ArrayField.register_lookup
class Has(Lookup[Any]):
    """`keys__has="A"`: MongoDB's plain match on an array, which uses an index."""

    lookup_name = "has"
    prepare_rhs = False

    def as_mql(self, compiler: Any, connection: Any, **_options: Any) -> dict[str, Any]:
        return {self.lhs.as_mql(compiler, connection): {"$eq": self.rhs}}
