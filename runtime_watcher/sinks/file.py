"""Files that a reader finds either old or new, and never in between."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from runtime_watcher.errors import CannotWrite
from runtime_watcher.protocol import dotenv


def replace_file(path: Path, text: str, durable: bool = True) -> None:
    """Replace `path` with a file of mode 0600."""
    try:
        if path.is_char_device() or path.is_fifo():  # Root could so destroy /dev/null.
            raise CannotWrite(f"cannot write {path}: it is a device or a pipe; name a file")
        descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with open(descriptor, "wb") as file:
                file.write(text.encode())
                file.flush()
                if durable:
                    os.fsync(descriptor)
            os.replace(temporary, path)
        except OSError:
            os.unlink(temporary)
            raise
    except OSError as error:
        raise CannotWrite(f"cannot write {path}: {error.strerror}") from None


class DotenvFile:
    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._written: Mapping[str, str] | None = None

    def holds(self, variables: Mapping[str, str]) -> bool:
        return self._written == variables

    def write(self, variables: Mapping[str, str]) -> None:
        if not self.holds(variables):
            replace_file(self._path, dotenv.render(variables))
            self._written = variables
