"""Turning a signal into KeyboardInterrupt, at a point where the stack can stop cleanly."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Callable, Iterator

_STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]

_asked = False
_at_once = False


def listen(announce: Callable[[], None]) -> None:
    """From now on, a signal to stop is only noted, for `check` to raise.

    Raised from the handler, it could come between a fork and the note of its pid, and leave that
    child running. It could also cut the stop short, or be swallowed by a `__del__`.
    """

    def note(*_: object) -> None:
        global _asked
        if not _asked:
            _asked = True
            announce()
            if _at_once:
                check()

    for number in _STOP_SIGNALS:
        # nohup ignores SIGHUP on purpose.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, note)


def check() -> None:
    if _asked:
        raise KeyboardInterrupt


@contextlib.contextmanager
def at_once() -> Iterator[None]:
    """For a long step that never calls `check`, and starts nothing that stays."""
    global _at_once
    _at_once = True
    try:
        check()
        yield
    finally:
        _at_once = False
