"""Files that a reader finds either old or new, and never in between."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from runtime_watcher.errors import CannotWrite

PRIVATE = 0o600
# The ids of a user and a group, as os.chown takes them.
SAME_OWNER = (-1, -1)


def replace_file(
    path: Path,
    content: str | bytes,
    durable: bool = True,
    mode: int = PRIVATE,
    owner: tuple[int, int] = SAME_OWNER,
) -> None:
    try:
        if path.is_char_device() or path.is_fifo():  # Root could so destroy /dev/null.
            raise CannotWrite(f"cannot write {path}: it is a device or a pipe; name a file")
        descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with open(descriptor, "wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                if owner != SAME_OWNER:
                    _give_away(path, descriptor, owner)
                if mode != PRIVATE:
                    os.fchmod(descriptor, mode)
                if durable:
                    os.fsync(descriptor)
            os.replace(temporary, path)
        except (OSError, CannotWrite):
            os.unlink(temporary)
            raise
    except OSError as error:
        raise CannotWrite(f"cannot write {path}: {error.strerror}") from None


def _give_away(path: Path, descriptor: int, owner: tuple[int, int]) -> None:
    try:
        os.fchown(descriptor, *owner)
    except PermissionError:
        raise CannotWrite(
            f"cannot give {path} to --file-owner: only root can name another user, "
            "or a group that the watcher is not in"
        ) from None
