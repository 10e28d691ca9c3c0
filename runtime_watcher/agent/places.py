"""Where in the program a read is made, as far as its stack shows."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_PLUMBING, _IMPORTER, _STANDARD, _PACKAGE, _OWN = range(5)
_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_FOLDERS = ("<frozen ", os.path.dirname(os.__file__) + os.sep)
_SCRIPTS_FOLDER = os.path.join(sys.prefix, "bin", "")
_PLUMBING_MODULES = ("os", "collections.abc", "_collections_abc")
# Enough lines to tell apart two users of one helper, with a library such as decouple in between.
_NEAREST_LINES, _OWN_LINES = 4, 3
# A build of live() is one place, whoever asks for it.
_BUILDER = "_make"
_CONNECTING = ("connect", "pool", "engine", "client", "redis", "new_connection", "e_connection")

_kinds: dict[str, int] = {}
# The files that add nothing to a path once it has its nearest lines, and once it has all its lines.
_libraries: set[str] = set()
_libraries_and_own: set[str] = set()


def path_from(frame: FrameType | None) -> tuple[Any, ...]:
    """What tells places apart: the file and number of each line, then whether it is in an import.

    Most reads pay for this and little else. It goes to the bottom of the stack all the same, since
    an import or a line of the program's own may be at any depth.
    """
    path: list[object] = []
    nearest, own = _NEAREST_LINES, _OWN_LINES
    while frame is not None:
        file = frame.f_code.co_filename
        kind = _kinds.get(file)
        if kind is None:
            kind = _learn_kind(frame)
        if kind == _IMPORTER:
            return (*path, True)
        if kind == _PLUMBING:
            if frame.f_code.co_name == _BUILDER:
                break
        elif nearest > 0 or (kind == _OWN and own > 0):
            path += file, frame.f_lineno
            nearest -= 1
            own -= kind == _OWN
        frame = frame.f_back
        if nearest <= 0:
            passed = _libraries if own > 0 else _libraries_and_own
            while frame is not None and frame.f_code.co_filename in passed:
                frame = frame.f_back
    return (*path, False)


class Place:
    """The caller's. `path` tells places apart, and `line` is the one to show to a person."""

    def __init__(self) -> None:
        frame: Any = sys._getframe(1)
        self.path = path_from(frame)
        self.importing: bool = self.path[-1]
        self.module = ""
        self._code: list[CodeType] = []
        while len(self._code) < min(len(self.path) // 2, _NEAREST_LINES):
            if _kinds[frame.f_code.co_filename] != _PLUMBING:
                if not self._code:
                    self.module = frame.f_globals.get("__name__", "")
                self._code.append(frame.f_code)
            frame = frame.f_back

    @property
    def line(self) -> str:
        lines = list(zip(self.path[::2], self.path[1::2]))
        own = [(file, number) for file, number in lines if _kinds[file] == _OWN]
        file, number = (own or lines or [("?", 0)])[0]
        # A path need not be valid UTF-8, and a report must be.
        return f"{file}:{number}".encode(errors="replace").decode()

    def may_connect(self) -> bool:
        """Whether the code here is named for making connections, or calls something that is."""
        names = [code.co_name for code in self._code[:3]]
        for code in self._code[:2]:
            if _kinds[code.co_filename] == _OWN:
                names += code.co_names
        return any(
            name.endswith("Connection")
            or (name.lower().endswith(_CONNECTING) and "thread" not in name.lower())
            for name in names
        )


def is_any_thread_importing() -> bool:
    for innermost in sys._current_frames().values():
        frame: FrameType | None = innermost
        while frame is not None:
            if _is_importer(frame.f_code.co_filename):
                return True
            frame = frame.f_back
    return False


def _is_importer(file: str) -> bool:
    return file.startswith("<frozen importlib._bootstrap")


def _learn_kind(frame: FrameType) -> int:
    file = frame.f_code.co_filename
    kind = _kinds.setdefault(file, _kind_of(frame))
    if kind in (_STANDARD, _PACKAGE):
        _libraries.add(file)
    if kind in (_STANDARD, _PACKAGE, _OWN):
        _libraries_and_own.add(file)
    return kind


def _kind_of(frame: FrameType) -> int:
    file = frame.f_code.co_filename
    if _is_importer(file):
        return _IMPORTER
    if file.startswith(_OUR_FOLDER) or frame.f_globals.get("__name__") in _PLUMBING_MODULES:
        return _PLUMBING
    if "-packages/" in file or file.startswith(_SCRIPTS_FOLDER):
        return _PACKAGE
    return _STANDARD if file.startswith(_STANDARD_FOLDERS) else _OWN
