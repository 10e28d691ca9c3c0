"""The connections that this process has made and still has, as Linux lists them."""

from __future__ import annotations

import _socket
import os
from stat import S_ISSOCK

_ESTABLISHED, _CONNECTING, _LISTENING = b"01", b"02", b"0A"
_LOCAL_ADDRESS, _STATE, _INODE = 1, 3, 9


class Connections:
    """Those that are open now. Where they cannot be listed, one is taken to stay open."""

    def __init__(self) -> None:
        self._open: dict[int, int] | None
        try:
            made = _outgoing()
            descriptors = map(int, os.listdir("/proc/self/fd"))
            self._open = {
                fd: inode
                for fd in descriptors
                if (inode := _inode(fd)) in made or _leads_to_a_path(fd)
            }
        except OSError:
            self._open = None

    def any_left(self) -> bool:
        return self._open is None or any(_inode(fd) == inode for fd, inode in self._open.items())


def _outgoing() -> set[int]:
    rows = []
    for table in ("/proc/self/net/tcp", "/proc/self/net/tcp6"):
        if table.endswith("tcp") or os.path.exists(table):
            with open(table, "rb") as lines:
                rows += [line.split() for line in lines][1:]
    served = {row[_LOCAL_ADDRESS][-4:] for row in rows if row[_STATE] == _LISTENING}
    return {
        int(row[_INODE])
        for row in rows
        if row[_STATE] in (_ESTABLISHED, _CONNECTING) and row[_LOCAL_ADDRESS][-4:] not in served
    }


def _leads_to_a_path(descriptor: int) -> bool:
    """As a client of a local database does, and neither a socket pair nor our own link."""
    try:
        if not S_ISSOCK(os.fstat(descriptor).st_mode):
            return False
        # Told that it does not block, the constructor leaves the socket's mode alone.
        view = _socket.socket(-1, _socket.SOCK_STREAM | _socket.SOCK_NONBLOCK, 0, descriptor)
        try:
            peer, kind = view.getpeername(), view.getsockopt(_socket.SOL_SOCKET, _socket.SO_TYPE)
        finally:
            view.detach()
    except OSError:
        return False
    return kind == _socket.SOCK_STREAM and isinstance(peer, str) and bool(peer)


def _inode(descriptor: int) -> int:
    try:
        return os.fstat(descriptor).st_ino
    except OSError:
        return -1
