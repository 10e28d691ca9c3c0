"""What a stream leaves in the audit log, since it gives out secrets."""

import asyncio
import logging
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.db import DatabaseError
from pymongo.errors import PyMongoError

from applications import audit
from applications.actors import Actor
from applications.errors import Restoring, Unavailable
from applications.models import Application
from applications.mongo import errors as mongo_errors
from runtime_watcher.protocol.snapshot import Snapshot

logger = logging.getLogger(__name__)

TOKEN_INTERVAL_SECONDS = 3600
_CLOSING_ATTEMPTS = 60
_RETRY_SECONDS = 2

_threads = ThreadPoolExecutor(4, "audit")
# For each application token, the entry that covers its streams, be it written or on its way.
_token_entries: dict[str, asyncio.Task[None]] = {}


class StreamAudit:
    """A person's stream is recorded when it opens and closes; a token's, once an hour."""

    def __init__(self, actor: Actor, application: Application) -> None:
        self._actor = actor
        self._application = application
        self._keys: set[str] = set()
        self._revision: int | None = None

    async def open(self, snapshot: Snapshot) -> None:
        """Raise Unavailable unless the entry is kept. Nothing may be sent before."""
        if self._actor.is_person:
            await self._record("open", _keys_of(snapshot), snapshot.revision)
            return
        token_id = self._actor.token_id
        if token_id not in _token_entries:
            entry = asyncio.create_task(self._record("open", _keys_of(snapshot), snapshot.revision))
            entry.add_done_callback(partial(_forget_in_time, token_id))
            _token_entries[token_id] = entry
        await asyncio.shield(_token_entries[token_id])

    def note(self, snapshot: Snapshot) -> None:
        if not self._actor.scope:
            self._keys |= _keys_of(snapshot)
            self._revision = snapshot.revision

    async def close(self, stopping: asyncio.Event) -> None:
        if self._revision is None:
            return
        for _ in range(_CLOSING_ATTEMPTS):
            try:
                await self._record("close", self._keys, self._revision)
                return
            except Unavailable:
                if stopping.is_set():
                    break
                await asyncio.sleep(_RETRY_SECONDS)
        logger.error(
            "The end of a stream could not be audited.",
            extra={
                "app_id": self._application.app_id,
                "actor": self._actor.name,
                "revision": self._revision,
            },
        )

    async def _record(self, event: str, keys: Collection[str], revision: int) -> None:
        def write() -> None:
            audit.record(
                self._actor,
                audit.STREAM,
                self._application,
                keys=keys,
                revision=revision,
                event=event,
            )

        try:
            await asyncio.get_running_loop().run_in_executor(_threads, write)
        except (PyMongoError, DatabaseError) as error:
            if mongo_errors.is_fenced(error):
                raise Restoring from None
            raise Unavailable("MongoDB did not take the stream's audit entry.") from error


def _forget_in_time(token_id: str, entry: asyncio.Task[None]) -> None:
    if entry.cancelled() or entry.exception():
        del _token_entries[token_id]
    else:
        entry.get_loop().call_later(TOKEN_INTERVAL_SECONDS, _token_entries.pop, token_id)


def _keys_of(snapshot: Snapshot) -> set[str]:
    return {*snapshot.variables, *(snapshot.candidate.variables if snapshot.candidate else ())}
