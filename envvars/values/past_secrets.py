"""Which plain values of the past would give away what has become a secret since."""

from collections.abc import Iterable
from functools import cached_property

from applications.models import Application
from applications.mongo import database
from applications.mongo.database import Document
from envvars.models import Revision
from envvars.values.changes import Change


class PastSecrets:
    """Ask it only about `changes`."""

    def __init__(self, application: Application, changes: Iterable[Change]) -> None:
        self._application = application
        self._secret_since = self._made_secret({"$in": list({change.key for change in changes})})

    def conceals(self, change: Change, revision: int = 0) -> bool:
        """Whether to mask a change of that revision. By default, of any."""
        if self._secret_since.get(change.key, 0) > revision:
            return True
        # A result does not say what it was made of, and its template may be gone by now.
        return change.is_expansion and self._last_plain_turned_secret >= max(revision, 1)

    @cached_property
    def _last_plain_turned_secret(self) -> int:
        secret_since = self._made_secret({"$type": "string"})
        once_plain = {"changes.key": {"$in": list(secret_since)}, "changes.after.secret": False}
        rows = self._aggregate(
            once_plain,
            {"$unwind": "$changes"},
            {"$match": once_plain},
            {"$group": {"_id": "$changes.key"}},
        )
        return max((secret_since[row["_id"]] for row in rows), default=0)

    def _made_secret(self, keys: Document) -> dict[str, int]:
        """For each key, the last revision at which it became secret."""
        rows = self._aggregate(
            {"made_secret": keys},
            {"$unwind": "$made_secret"},
            {"$group": {"_id": "$made_secret", "number": {"$max": "$number"}}},
        )
        return {row["_id"]: row["number"] for row in rows}

    def _aggregate(self, where: Document, *stages: Document) -> Iterable[Document]:
        pipeline = [{"$match": {"application_id": self._application.pk, **where}}, *stages]
        return database.collection(Revision).aggregate(pipeline, session=database.session())
