"""One open stream. It has no queue: whenever it can write, it writes what is newest."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from envvars.gateway import frames
from envvars.gateway.frames import Frame
from envvars.web.handover import Send
from runtime_watcher.protocol.events import HEARTBEAT_SECONDS
from runtime_watcher.protocol.snapshot import Snapshot

TICK_SECONDS = 1.0
# How long a peer that has stopped reading gets to take its last event.
_FAREWELL_SECONDS = 1.0


@dataclass(frozen=True)
class Grant:
    """What a listener's right to listen rests on. Listeners with equal grants are checked once."""

    application_pk: Any
    # Empty for the panel's login.
    token_id: str
    # Empty for an application's token, which outlives its maker's account.
    user_id: str
    # For the panel's login: its row's key, and the hash of the password that it was made with.
    session_key: str = ""
    password: str = ""


class Listener:
    def __init__(self, grant: Grant) -> None:
        self.grant = grant
        self._latest: Frame | None = None
        self._doubt: Frame | None = None
        self._ending: Frame | None = None
        self._quiet_seconds = 0.0
        self._wakeup: asyncio.Future[None] | None = None
        self._deadline: asyncio.Timeout | None = None

    def offer(self, frame: Frame) -> None:
        self._latest = frame
        self._wake()

    def doubt(self, frame: Frame | None) -> None:
        """Send `frame` and hold back snapshots, until this is called with None."""
        if frame is not self._doubt:
            self._doubt = frame
            self._wake()

    def close(self, frame: Frame) -> None:
        if not self._ending:
            self._ending = frame
            if self._deadline:
                self._deadline.reschedule(asyncio.get_running_loop().time() + _FAREWELL_SECONDS)
            self._wake()

    def tick(self) -> None:
        self._quiet_seconds += TICK_SECONDS
        if self._quiet_seconds >= HEARTBEAT_SECONDS:
            self._wake()

    async def run(self, send: Send, on_snapshot: Callable[[Snapshot], None]) -> None:
        """Write events until it is closed."""
        with suppress(TimeoutError):
            try:
                async with asyncio.timeout(None) as self._deadline:
                    await self._pump(send, on_snapshot)
            finally:
                self._deadline = None

    async def _pump(self, send: Send, on_snapshot: Callable[[Snapshot], None]) -> None:
        create_future = asyncio.get_running_loop().create_future
        sent = None
        while not self._ending:
            frame = self._doubt or self._latest
            if frame and frame is not sent:
                sent, self._quiet_seconds = frame, 0
                if frame.snapshot:
                    on_snapshot(frame.snapshot)
                await send(frame.message)
            elif self._quiet_seconds >= HEARTBEAT_SECONDS:
                self._quiet_seconds = 0
                await send(frames.HEARTBEAT.message)
            else:
                self._wakeup = create_future()
                await self._wakeup
        await send(self._ending.message)

    def _wake(self) -> None:
        if self._wakeup and not self._wakeup.done():
            self._wakeup.set_result(None)
