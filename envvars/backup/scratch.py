"""The database beside the live one in which a restore is made ready, and who may use it.

Every restore uses the same one, since its name is in MongoDB's roles. A restore that stalls may
therefore wake to find it emptied, or filled by its successor. Two guards keep that harmless:

- Its client checks the lease before each command. Writes are transactions, so that one that the
  network delivers late still lacks its commit.
- It marks the database as its own, and each write to the live data commits only together with a
  write to that mark. The mark is dropped first, so a copy of half a database never commits.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from django.db import connections
from pymongo import MongoClient, monitoring
from pymongo.collection import Collection
from pymongo.database import Database
from pymongo.errors import PyMongoError

from applications.mongo import abandoned, database
from applications.mongo.database import Document
from envvars.backup.lease import Lease, TakenOver

_MARK = "restore_mark"


class Scratch:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        live: Any = connections["default"]
        self._connection = live.copy()
        self._connection.settings_dict["NAME"] += "_restore"
        name = self._connection.settings_dict["NAME"]
        client: MongoClient[Document] = MongoClient(
            **live.get_connection_params(), event_listeners=[_LeaseGuard(lease)]
        )
        self.database: Database[Document] = client[name]
        self._connection.connection, self._connection.database = client, self.database
        # Through the live client, to which a transaction's session belongs.
        self._mark = live.database.client[name][_MARK]

    def claim(self) -> None:
        self.drop()
        self.database[_MARK].insert_one({"_id": self._lease.holder})

    def drop(self) -> None:
        abandoned.outwait(self.database, {"drop": _MARK})
        abandoned.outwait(self.database, {"dropDatabase": 1})

    @contextlib.contextmanager
    def as_default(self) -> Iterator[None]:
        """Points this thread's models, migrations and services at the scratch database."""
        live, connections["default"] = connections["default"], self._connection
        try:
            yield
        finally:
            connections["default"] = live

    def __getitem__(self, name: str) -> Any:
        """A collection, each of whose writes is a transaction."""
        return _Rows(self, self.database[name])

    def write_live(self, work: Callable[[], object]) -> None:
        """Run `work` in a transaction that commits only if the scratch database is still ours."""

        def marked() -> None:
            mine, touch = {"_id": self._lease.holder}, {"$inc": {"writes": 1}}
            if not self._mark.update_one(mine, touch, session=database.session()).matched_count:
                raise TakenOver
            work()

        database.transact(marked)


@contextlib.contextmanager
def claimed(lease: Lease) -> Iterator[Scratch]:
    scratch = Scratch(lease)
    try:
        scratch.claim()
        yield scratch
    except _Halt as halt:
        raise halt.args[0] from None
    finally:
        # If MongoDB is away, the next restore drops it.
        with contextlib.suppress(PyMongoError, _Halt), scratch.database.client:
            scratch.drop()


class _Rows:
    _WRITES = ("insert_", "update_", "replace_", "delete_", "find_one_and_")

    def __init__(self, scratch: Scratch, collection: Collection[Document]) -> None:
        self._scratch, self._collection = scratch, collection

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._collection, name)
        return partial(self._write, method) if name.startswith(self._WRITES) else method

    def _write(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        with self._scratch.as_default():
            return database.transact(
                lambda: method(*arguments, **options, session=database.session())
            )


class _Halt(BaseException):
    """Carries an error out of a listener, where the driver would swallow any Exception."""


class _LeaseGuard(monitoring.CommandListener):
    def __init__(self, lease: Lease) -> None:
        self._lease = lease

    def started(self, event: monitoring.CommandStartedEvent) -> None:
        if event.command_name not in ("abortTransaction", "endSessions", "killCursors"):
            try:
                self._lease.check()
            except (TakenOver, PyMongoError) as error:
                raise _Halt(error) from None

    def succeeded(self, event: monitoring.CommandSucceededEvent) -> None:
        pass

    def failed(self, event: monitoring.CommandFailedEvent) -> None:
        pass
