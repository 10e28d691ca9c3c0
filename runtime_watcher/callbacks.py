"""The program's own reactions to a change. Each has a thread, so none holds up anything else."""

from __future__ import annotations

import sys
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field
from time import monotonic
from types import MappingProxyType
from typing import Any

from runtime_watcher.agent import native
from runtime_watcher.errors import origin

STUCK_SECONDS = 10.0


@dataclass(frozen=True)
class Change:
    """The keys that differ, of those subscribed to, and all the variables before and after."""

    revision: int
    keys: frozenset[str]
    previous: Mapping[str, str] = field(repr=False)
    current: Mapping[str, str] = field(repr=False)


class Subscription:
    """One callback. Its calls never overlap, and changes made during one are merged."""

    def __init__(
        self,
        callback: Callable[[Change], object],
        keys: frozenset[str] | None,
        variables: Mapping[str, str],
    ) -> None:
        self._callback = callback
        self._name = getattr(callback, "__qualname__", type(callback).__name__)
        self._keys = keys
        self._delivered = variables
        self._pending: tuple[int, Mapping[str, str]] | None = None
        self._error: str | None = None
        self._busy_since: float | None = None
        self._lock = native.allocate_lock()
        self._cancelled = False
        # Looked up and not imported: asyncio imports ssl, which gevent must be the first to see.
        asyncio = sys.modules.get("asyncio")
        self._loop = asyncio._get_running_loop() if asyncio else None

    def cancel(self) -> None:
        """Make no more calls. One that is under way finishes."""
        self._cancelled = True

    def _offer(self, revision: int, variables: Mapping[str, str]) -> None:
        with self._lock:
            self._pending = revision, variables
            if self._busy_since is None:
                native.start_thread(self._drain)
                self._busy_since = monotonic()

    def _drain(self) -> None:
        while True:
            with self._lock:
                pending, self._pending = self._pending, None
                if pending is None or self._cancelled:
                    self._busy_since = None
                    return
                self._busy_since = monotonic()
            revision, current = pending
            previous = self._delivered
            watched = previous.keys() | current.keys() if self._keys is None else self._keys
            keys = frozenset(key for key in watched if previous.get(key) != current.get(key))
            if keys:
                views = MappingProxyType(previous), MappingProxyType(current)
                self._call(Change(revision, keys, *views))
            self._delivered = current

    def _call(self, change: Change) -> None:
        try:
            result = self._callback(change)
            if isinstance(result, Coroutine):
                self._await(result)
            self._error = None
        except BaseException as error:  # noqa: BLE001 - whatever it raises, changes must go on
            # The type and the place only: the text often quotes the value that was refused.
            self._error = type(error).__name__
            native.warn(
                f"the callback {self._name} raised {self._error} at {origin(error)} "
                f"for revision {change.revision}"
            )

    def _await(self, coroutine: Coroutine[Any, Any, object]) -> None:
        import asyncio

        if self._loop and self._loop.is_running():
            asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
        else:
            asyncio.run(coroutine)

    def _failure(self) -> str | None:
        since = self._busy_since
        stuck = since is not None and monotonic() - since > STUCK_SECONDS
        problem = "stuck" if stuck else self._error
        return problem and f"{self._name}: {problem}"

    def _after_fork(self) -> None:
        self._lock = native.allocate_lock()
        self._loop = None
        # A call that was under way is made again, by the snapshot that the child gets on attaching.
        self._busy_since = None


class Callbacks:
    """All of a process's subscriptions, as the agent sees them."""

    def __init__(self) -> None:
        self._subscriptions: list[Subscription] = []

    def add(self, subscription: Subscription) -> None:
        for cancelled in [each for each in self._subscriptions if each._cancelled]:
            self._subscriptions.remove(cancelled)
        self._subscriptions.append(subscription)

    def notify(self, revision: int, variables: Mapping[str, str]) -> None:
        for subscription in self._active():
            subscription._offer(revision, variables)

    def busy(self) -> bool:
        return any(each._busy_since is not None for each in self._active())

    def failures(self) -> list[str]:
        return [failure for each in self._active() if (failure := each._failure())]

    def covered(self, keys: Iterable[str]) -> set[str]:
        """Those of `keys` that a working callback looks after."""
        working = [each._keys for each in self._active() if not each._failure()]
        return {key for key in keys if any(some is None or key in some for some in working)}

    def after_fork(self) -> None:
        for subscription in self._subscriptions:
            subscription._after_fork()

    def _active(self) -> list[Subscription]:
        return [each for each in self._subscriptions.copy() if not each._cancelled]
