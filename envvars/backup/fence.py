"""Keeping every other writer out during a restore.

The fence is a validator that no document passes, on every collection. So it costs a write nothing
at other times, and MongoDB enforces it: setting it waits for open transactions, and one that began
on the other side of it is retried. It outlives a restore that dies.
"""

from collections.abc import Callable

from applications.models import AuditEntry
from applications.mongo import abandoned, database
from applications.mongo.database import Document
from envvars.backup import contents

_VALIDATOR = {"a restore is under way": {"$exists": True}}
# Every change writes an audit entry, so this collection alone decides, also for deletions.
_AUDIT = AuditEntry._meta.db_table


def is_up() -> bool:
    """Also if only a part of it is."""
    found = database.collection(_AUDIT).database.list_collections()
    return any(each["options"].get("validator") == _VALIDATOR for each in found)


def put_up(check: Callable[[], None] = lambda: None) -> None:
    """`check` is called before each command, and raises to stop."""
    for name in [_AUDIT, *_others()]:
        _validate(name, _VALIDATOR, check)


def take_down(check: Callable[[], None] = lambda: None) -> None:
    for name in [*_others(), _AUDIT]:
        _validate(name, {}, check)


def _others() -> list[str]:
    return [name for name in contents.collections() if name != _AUDIT]


def _validate(name: str, validator: Document, check: Callable[[], None]) -> None:
    command = {"collMod": name, "validator": validator}
    abandoned.outwait(database.collection(name).database, command, check)
