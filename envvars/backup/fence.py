"""Keeping every other writer out during a restore.

The fence is a validator that no document passes, on every collection. So it costs a write nothing
at other times, and MongoDB enforces it: setting it waits for open transactions, and one that began
on the other side of it is retried. It outlives a restore that dies, until the next one ends.
"""

from pymongo.errors import OperationFailure

from applications import abandoned, database
from applications.database import Document
from applications.models import AuditEntry
from envvars.backup import contents

_VALIDATOR = {"a restore is under way": {"$exists": True}}
# Every change writes an audit entry, so this collection alone decides, also for deletions.
_AUDIT = AuditEntry._meta.db_table
_WAIT_MILLISECONDS = 2000
# LockTimeout and MaxTimeMSExpired.
_GAVE_UP_WAITING = {24, 50}


def is_up() -> bool:
    return database.collection(_AUDIT).options().get("validator") == _VALIDATOR


def put_up() -> None:
    for name in [_AUDIT, *_others()]:
        _validate(name, _VALIDATOR)


def take_down() -> None:
    for name in [*_others(), _AUDIT]:
        _validate(name, {})


def _others() -> list[str]:
    return [name for name in contents.collections() if name != _AUDIT]


def _validate(name: str, validator: Document) -> None:
    live = database.collection(name).database
    # This ends: MongoDB lets no transaction stay open for much over a minute.
    while True:
        try:
            live.command("collMod", name, validator=validator, maxTimeMS=_WAIT_MILLISECONDS)
            return
        except OperationFailure as error:
            if error.code not in _GAVE_UP_WAITING:
                raise
        abandoned.end_transactions(live.client)
