"""Taking turns at writing to one application."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from applications.mongo import database

_TURNS = [threading.Lock() for _ in range(64)]
_TURN_SECONDS = 2


@contextmanager
def turn(app_id: str) -> Iterator[None]:
    """Queue this process's writers, which is cheaper than their conflicts. Nothing relies on it."""
    lock = _TURNS[hash(app_id) % len(_TURNS)]
    held = not database.session() and lock.acquire(timeout=_TURN_SECONDS)
    try:
        yield
    finally:
        if held:
            lock.release()
