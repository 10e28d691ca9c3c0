"""The gateway of one server process: its change stream, its listeners and their upkeep."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from django.db import connections
from pymongo import AsyncMongoClient
from pymongo.errors import PyMongoError

from applications.errors import Unavailable
from applications.models import Application
from applications.mongo.database import Document
from envvars.gateway import frames, rights
from envvars.gateway.change_stream import ChangeStream
from envvars.gateway.channel import Channel
from envvars.gateway.listener import TICK_SECONDS, Grant, Listener
from envvars.support import metrics
from runtime_watcher.protocol.snapshot import Snapshot

logger = logging.getLogger(__name__)

# For rights that end with no write, as when a token expires.
RECHECK_SECONDS = 1.5
RECHECK_TIMEOUT_SECONDS = 3.0
# How long a restore has to bring back a listener's token and application.
RESTORE_GRACE_SECONDS = 60.0
# The most that a write's answer waits for this process's listeners to get the write.
GIVE_WAY_SECONDS = 0.01

_CLIENT_OPTIONS: dict[str, Any] = {
    "appname": "hyac-gateway",
    "socketTimeoutMS": 5000,
    # When the network drops one connection in silence, it has dropped the idle ones too.
    "maxIdleTimeMS": 4000,
    # One damaged document must not fail the batch that it comes in.
    "unicode_decode_error_handler": "replace",
    "datetime_conversion": "DATETIME_AUTO",
}


class Hub:
    """All but `give_way` runs on the event loop, between entering and leaving `running`."""

    _change_stream: ChangeStream

    def __init__(self) -> None:
        self._closing = False
        self._doubts: dict[Grant, tuple[float, frames.Frame]] = {}

    @property
    def live(self) -> bool:
        return self._change_stream.live

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        django: Any = connections["default"]
        client: AsyncMongoClient[Document] = AsyncMongoClient(
            **django.get_connection_params() | _CLIENT_OPTIONS
        )
        self._database = client[django.settings_dict["NAME"]]
        self._change_stream = ChangeStream(self._database, self._check)
        jobs = self._change_stream.run(), self._keep_ticking(), self._keep_checking()
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await asyncio.wait(tasks)
                    await client.close()

    def close_streams(self) -> None:
        self._closing = True
        for listener in self._change_stream.listeners():
            listener.close(frames.SHUTDOWN)

    @contextmanager
    def subscribed(self, application: Application, listener: Listener) -> Iterator[Channel]:
        channel = self._change_stream.open(application)
        channel.listeners.add(listener)
        channel.newcomers.add(listener)
        metrics.LISTENERS.inc()
        try:
            yield channel
        finally:
            metrics.LISTENERS.dec()
            channel.listeners.remove(listener)
            channel.newcomers.discard(listener)
            self._change_stream.release(channel)

    async def current(self, channel: Channel) -> Snapshot:
        """The channel's snapshot, with every write acknowledged so far. Raises Unavailable."""
        await self._change_stream.catch_up(channel)
        frame = frames.SHUTDOWN if self._closing else channel.frame
        if not frame.snapshot:
            raise Unavailable(frame.detail)
        return frame.snapshot

    def give_way(self, app_id: str, revision: int) -> None:
        """Hold a writer's thread back for a moment, until the listeners here have its revision.

        The commit's reply and its event arrive together, and one thread runs at a time. Without
        this, making the answer and its log line would come first. Nothing relies on it.
        """
        # Not every process that serves a view runs the hub.
        if hasattr(self, "_change_stream"):
            for channel in self._change_stream.channels_of(app_id):
                channel.wait_until_shown(revision, GIVE_WAY_SECONDS)

    async def _keep_ticking(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            for listener in self._change_stream.listeners():
                listener.tick()

    async def _keep_checking(self) -> None:
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            self._change_stream.retry_unpublished()
            listeners = list(self._change_stream.listeners())
            self._doubts = {
                each.grant: self._doubts[each.grant]
                for each in listeners
                if self._doubts and each.grant in self._doubts
            }
            try:
                await self._check(listeners)
            except Exception as error:
                if not isinstance(error, PyMongoError | TimeoutError):
                    logger.exception("The listeners' rights could not be checked.")
                for listener in self._change_stream.listeners():
                    listener.doubt(frames.NO_MONGODB)

    async def _check(self, listeners: list[Listener]) -> None:
        grants = {listener.grant for listener in listeners}
        async with asyncio.timeout(RECHECK_TIMEOUT_SECONDS):
            facts = await rights.gather(self._database, grants)
        objections = {g: found for g in grants if (found := rights.objection_to(g, facts))}
        if not objections and not self._doubts:
            # The usual case, in which no listener's grant need be looked up.
            for listener in listeners:
                listener.doubt(None)
            return
        now = time.monotonic()
        for grant in grants - objections.keys():
            self._doubts.pop(grant, None)
        for grant, found in objections.items():
            self._doubts.setdefault(grant, (now, frames.interrupted(found.detail)))
        for listener in listeners:
            objection = objections.get(listener.grant)
            since, frame = self._doubts.get(listener.grant, (now, None))
            if objection and (objection.certain or now - since > RESTORE_GRACE_SECONDS):
                listener.close(frames.closed(objection.reason, objection.detail))
            else:
                listener.doubt(frame)


hub = Hub()
