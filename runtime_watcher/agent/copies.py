"""Remembers the copies that the program has made of its environment as a whole."""

from __future__ import annotations

import sys

from runtime_watcher.agent import reads
from runtime_watcher.agent.places import Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

# Modules whose copy is for a child process, or otherwise no setting of the application's.
_BYSTANDERS = frozenset(
    {
        "subprocess",
        "gevent.subprocess",
        "gunicorn.config",
        "wsgiref.handlers",
        "django.utils.autoreload",
        "werkzeug._reloader",
    }
)
_PROXY_FINDER = "urllib.request"
# Copies wait this many at a time to be handed to a child. Older ones are merged by their line.
_MAX_RECENT = 32
_ENV_ARGUMENT = 6  # Of Popen._execute_child.


class Copy:
    def __init__(self, place: Place, data: Mapping[bytes, bytes], names_only: bool) -> None:
        self.line = place.line
        self.data = data
        self.names_only = names_only
        # The very objects that the program got, by which the copy is known again.
        self.texts: list[object] = []
        self.handed_on = False
        self.only_proxies = place.module == _PROXY_FINDER
        self._mixed: set[bytes] = set()

    def has_other_than(self, name: bytes, value: bytes | None) -> bool:
        if self.only_proxies and not name.lower().endswith(b"_proxy"):
            return False
        if self.names_only:
            return name in self._mixed or (name in self.data) != (value is not None)
        return name in self._mixed or self.data.get(name) != value

    def is_gone(self) -> bool:
        return self.handed_on and not any(reads.are_held(self.texts))

    def merge(self, other: Copy) -> None:
        names = self.data.keys() | other.data.keys()
        self._mixed.update(
            [name for name in names if other.has_other_than(name, self.data.get(name))]
        )


_recent: list[Copy] = []
_merged: dict[object, Copy] = {}
_watched: list[object] = []


def note(data: Mapping[bytes, bytes], names_only: bool = False) -> Copy | None:
    if not reads.on:
        return None
    place, listener = Place(), reads.recording()
    if place.module in _BYSTANDERS:
        return None
    copy = Copy(place, data, names_only)
    if listener and not copy.only_proxies:
        listener.names.add(reads.EVERY_NAME)
    if not reads.tracking:
        return None
    if listener and listener.private and not place.importing:
        listener.withheld[place.path] = lambda: _retire(copy)
        return copy
    _watch_for_children()
    _recent.append(copy)
    if len(_recent) > _MAX_RECENT:
        _retire(_recent.pop(0))
    return copy


def kept() -> list[Copy]:
    return [copy for copy in [*_merged.copy().values(), *_recent.copy()] if not copy.is_gone()]


def _retire(copy: Copy) -> None:
    if not copy.is_gone():
        copy.texts, copy.handed_on = [], False
        _merged.setdefault((copy.line, copy.names_only, copy.only_proxies), copy).merge(copy)


def _watch_for_children() -> None:
    """Not by an audit hook, which would slow every `open` and `id` for good."""
    popen: Any = getattr(sys.modules.get("subprocess"), "Popen", None)
    execute = getattr(popen, "_execute_child", None)
    if execute is None or popen in _watched:
        return
    _watched.append(popen)

    def _execute_child(self: object, *arguments: Any, **keywords: Any) -> Any:
        env = arguments[_ENV_ARGUMENT] if len(arguments) > _ENV_ARGUMENT else None
        if isinstance(env, dict):
            given = {id(key) for key in env if len(key) > 1}
            for copy in _recent.copy():
                copy.handed_on = copy.handed_on or not given.isdisjoint(map(id, copy.texts))
        return execute(self, *arguments, **keywords)

    popen._execute_child = _execute_child
