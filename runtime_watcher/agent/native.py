"""Real threads and locks, whether gevent or eventlet patches before us or after."""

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
    gevent = sys.modules.get("gevent.monkey")
    if gevent and gevent.is_object_patched(module, name):
        return gevent.get_original(module, name)
    eventlet = sys.modules.get("eventlet.patcher")
    return getattr(eventlet.original(module) if eventlet else __import__(module), name)


allocate_lock: Callable[[], _thread.LockType] = original("_thread", "allocate_lock")
get_ident: Callable[[], int] = original("_thread", "get_ident")
sleep: Callable[[float], None] = original("time", "sleep")
_start_new_thread = original("_thread", "start_new_thread")

_threads: set[int] = set()


class ReentrantLock:
    """Not an RLock, since eventlet seeks those out and swaps them for green ones."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._depths: dict[int, int] = {}

    def __enter__(self) -> None:
        # Counted first, so that a signal handler never waits for its own thread.
        thread = get_ident()
        depth = self._depths[thread] = self._depths.get(thread, 0) + 1
        if depth == 1:
            try:
                self._lock.acquire()
            except BaseException:
                del self._depths[thread]
                raise

    def __exit__(self, *_: object) -> None:
        thread = get_ident()
        if self._depths[thread] > 1:
            self._depths[thread] -= 1
        else:
            self._lock.release()
            del self._depths[thread]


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


def is_main_interpreter() -> bool:
    """A subinterpreter runs the hook too, and aborts the process if it ends with a thread."""
    try:
        # Never succeeds. Only the main interpreter gets as far as asking the system.
        _signal.signal(_signal.SIGKILL, _signal.SIG_DFL)
    except (OSError, ValueError) as error:
        return isinstance(error, OSError)
    return True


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
