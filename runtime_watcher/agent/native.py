"""Real threads and locks, whether gevent patches the standard library before us or after."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def original(module: str, name: str) -> Any:
    monkey = sys.modules.get("gevent.monkey")
    return monkey.get_original(module, name) if monkey else getattr(__import__(module), name)


allocate_lock: Callable[[], _thread.LockType] = original("_thread", "allocate_lock")
reentrant_lock: Callable[[], Any] = original("_thread", "RLock")
get_ident: Callable[[], int] = original("_thread", "get_ident")
sleep: Callable[[float], None] = original("time", "sleep")
_start_new_thread = original("_thread", "start_new_thread")

_threads: set[int] = set()


def start_thread(function: Callable[[], None], deaf: bool = False) -> None:
    """A deaf thread takes no signal, so that the program's own threads still get every one.

    The program's code must not run on one, because a child process would inherit the mask.
    """

    def run() -> None:
        if not deaf:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
        _threads.add(get_ident())
        try:
            function()
        finally:
            _threads.discard(get_ident())

    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
    try:
        _start_new_thread(run, ())
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)


def warn(message: str) -> None:
    # Not through sys.stderr, whose lock a fork could catch held.
    try:  # noqa: SIM105 - contextlib is a slow import
        posix.write(2, f"hyac-watch: {message}\n".encode())
    except OSError:
        pass


def _excuse_our_threads() -> None:
    """Silence Python's warning about forking with threads, unless the program has its own."""
    import warnings

    pattern = r"This process \(pid=\d+\) is multi-threaded, use of fork"
    filters: Any = warnings.filters
    filters[:] = [entry for entry in filters if getattr(entry[1], "pattern", "") != pattern]
    if len(sys._current_frames().keys() - _threads) <= 1:
        warnings.filterwarnings("ignore", pattern, DeprecationWarning)


posix.register_at_fork(after_in_child=_threads.clear)
if sys.version_info >= (3, 12):
    posix.register_at_fork(before=_excuse_our_threads)
