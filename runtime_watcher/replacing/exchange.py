"""The local socket over which a process shows its listeners, and is handed others.

It is apart from the agent's link, because it carries descriptors and Node.js speaks it too. Each
line gets one line in answer, and the first pair are the link's secrets.

    bind NAME          it is about to bind NAME            -> NAME and a descriptor, or nothing
    have NAME          with a listener that it holds       -> likewise, to put in its place
    done ROUND COUNT   with its clients' open connections  -> nothing
    wait               Node.js, which has no link          -> the next round's state, as JSON
"""

from __future__ import annotations

import asyncio
import hmac
import json
import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Optional

from runtime_watcher.agent.link import Address
from runtime_watcher.agent.listeners import exchange_path

State = dict[str, Any]
# From the pid, the name and the listener that was shown, if any: the name and the socket to hand.
Answer = Callable[[int, str, Optional[socket.socket]], Optional[tuple[str, socket.socket]]]

_KNOCK_SECONDS = 10.0
_CREDENTIALS = struct.Struct("iII")


class Exchange:
    def __init__(self, address: Address, answer: Answer) -> None:
        self.address = address
        self.answer = answer
        self.callers: set[Caller] = set()
        self.on_done: Callable[[int, int, int], None] = lambda pid, round_number, count: None
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(exchange_path(address))
        self._listener.listen(socket.SOMAXCONN)
        self._listener.setblocking(False)
        asyncio.get_running_loop().add_reader(self._listener, self._accept)

    def _accept(self) -> None:
        with suppress(BlockingIOError, ConnectionAbortedError):
            self.callers.add(Caller(self, self._listener.accept()[0]))


class Caller:
    def __init__(self, exchange: Exchange, connection: socket.socket) -> None:
        self._exchange = exchange
        self._connection = connection
        self._loop = asyncio.get_running_loop()
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        self.pid: int = _CREDENTIALS.unpack(peer)[0]
        # Whether it stays, to be told of each round.
        self.stays = False
        self._trusted = self._waiting = False
        self._owed: bytes | None = None
        self._eviction = self._loop.call_later(_KNOCK_SECONDS, self._close)
        connection.setblocking(False)
        self._loop.add_reader(connection, self._read)

    def tell(self, state: State | None) -> None:
        self._owed = json.dumps(state, default=os.fsdecode).encode()
        with suppress(OSError):
            self._pay()

    def _read(self) -> None:
        try:
            # A line is sent in one piece, and the next only after its answer.
            line, descriptors, _, _ = socket.recv_fds(self._connection, 4096, 1)
            shown = _as_socket(descriptors[0]) if descriptors else None
            try:
                self._handle(line.removesuffix(b"\n"), shown)
            finally:
                if shown:
                    shown.close()
        except OSError:
            self._close()

    def _handle(self, line: bytes, shown: socket.socket | None) -> None:
        verb, _, rest = os.fsdecode(line).partition(" ")
        if not self._trusted and hmac.compare_digest(line, self._exchange.address.knock):
            self._trusted = True
            self._eviction.cancel()
            self._send(self._exchange.address.answer)
        elif not self._trusted or not line:
            self._close()
        elif verb == "wait":
            self.stays = self._waiting = True
            self._pay()
        elif verb == "done":
            self._exchange.on_done(self.pid, *map(int, rest.split()))
            self._send(b"")
        else:
            name, handed = self._exchange.answer(self.pid, rest, shown) or ("", None)
            self._send(os.fsencode(name), handed)

    def _pay(self) -> None:
        if self._waiting and self._owed:
            owed, self._owed, self._waiting = self._owed, None, False
            self._send(owed)

    def _send(self, line: bytes, handed: socket.socket | None = None) -> None:
        socket.send_fds(self._connection, [line + b"\n"], [handed.fileno()] if handed else [])

    def _close(self) -> None:
        self._eviction.cancel()
        self._exchange.callers.discard(self)
        self._loop.remove_reader(self._connection)
        self._connection.close()


def _as_socket(descriptor: int) -> socket.socket:
    try:
        os.set_inheritable(descriptor, False)
        return socket.socket(fileno=descriptor)
    except OSError:
        os.close(descriptor)
        raise
