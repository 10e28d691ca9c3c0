"""`os.environ`, made to change in one step and to remember what the program saw of it."""

from __future__ import annotations

import os
import sys
from _collections_abc import ItemsView, ValuesView
from time import monotonic

from runtime_watcher.agent import copies, native, reads
from runtime_watcher.agent.places import Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

    from runtime_watcher.agent.libc import LibcEnviron

    _Environ = Any
else:
    _Environ = os._Environ

_WALK_SECONDS = 1.0

_HOOK_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "hook")
_GETENV = os.getenv.__code__

# For each name that the program has set itself, where.
written_at: dict[bytes, str] = {}

_frame = sys._getframe
_hot = reads.hot
_lock = native.ReentrantLock()
_libc: LibcEnviron | None = None
_walks: dict[int, _Walk] = {}


class _Walk:
    """`dict(os.environ)` lists the keys, then asks for each. This serves it from one copy.

    It is known by asking for the very objects that were listed, in order and without a pause.
    """

    def __init__(self, keys: list[Any], data: dict[bytes, bytes]) -> None:
        self.remaining = keys[::-1]
        self.data = data
        self.copy = copies.note(data, names_only=True)
        if self.copy:
            self.copy.texts += keys
        self.expires = monotonic() + _WALK_SECONDS

    def continues_with(self, key: object) -> bool:
        now = monotonic()
        if not self.remaining or self.remaining.pop() is not key or now > self.expires:
            return False
        self.expires = now + _WALK_SECONDS
        return True

    def give(self, text: Any) -> Any:
        if self.copy:
            self.copy.names_only = False
            self.copy.texts.append(text)
        return text


class _Items(ItemsView):  # type: ignore[type-arg]
    _mapping: Any

    def __iter__(self) -> Iterator[Any]:
        yield from self._mapping.copy().items()


class _Values(ValuesView):  # type: ignore[type-arg]
    _mapping: Any

    def __iter__(self) -> Iterator[Any]:
        # execve and posix_spawn pair the keys that they have just listed with these.
        walk = _walks.pop(native.get_ident(), None)
        if not walk or monotonic() > walk.expires:
            walk = _Walk([], self._mapping._data.copy())
        return map(walk.give, map(self._mapping.decodevalue, walk.data.values()))


class AtomicEnviron(_Environ):  # type: ignore[misc]
    def __getitem__(self, key: Any) -> Any:
        walk = _walks and _walks.get(native.get_ident())
        if walk and walk.continues_with(key):
            return walk.give(self.decodevalue(walk.data[self.encodekey(key)]))
        if walk:
            _walks.pop(native.get_ident(), None)
        text = self.get(key)
        if text is None:
            raise KeyError(key)
        return text

    def get(self, key: Any, default: Any = None) -> Any:
        # All in one function, because os.getenv sits in hot loops.
        caller = None
        frame: Any = None
        if reads.on:
            try:
                frame = _frame(1)
                code = frame.f_code
                if code is _GETENV or code is _GETITEM:
                    frame = frame.f_back
                    code = frame.f_code
                # With the frame above, so that a helper in a hot loop hides no other user of it.
                above = frame.f_back or frame
                start, start_above = code.co_firstlineno, above.f_code.co_firstlineno
                caller = start, frame.f_lasti, start_above, above.f_lasti
            except (ValueError, AttributeError):  # Called straight from C.
                pass
            hot = _hot.get(key)
            if hot and caller in hot.callers and self._data.get(hot.name) is hot.value:
                return default if hot.text is None else hot.text
        name = self.encodekey(key)
        value = self._data.get(name)
        text = default if value is None else self.decodevalue(value)
        if reads.on:
            if reads.note(frame, name, value, value and text):
                reads.mark_hot(key, caller, name, value, self.decodevalue)
            if self._data.get(name) != value:  # That change was judged without this read.
                return self.get(key, default)
        return text

    def __contains__(self, key: object) -> bool:
        name = self.encodekey(key)
        value = self._data.get(name)
        if reads.on:
            frame = _frame().f_back
            caller = frame and (id(frame.f_code), frame.f_lasti)
            hot = _hot.get(key)
            is_noted = hot and caller in hot.callers
            if not is_noted and reads.note(frame, name, value is not None, None):
                reads.mark_hot(key, caller, name, value, self.decodevalue)
        return value is not None

    def __setitem__(self, key: Any, value: Any) -> None:
        _walks.pop(native.get_ident(), None)  # Its copy would hide this write from its author.
        if key == "PYTHONPATH" and isinstance(value, str):
            value = _with_hook_foremost(value)
        with _lock:
            super().__setitem__(key, value)
            written_at[self.encodekey(key)] = Place().line

    def __delitem__(self, key: Any) -> None:
        _walks.pop(native.get_ident(), None)
        with _lock:
            super().__delitem__(key)
            written_at.pop(self.encodekey(key), None)

    def __iter__(self) -> Iterator[Any]:
        data = self._data.copy()
        keys = list(map(self.decodekey, data))
        _walks[native.get_ident()] = _Walk(keys, data)
        return iter(keys)

    def copy(self) -> dict[Any, Any]:
        data = self._data.copy()
        texts = dict(zip(map(self.decodekey, data), map(self.decodevalue, data.values())))
        if copy := copies.note(data):
            copy.texts += [*texts, *texts.values()]
        return texts

    def __copy__(self) -> AtomicEnviron:
        """A shallow copy shares its variables with the original, and a change would part them."""
        return self

    def __deepcopy__(self, memo: object) -> Any:
        """A plain one, whose reads do not pass for fresh ones."""
        data = self._data.copy()
        copies.note(data)
        codecs = self.encodekey, self.decodekey, self.encodevalue, self.decodevalue
        return _Environ(data.copy(), *codecs)

    def items(self) -> _Items:
        return _Items(self)

    def values(self) -> _Values:
        return _Values(self)

    def __repr__(self) -> str:
        return f"environ({self.copy()!r})"


_GETITEM = AtomicEnviron.__getitem__.__code__
_views: list[Any] = [os.environ, os.environb]


def install(tracking: bool) -> None:
    global _libc
    reads.track(tracking)
    if isinstance(_views[0], AtomicEnviron):
        return
    _libc = _open_libc()
    for view in _views:
        view.__class__ = AtomicEnviron
    # Held across a fork, so that the child never starts from half a change.
    os.register_at_fork(
        before=lambda: _lock.__enter__(),
        after_in_parent=lambda: _lock.__exit__(),
        after_in_child=_renew_lock,
    )


def locked() -> native.ReentrantLock:
    """Keeps out the program's own writes, and forks."""
    return _lock


def is_atomic() -> bool:
    return _libc is not None


def data() -> dict[bytes, bytes]:
    """The environment as it is, without counting as a read. Do not change it."""
    return _views[0]._data  # type: ignore[no-any-return]


def apply(changes: Mapping[bytes, bytes | None]) -> None:
    """Set or, for None, remove each name, for Python, C and child processes alike."""
    with _lock:
        updated = data().copy()
        for name, value in changes.items():
            if value is None:
                updated.pop(name, None)
            else:
                updated[name] = value
            written_at.pop(name, None)
        (_libc.apply if _libc else _apply_one_by_one)(changes)
        for view in _views:
            view._data = updated


def tidy() -> None:
    now = monotonic()
    for thread, walk in _walks.copy().items():
        if now > walk.expires:
            _walks.pop(thread, None)
    if _libc:
        with _lock:
            _libc.free_retired()


def _with_hook_foremost(path: str) -> str:
    """A launcher's own sitecustomize would hide ours in its child, whereas ours goes on to it."""
    folders = path.split(os.pathsep)
    earlier = folders[: folders.index(_HOOK_FOLDER)] if _HOOK_FOLDER in folders else []
    if not any(os.path.exists(os.path.join(folder, "sitecustomize.py")) for folder in earlier):
        return path
    folders.remove(_HOOK_FOLDER)
    return os.pathsep.join([_HOOK_FOLDER, *folders])


def _apply_one_by_one(changes: Mapping[bytes, bytes | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.unsetenv(name)
        else:
            os.putenv(name, value)


def _open_libc() -> LibcEnviron | None:
    if sys.platform != "linux" or sys.implementation.name != "cpython":
        return None
    try:
        from runtime_watcher.agent.libc import LibcEnviron

        return LibcEnviron()
    except (ImportError, OSError, ValueError):  # No ctypes, or a static build.
        return None


def _renew_lock() -> None:
    global _lock
    _lock = native.ReentrantLock()
