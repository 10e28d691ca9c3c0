"""Keeping every other writer out during a restore.

The fence is a validator that no document passes, on every collection. So it costs a write nothing
at other times, and MongoDB enforces it: setting it waits for open transactions, and one that began
on the other side of it is retried. It outlives a restore that dies, until the next one ends.
"""

from collections.abc import Callable

from applications import abandoned, database
from applications.database import Document
from applications.models import AuditEntry
from envvars.backup import contents

_VALIDATOR = {"a restore is under way": {"$exists": True}}
# Every change writes an audit entry, so this collection alone decides, also for deletions.
_AUDIT = AuditEntry._meta.db_table


def is_up() -> bool:
    return database.collection(_AUDIT).options().get("validator") == _VALIDATOR


def put_up(check: Callable[[], None] = lambda: None) -> None:
    """`check` is called before each step, and raises to stop."""
    for name in [_AUDIT, *_others()]:
        check()
        _validate(name, _VALIDATOR)


def take_down(check: Callable[[], None] = lambda: None) -> None:
    for name in [*_others(), _AUDIT]:
        check()
        _validate(name, {})


def _others() -> list[str]:
    return [name for name in contents.collections() if name != _AUDIT]


def _validate(name: str, validator: Document) -> None:
    abandoned.outwait(database.collection(name).database, {"collMod": name, "validator": validator})
