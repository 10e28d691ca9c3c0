"""Remembers which names the program has asked for, from where, and what it got.

Nothing here takes a lock, since a read may come from a signal handler or just after a fork.
"""

from __future__ import annotations

import os
import sys
from time import monotonic

from runtime_watcher.agent.places import Place, path_from

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from contextvars import ContextVar
    from types import FrameType
    from typing import Any

# Reads this close to a place's first, as when a pool is filled, count as one.
BURST_SECONDS = 0.5
# Stands for reading all of a snapshot of the library's. No variable can have this name.
EVERY_NAME = b"="
# The stack is walked for this many reads of a name between two looks of the agent's. Then a caller
# that is already known costs next to nothing.
_WALKS = 100
_SAMPLES = 4
_MAX_SITES = 200
# A program that looks up endless names must not make us grow with it.
_MAX_NAMES = 2_000

# PyPy counts none.
_references: Callable[[object], int] = getattr(sys, "getrefcount", lambda _: 0)
_UNHELD = [object()]
_ALONE = _references(_UNHELD[0])

# Above the first `global` statement, or PyPy refuses their annotations.
tracking = False
# Whether anybody may want to hear of a read.
on = False
sites: dict[bytes, dict[object, Site]] = {}
# By the key as the program gives it.
hot: dict[object, Hot] = {}

_walks: dict[bytes, int] = {}
_recording: ContextVar[Recording] | None = None
_open: set[Recording] = set()


class Site:
    """A place's reads of one name."""

    def __init__(self, place: Place, value: object, at: float) -> None:
        self.line = place.line
        self.may_connect = place.may_connect()
        self.since = at
        # Whether it is taken to keep what it got, however often it reads.
        self.keeps = place.importing
        self.repeats = False
        self.presence_only = False
        self._first = value
        self._mixed = False
        # The first few results and the latest, and the value of each.
        self._samples: list[object] = []
        self._values: list[object] = []
        # Whether each result was let go before the next read. A loop's variable is not.
        self._lets_go = True

    def add(self, value: object, at: float, text: object = None) -> None:
        self._mixed = self._mixed or value != self._first
        samples = self._samples
        if not self.repeats and at - self.since > BURST_SECONDS:
            # While every result lives on, this may be one more caller that races to fill a cache.
            self.repeats = not (samples and all(are_held(samples)))
        if self._lets_go and samples and _is_held(samples, -1):
            self._lets_go = False
        if isinstance(text, str):
            self._values[_SAMPLES:] = [value]
            samples[_SAMPLES:] = [text]

    def got_other_than(self, value: bytes | None) -> bool:
        return self._mixed or self._first != (value is not None if self.presence_only else value)

    def lacked(self, name: bytes, value: bytes | None) -> bool:
        """For reads of EVERY_NAME: whether a snapshot had anything else under `name`."""
        first: Any = self._first
        return self._mixed or first.get(name) != value

    def hoards_other_than(self, value: bytes | None) -> bool:
        """Whether the results of several reads live on. One may be a loop's, or a cache's key."""
        held = [got for got, kept in zip(self._values[:_SAMPLES], are_held(self._samples)) if kept]
        return len(held) > 1 and any(got != value for got in held)

    def still_uses_other_than(self, value: bytes | None) -> bool:
        """Whether the latest result alone lives on: in a long job, or a singleton made at last."""
        is_old = self._lets_go and self._samples and self._values[-1] != value
        return bool(is_old) and _is_held(self._samples, -1)


class Hot:
    """A name that has used up its walks, and the callers that have been noted since."""

    def __init__(self, name: bytes, value: bytes | None, text: object) -> None:
        self.name = name
        self.value = value
        # Decoded once, which pays for looking at the caller.
        self.text = text
        self.callers: set[object] = set()


class Recording:
    """What a callback or a build reads.

    A build is `private`: the next one replaces its copies, so they count only once it has not.
    """

    def __init__(self, private: bool) -> None:
        self.private = private
        self.names: set[bytes] = set()
        # For each place that a private one has read at, what makes that read count after all.
        self.withheld: dict[object, Callable[[], object]] = {}

    def keys_read(self) -> set[str]:
        return {name.decode(errors="replace") for name in self.names}

    def succeed(self, earlier: Recording) -> None:
        """What this build did not read again, it may have had from a cache."""
        for key in earlier.withheld.keys() - self.withheld.keys():
            earlier.withheld[key]()

    def __enter__(self) -> None:
        global _recording, on
        import contextvars

        _recording = _recording or contextvars.ContextVar("recording")
        self._token = _recording.set(self)
        _open.add(self)
        on = True
        hot.clear()

    def __exit__(self, *_: object) -> None:
        assert _recording
        _recording.reset(self._token)
        _open.discard(self)


def track(wanted: bool) -> None:
    global tracking, on
    tracking, on = wanted, wanted or on


def recording() -> Recording | None:
    # A task that a callback started has its context, and may outlive it.
    found = _recording.get(None) if _open and _recording else None
    return found if found in _open else None


def note(frame: FrameType | None, name: bytes, value: bytes | bool | None, text: object) -> bool:
    """A read of `os.environ` from `frame`, and whether the name is now hot.

    The value is True or False if only its presence was asked for.
    """
    known = None if _open else sites.get(name)
    site = known and known.get((path_from(frame), isinstance(value, bool)))
    if site:
        site.add(value, monotonic(), text)
    else:
        note_at(Place(), monotonic(), name, value, text)
    walks = _walks[name] = _walks.get(name, 0) + 1
    return walks >= _WALKS and not _open


def mark_hot(
    key: object, caller: object, name: bytes, value: bytes | None, decode: Callable[[bytes], object]
) -> None:
    known = hot.get(key)
    if not known or known.value is not value:
        known = hot[key] = Hot(name, value, None if value is None else decode(value))
    known.callers.add(caller)


def note_at(place: Place, at: float, name: bytes, value: object, text: object = None) -> None:
    listener = recording()
    if listener:
        listener.names.add(name)
    if not tracking:
        return
    if not (listener and listener.private) or place.importing:
        _site(place, at, name, value, keeps=listener is not None).add(value, at, text)
    elif place.module:  # Not the variables that the build was given.
        listener.withheld[name, place.path] = lambda: _site(place, at, name, value, keeps=True)


def _site(place: Place, at: float, name: bytes, value: object, keeps: bool) -> Site:
    known, presence_only = sites.setdefault(name, {}), isinstance(value, bool)
    key: object = (place.path, presence_only)
    if key not in known and len(known) >= _MAX_SITES:
        key = None
    site = known.get(key)
    if site is None:
        site = Site(place, value, at)
        site.presence_only = presence_only
        site.keeps = site.keeps or key is None or keeps
        site = known.setdefault(key, site)
    return site


def are_held(texts: list[object]) -> list[bool]:
    return [_is_held(texts, index) for index in range(len(texts))]


def look_again() -> None:
    _walks.clear()
    hot.clear()


def tidy(ours: Collection[bytes]) -> None:
    """The earliest names stay, since those are the ones that start-up asked for."""
    look_again()
    if len(sites) > _MAX_NAMES:
        for name in list(sites)[_MAX_NAMES:]:
            if name not in ours:
                del sites[name]


def _is_held(texts: list[Any], index: int) -> bool:
    """Whether anything but the list refers to it. Python shares the shortest ones."""
    return _references(texts[index]) > _ALONE and len(texts[index]) > 1


def _after_fork() -> None:
    """What the parent read once, the child has too. Its own first read there is no repetition."""
    for known in sites.values():
        for site in known.values():
            site.keeps = site.keeps or not site.repeats
    _open.intersection_update([recording()])
    look_again()


os.register_at_fork(after_in_child=_after_fork)
