from typing import Any

from django.db.models import Lookup
from django_mongodb_backend.fields import ArrayField
from django_mongodb_backend.operations import DatabaseOperations

# The backend runs each text lookup as a regular expression, and escapes the text for all but
# `iexact`, which is left with the escaping of SQL's LIKE.
DatabaseOperations.prep_for_iexact_query = DatabaseOperations.prep_for_like_query


@ArrayField.register_lookup
class Has(Lookup[Any]):
    """`keys__has="A"`: MongoDB's plain match on an array, which uses an index."""

    lookup_name = "has"
    prepare_rhs = False

    def as_mql(self, compiler: Any, connection: Any, **_options: Any) -> dict[str, Any]:
        return {self.lhs.as_mql(compiler, connection): {"$eq": self.rhs}}
