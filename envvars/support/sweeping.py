import logging
import threading
from collections.abc import Callable, Iterable
from typing import Any

from applications.mongo import errors as mongo_errors

logger = logging.getLogger(__name__)


def each(pks: Iterable[Any], step: Callable[[Any], None]) -> None:
    """Run a sweep's step for each row. One that fails is logged and left for the next sweep."""
    for pk in pks:
        try:
            step(pk)
        except Exception as error:
            if mongo_errors.is_outage(error):
                raise
            logger.exception("%s failed for %s", step.__module__, pk)


class Threads:
    """For steps that wait on somebody else's server. With a thread each, none delays another."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._running: dict[Any, threading.Thread] = {}
        self._lock = threading.Lock()

    def start(self, pks: Iterable[Any], step: Callable[[Any], None]) -> list[threading.Thread]:
        """Start the step for those rows that have no thread yet, and return all that run."""
        wanted = dict.fromkeys(pks)
        with self._lock:
            running = self._running = {pk: t for pk, t in self._running.items() if t.is_alive()}
            for pk in [pk for pk in wanted if pk not in running][: self._most - len(running)]:
                running[pk] = threading.Thread(target=each, args=([pk], step), daemon=True)
                running[pk].start()
            return list(running.values())
