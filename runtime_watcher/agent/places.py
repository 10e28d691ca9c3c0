"""Where in the program a read is made, as far as its stack shows."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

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


class Place:
    """The caller's. `path` tells places apart, and `line` is the one to show to a person."""

    def __init__(self) -> None:
        self.importing = False
        self.module = ""
        nearest: list[tuple[str, int]] = []
        own: list[tuple[str, int]] = []
        self._code: list[CodeType] = []
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            code = frame.f_code
            kind = _kinds.get(code.co_filename)
            if kind is None:
                kind = _kinds[code.co_filename] = _kind_of(frame)
            if kind == _IMPORTER:
                self.importing = True
                break
            if kind == _PLUMBING and code.co_name == _BUILDER:
                break
            if kind != _PLUMBING:
                if not nearest:
                    self.module = frame.f_globals.get("__name__", "")
                if len(nearest) < _NEAREST_LINES:
                    nearest.append((code.co_filename, frame.f_lineno))
                    self._code.append(code)
                if kind == _OWN and len(own) < _OWN_LINES:
                    own.append((code.co_filename, frame.f_lineno))
            frame = frame.f_back
        self.path = (self.importing, *nearest, *own)
        self._shown = own or nearest

    @property
    def line(self) -> str:
        file, number = self._shown[0] if self._shown else ("?", 0)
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


def _kind_of(frame: FrameType) -> int:
    file = frame.f_code.co_filename
    if _is_importer(file):
        return _IMPORTER
    if file.startswith(_OUR_FOLDER) or frame.f_globals.get("__name__") in _PLUMBING_MODULES:
        return _PLUMBING
    if "-packages/" in file or file.startswith(_SCRIPTS_FOLDER):
        return _PACKAGE
    return _STANDARD if file.startswith(_STANDARD_FOLDERS) else _OWN
