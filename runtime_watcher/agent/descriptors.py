"""Finds this process's sockets, and puts one in another's place under a running server."""

from __future__ import annotations

import _socket
import _struct
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

_ADD, _DELETE = 1, 2
_READABLE = 1
# struct epoll_event, which is packed on this one architecture.
_EVENT = "=IQ" if os.uname().machine == "x86_64" else "IQ"


def inode(number: int) -> int:
    try:
        return os.fstat(number).st_ino
    except OSError:
        return -1


def survey(
    socket_type: type[_socket.socket], addresses: Iterable[Any]
) -> tuple[dict[int, list[int]], int]:
    """The descriptors of each listener, by its inode, and the connections to `addresses`."""
    served = set(map(_port_or_path, addresses))
    listeners: dict[int, list[int]] = {}
    connections = 0
    for number in _open("socket:"):
        try:
            # A copy, since the program may close the number and be given it again.
            copy = os.dup(number)
        except OSError:
            continue
        try:
            # Told that it does not block, the constructor leaves the socket's mode alone.
            view = socket_type(-1, _socket.SOCK_STREAM | _socket.SOCK_NONBLOCK, 0, copy)
            try:
                if view.getsockopt(_socket.SOL_SOCKET, _socket.SO_ACCEPTCONN):
                    listeners.setdefault(inode(copy), []).append(number)
                else:
                    connections += _port_or_path(view.getsockname()) in served
            finally:
                view.detach()
        except OSError:
            continue
        finally:
            os.close(copy)
    return listeners, connections


def replace(number: int, by: int) -> None:
    """epoll watches the open socket and not its number, so each is told as the program told it."""
    os.set_blocking(by, os.get_blocking(number))
    watching = {}
    for epoll in _open("anon_inode:[eventpoll]"):
        event = _registration(epoll, number)
        if event and _control(epoll, _DELETE, number, event):
            watching[epoll] = event
    os.dup2(by, number, os.get_inheritable(number))
    for epoll, event in watching.items():
        _control(epoll, _ADD, number, event)


def _port_or_path(address: Any) -> object:
    return address[1] if isinstance(address, tuple) else address


def _open(kind: str) -> Iterator[int]:
    for name in os.listdir("/proc/self/fd"):
        try:
            if os.readlink(f"/proc/self/fd/{name}").startswith(kind):
                yield int(name)
        except OSError:
            continue


def _registration(epoll: int, number: int) -> bytes | None:
    try:
        with open(f"/proc/self/fdinfo/{epoll}", "rb") as lines:
            rows = [line.split() for line in lines]
    except OSError:
        # Before Linux 5.14, a process that has changed its user may not read it.
        return _struct.pack(_EVENT, _READABLE, number)
    for row in rows:
        if row[:2] == [b"tfd:", b"%d" % number]:
            return _struct.pack(_EVENT, int(row[3], 16), int(row[5], 16))
    return None


def _control(epoll: int, operation: int, number: int, event: bytes) -> bool:
    """Not by `select.epoll`, which cannot keep the event's data, and which gevent removes."""
    try:
        import _ctypes
    except ImportError:
        raise OSError("this Python has no _ctypes") from None
    call: Any = _ctypes.call_function
    function = _ctypes.dlsym(_ctypes.dlopen(None), "epoll_ctl")  # type: ignore[arg-type]
    return bool(call(function, (epoll, operation, number, event)) == 0)
