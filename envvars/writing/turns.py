"""Taking turns at writing to one application."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from applications.mongo import database

_TURN_SECONDS = 2

_turns: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()


@contextmanager
def turn(app_id: str) -> Iterator[None]:
    """Queue this process's writers, which is cheaper than their conflicts. Nothing relies on it."""
    lock = _turns.setdefault(app_id, threading.Semaphore())
    held = not database.session() and lock.acquire(timeout=_TURN_SECONDS)
    try:
        yield
    finally:
        if held:
            lock.release()
