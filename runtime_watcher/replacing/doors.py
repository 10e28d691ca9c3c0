"""A listening socket that passes from one generation to the next."""

from __future__ import annotations

import os
import re
import select
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

# gunicorn's control socket and multiprocessing's own: they make no server of a command.
_INCIDENTAL = re.compile(r"\.ctl$|/pymp-|^@(listener|sock)-")
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "0.0.0.0", "[::1]", "[::]")
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def is_incidental(name: str) -> bool:
    return bool(_INCIDENTAL.search(name))


def inode(listener: socket.socket) -> int:
    return os.fstat(listener.fileno()).st_ino


def has_queue(listener: socket.socket) -> bool:
    """Whether a connection waits to be accepted."""
    poll = select.poll()
    poll.register(listener, select.POLLIN)
    return bool(poll.poll(0))


def knock(listener: socket.socket) -> socket.socket:
    """A connection that says nothing, as a load balancer's check does."""
    address = listener.getsockname()
    if listener.family != socket.AF_UNIX:
        address = (_LOOPBACK.get(address[0], address[0]), *address[1:])
    caller = socket.socket(listener.family)
    caller.settimeout(0.5)
    with suppress(OSError):  # A queue that is full has a connection waiting already.
        caller.connect(address)
        caller.shutdown(socket.SHUT_WR)
    return caller


@dataclass(eq=False)
class Door:
    # As the program asked for it: "host:port", an absolute path, or "@name" for an abstract one.
    name: str
    shared: socket.socket

    @property
    def address(self) -> Any:
        return self.shared.getsockname()

    @property
    def path(self) -> str | None:
        return self.name if self.name.startswith("/") else None

    def open_private(self) -> socket.socket:
        """Its like, at an address that no client knows."""
        private = socket.socket(self.shared.family)
        if self.shared.family != socket.AF_UNIX:
            if self.shared.family == socket.AF_INET6:
                only = (socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)
                private.setsockopt(*only, self.shared.getsockopt(*only))
            private.bind((self.address[0], 0, *self.address[2:]))
        else:
            try:
                private.bind(f"{self.path}.{os.urandom(3).hex()}" if self.path else "")
            except OSError:  # Too long, or not our folder: an abstract name will do.
                private.bind("")
            if isinstance(path := private.getsockname(), str):
                os.chmod(path, 0o600)
        private.listen(socket.SOMAXCONN)
        return private

    def point(self, shell: str, private: socket.socket, variables: Mapping[str, str]) -> str:
        """`shell`, with the private address wherever it names this one."""
        hidden = private.getsockname()
        if self.shared.family == socket.AF_UNIX:
            if not (self.path and isinstance(hidden, str)):
                return shell
            return re.sub(rf"{re.escape(self.path)}(?![\w.])", lambda _: hidden, shell)
        port = str(self.address[1])
        hosts = "|".join(map(re.escape, [*_LOCAL_HOSTS, self.address[0]]))

        def swap(found: re.Match[str]) -> str:
            named = found[2] or variables.get(found[3] or found[4])
            return f"{found[1]}:{hidden[1]}" if named == port else found[0]

        return re.sub(rf"(?<![\w.-])({hosts}):(?:(\d+)|\$(\w+)|\$\{{(\w+)\}})", swap, shell)


def close_private(private: socket.socket) -> None:
    if isinstance(path := private.getsockname(), str):
        with suppress(OSError):
            os.unlink(path)
    private.close()
