"""Changes the C library's `environ` in one store, so that a thread in `getenv` is never hurt.

`setenv` and `unsetenv` move and free the array while others walk it.
"""

from __future__ import annotations

import _ctypes
from time import monotonic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

# No thread takes this long to walk an array.
_GRACE_SECONDS = 60.0


class _Address(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "P"


class _Text(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "z"


class _Program:
    _handle = _ctypes.dlopen(None)  # type: ignore[arg-type]


# Views of an array whose end is marked by NULL and not by a length.
_Addresses: Any = _Address * 2**24
_Texts: Any = _Text * 2**24


class LibcEnviron:
    def __init__(self) -> None:
        self._environ = _Address.in_dll(_Program, "environ")  # type: ignore[arg-type]
        # C code keeps what getenv returned, so a string is never freed. Equal ones are shared.
        self._strings: dict[bytes, bytes] = {}
        self._array: Any = None
        self._retired: dict[bytes, tuple[float, list[Any]]] = {}
        # C exit handlers read the environment after the interpreter has dropped its modules.
        _ctypes.Py_INCREF(self)

    def apply(self, changes: Mapping[bytes, bytes | None]) -> None:
        """Set or, for None, remove each name. All of it becomes visible at once."""
        live = self._environ.value
        texts = iter(iter(_Texts.from_address(live)).__next__, None) if live else ()
        names = [text.partition(b"=")[0] for text in texts]
        added = {
            name: self._pin(name, value) for name, value in changes.items() if value is not None
        }
        slots = _Addresses.from_address(live) if live else []
        if len(changes) == len(added) == 1:
            [(name, address)] = added.items()
            if names.count(name) == 1:
                slots[names.index(name)] = address
                return
        kept = [slot for name, slot in zip(names, slots[: len(names)]) if name not in changes]
        self._swap([*kept, *added.values(), None])

    def free_retired(self) -> None:
        now = monotonic()
        for content, (retired_at, _) in list(self._retired.items()):
            if now - retired_at < _GRACE_SECONDS:
                break
            del self._retired[content]

    def _pin(self, name: bytes, value: bytes) -> Any:
        text = name + b"=" + value
        return _Address.from_buffer(_Text(self._strings.setdefault(text, text))).value

    def _swap(self, addresses: list[Any]) -> None:
        array: Any = (_Address * len(addresses))()
        array[:] = addresses
        # An equal array is taken back as it is, so going to and fro costs no memory.
        _, equal = self._retired.get(bytes(array), (0.0, []))
        if equal:
            array = equal.pop()
        self._environ.value = _ctypes.addressof(array)
        if self._array is not None:
            content = bytes(self._array)
            _, equal = self._retired.pop(content, (0.0, []))
            self._retired[content] = (monotonic(), [*equal, self._array])
        self._array = array
