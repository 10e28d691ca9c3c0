"""The process's one change stream, which keeps the channels current.

It never resumes. After any trouble it opens a new stream and then reads every channel's
document, which is also right after a restore, a dropped collection or a rolled-over oplog.

It also follows what listeners' rights rest on. Events come in the order of their commits, so a
revocation is acted on before any later write is shown.
"""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pymongo.asynchronous.command_cursor import AsyncCommandCursor
from pymongo.asynchronous.database import AsyncDatabase
from pymongo.errors import NotPrimaryError, PyMongoError

from applications.models import Application
from applications.mongo.database import Document
from envvars.gateway import rights
from envvars.gateway.channel import Channel
from envvars.gateway.listener import Listener
from envvars.support import metrics
from runtime_watcher.protocol.published import COLLECTION

logger = logging.getLogger(__name__)

# An idle stream answers this often, so the client's socket time-out finds a silent one.
_AWAIT_MILLISECONDS = 1000
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 1.0
# Between two reads in a row. Else a storm of newcomers would keep the process busy with reading.
_GATHER_SECONDS = 0.05

_FOLLOWED = [COLLECTION, *rights.COLLECTIONS]
_PIPELINE: list[Document] = [
    {"$changeStream": {}},
    {
        "$match": {
            "$or": [
                {"ns.coll": COLLECTION},
                {"ns.coll": {"$in": rights.COLLECTIONS}, "operationType": {"$ne": "insert"}},
                {"operationType": "rename", "to.coll": {"$in": _FOLLOWED}},
            ]
        }
    },
]

# Cuts off those of these listeners that may no longer listen.
Check = Callable[[list[Listener]], Awaitable[None]]


class ChangeStream:
    def __init__(self, database: AsyncDatabase[Document], check: Check) -> None:
        self.live = False
        self._database = database
        self._check = check
        # By id, then by key: a deleted application's channel lingers beside its successor's.
        self._channels: dict[str, dict[Any, Channel]] = {}
        self._stale: set[Channel] = set()
        self._work = asyncio.Event()
        # Set when the channels that are stale now have been read, or the stream is lost.
        self._next_read = asyncio.Event()

    def channels(self) -> Iterator[Channel]:
        for namesakes in self._channels.values():
            yield from namesakes.values()

    def channels_of(self, app_id: str) -> list[Channel]:
        """A copy, which any thread may ask for."""
        return [*self._channels.get(app_id, {}).copy().values()]

    def listeners(self) -> Iterator[Listener]:
        for channel in self.channels():
            yield from channel.listeners

    def open(self, application: Application) -> Channel:
        namesakes = self._channels.setdefault(application.app_id, {})
        if application.pk not in namesakes:
            namesakes[application.pk] = Channel(application.pk, application.app_id)
        return namesakes[application.pk]

    def release(self, channel: Channel) -> None:
        """Forget the channel, with its unsealed values, if nobody listens."""
        if not channel.listeners:
            del self._channels[channel.app_id][channel.application_pk]
            if not self._channels[channel.app_id]:
                del self._channels[channel.app_id]

    async def catch_up(self, channel: Channel) -> None:
        """Return once the channel has every write that was acknowledged before this call."""
        if self.live:
            self._mark_stale([channel])
            await self._next_read.wait()

    async def run(self) -> None:
        pause, last_failure = _FIRST_PAUSE_SECONDS, ""
        while True:
            try:
                await self._follow()
            except Exception as error:
                cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
                failure = _describe(cause)
                if self.live:
                    pause = _FIRST_PAUSE_SECONDS
                if self.live or failure != last_failure:
                    trace = None if isinstance(cause, PyMongoError) else cause
                    logger.error("The change stream is down: %s", failure, exc_info=trace)
                last_failure = failure
            self._lose()
            await asyncio.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    async def _follow(self) -> None:
        # Not `watch()`: it resumes by itself, and would miss a restore from a disk snapshot.
        stream = await self._database.aggregate(_PIPELINE, maxAwaitTimeMS=_AWAIT_MILLISECONDS)
        try:
            self._check_primary(stream)
            async with asyncio.TaskGroup() as group:
                self._mark_stale(list(self.channels()))
                reader = group.create_task(self._read_stale())
                self.live = True
                metrics.CHANGE_STREAM_UP.set(1)
                logger.info("The change stream is open.")
                while stream.alive:
                    self._check_primary(stream)
                    if event := await stream.try_next():
                        if "documentKey" not in event:
                            break  # A collection was dropped or replaced.
                        await self._take(event)
                reader.cancel()
        finally:
            # Closing talks to MongoDB, which may be silent.
            with suppress(TimeoutError):
                async with asyncio.timeout(0.5):
                    await stream.close()

    def _check_primary(self, stream: AsyncCommandCursor[Document]) -> None:
        """A stream survives its server's stepping down, and then may lag without limit."""
        servers = self._database.client.topology_description.server_descriptions()
        server = servers.get(stream.address or ("", None))
        if not server or not server.is_writable:
            raise NotPrimaryError("the stream's server is no longer the primary")

    async def _take(self, event: Mapping[str, Any]) -> None:
        collection, row = event["ns"]["coll"], event["documentKey"].get("_id")
        if collection != COLLECTION:
            await self._check(
                [each for each in self.listeners() if rights.rests_on(each.grant, collection, row)]
            )
        elif isinstance(row, str):
            for channel in self.channels_of(row):
                if not channel.take_change(event.get("fullDocument"), event["clusterTime"]):
                    self._mark_stale([channel])

    def _mark_stale(self, channels: Collection[Channel]) -> None:
        if channels:
            self._stale.update(channels)
            self._work.set()

    async def _read_stale(self) -> None:
        while await self._work.wait():
            self._work.clear()
            channels, self._stale = self._stale, set()
            done, self._next_read = self._next_read, asyncio.Event()
            try:
                await self._read(channels)
            except BaseException:
                # Those who wait must not take what the channels held before for a fresh read.
                for channel in channels:
                    channel.lose_source()
                raise
            finally:
                done.set()
            if self._work.is_set():
                await asyncio.sleep(_GATHER_SECONDS)

    async def _read(self, channels: Collection[Channel]) -> None:
        """Read as of one known moment, so that events can be put before or after it."""
        position = (await self._database.command("ping"))["operationTime"]

        async def find(name: str, ids: list[Any]) -> dict[Any, Document]:
            found = await self._database[name].aggregate(
                [{"$match": {"_id": {"$in": ids}}}],
                readConcern={"level": "snapshot", "atClusterTime": position},
            )
            return {document["_id"]: document async for document in found}

        existing = await find(Application._meta.db_table, [c.application_pk for c in channels])
        documents = await find(COLLECTION, [channel.app_id for channel in channels])
        read = {
            channel: documents.get(channel.app_id) if channel.application_pk in existing else None
            for channel in channels
        }
        # A read runs ahead of the stream, and so of any revocation that is still on its way.
        await self._check([each for c in channels for each in c.due_for_check(read[c])])
        for channel, document in read.items():
            channel.take_read(document, position)

    def retry_unpublished(self) -> None:
        """A restore may bring an application's own row back last, and that makes no event."""
        if self.live:
            self._mark_stale([c for c in self.channels() if not c.frame.snapshot])

    def _lose(self) -> None:
        self.live = False
        metrics.CHANGE_STREAM_UP.set(0)
        for channel in self.channels():
            channel.lose_source()
        self._stale.clear()
        self._work.clear()
        done, self._next_read = self._next_read, asyncio.Event()
        done.set()


def _describe(error: BaseException) -> str:
    """The error's kind and MongoDB's name for it. Its text might quote a document."""
    details = getattr(error, "details", None)
    code = details.get("codeName") if isinstance(details, Mapping) else None
    return f"{type(error).__name__} ({code})" if code else type(error).__name__
