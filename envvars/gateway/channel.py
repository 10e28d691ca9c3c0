"""One application's latest event, and those who listen to it."""

import logging
import threading
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from bson import Timestamp

from envvars.gateway import frames
from envvars.gateway.frames import Frame
from envvars.gateway.listener import Listener
from envvars.support import metrics
from envvars.values.sealed import server_keyring
from runtime_watcher.protocol import ProtocolError
from runtime_watcher.protocol.published import PublishedReader
from runtime_watcher.sealing import SealError

logger = logging.getLogger(__name__)


class Channel:
    """Documents are ordered by MongoDB's clock, since a restore can lower the revision."""

    def __init__(self, application_pk: Any, app_id: str) -> None:
        self.application_pk = application_pk
        self.app_id = app_id
        self.listeners: set[Listener] = set()
        # Listeners whose rights were last checked before the change stream could tell of them.
        self.newcomers: set[Listener] = set()
        self.frame = frames.NO_MONGODB
        self._reader = PublishedReader(app_id, server_keyring())
        # Whatever is older than this is out of date. None until the first read on this stream.
        self._position: Timestamp | None = None
        self._shown = threading.Condition()

    def wait_until_shown(self, revision: int, seconds: float) -> None:
        """For another thread than the event loop's. An interrupted channel keeps nobody waiting."""

        def is_over() -> bool:
            snapshot = self.frame.snapshot
            return not snapshot or snapshot.revision >= revision

        with self._shown:
            self._shown.wait_for(is_over, seconds)

    def due_for_check(self, document: Mapping[str, Any] | None) -> Collection[Listener]:
        """Those to whom a read of this document may bring something that they have not had."""
        newcomers, self.newcomers = self.newcomers, set()
        is_news = document and self._frame_of(document) is not self.frame
        return self.listeners if is_news else newcomers

    def take_read(self, document: Mapping[str, Any] | None, position: Timestamp) -> None:
        if self._position is None or position >= self._position:
            self._position = position
            self._show(self._frame_of(document) if document else frames.UNPUBLISHED)

    def take_change(self, document: Mapping[str, Any] | None, position: Timestamp) -> bool:
        """False if the event is not enough, and the document must be read."""
        if self._position is not None and position < self._position:
            return True
        # A new epoch may be a new application that has this one's id. A read rules that out.
        current = self.frame.snapshot
        if not (document and current and document.get("epoch") == current.epoch):
            return False
        self._position = position
        if self._show(self._frame_of(document)):
            _measure(document.get("published_at"))
        return True

    def lose_source(self) -> None:
        self._position = None
        self._show(frames.NO_MONGODB)

    def _frame_of(self, document: Mapping[str, Any]) -> Frame:
        try:
            snapshot = self._reader.read(document)
        except (ProtocolError, SealError) as error:
            detail = f"The published document of {self.app_id} cannot be read: {error}."
            if detail == self.frame.detail:
                return self.frame
            logger.error(detail, extra={"app_id": self.app_id})
            return frames.interrupted(detail)
        previous = self.frame.snapshot
        return self.frame if snapshot == previous else frames.Update(snapshot, previous)

    def _show(self, frame: Frame) -> bool:
        if frame is self.frame:
            return False
        self.frame = frame
        for listener in self.listeners:
            listener.offer(frame)
        with self._shown:
            self._shown.notify_all()
        return True


def _measure(published_at: object) -> None:
    if isinstance(published_at, datetime):
        seconds = (datetime.now(UTC) - published_at.replace(tzinfo=UTC)).total_seconds()
        metrics.FANOUT_SECONDS.observe(max(seconds, 0))
