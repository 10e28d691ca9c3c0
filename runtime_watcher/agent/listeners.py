"""Lets this process's listening sockets pass to the next generation, and come from the last.

Between replacements it only notes the name under which each socket was bound.
replacing/exchange.py describes what is said to the supervisor.
"""

from __future__ import annotations

import _socket
import os
import sys

from runtime_watcher.agent import descriptors, native, overlap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from runtime_watcher.agent.link import Address, Message

_SECONDS = 10.0
_SUN_PATH_BYTES = 108
_INTERNET = (_socket.AF_INET, _socket.AF_INET6)

_Plain = _socket.socket
_supervisor: Address | None = None
# What the supervisor last said of the replacement that is under way.
_handover: Message | None = None
_inodes: dict[str, int] = {}
# For each socket that was handed to us, the address that the program must take it to have.
_disguises: dict[int, Any] = {}


def exchange_path(address: Address) -> str:
    """Of the greatest length, since Node.js before 22 pads a shorter one and later ones do not."""
    return address.path.ljust(_SUN_PATH_BYTES, "-")


class _Socket(_Plain):
    """The base of `socket.socket`, and of gevent's, neither of which is imported yet."""

    __slots__ = ()

    def bind(self, address: Any) -> None:
        name = _name(self, address)
        if not (name and _handover and name in _handover["addresses"] and _take(self, name)):
            _Plain.bind(self, address)
        if name:
            _inodes[name] = descriptors.inode(self.fileno())

    def getsockname(self) -> Any:
        disguise = _disguises and _disguises.get(descriptors.inode(self.fileno()))
        return disguise or _Plain.getsockname(self)


def look(supervisor: Address, handover: Message | None) -> None:
    """Show every listener to the supervisor, and take what it hands back."""
    global _supervisor, _handover
    if _supervisor is None:
        _install()
    _supervisor, _handover = supervisor, handover
    overlap.follow(handover)
    if handover is None:
        _disguises.clear()
        return
    try:
        with _Conversation() as conversation:
            listeners, connections = descriptors.survey(_Plain, handover["addresses"].values())
            names = {inode: name for name, inode in _inodes.copy().items()}
            for inode, numbers in listeners.items():
                if descriptors.inode(numbers[0]) == inode:  # Unless it was closed meanwhile.
                    conversation.ask(f"have {names.get(inode, '')}", numbers, show=True)
            conversation.ask(f"done {handover['round']} {connections}", [])
    except OSError as error:
        native.warn(f"process {os.getpid()} cannot share its sockets: {error}")


def _install() -> None:
    _socket.socket = _Socket  # type: ignore[misc]
    if early := sys.modules.get("socket"):  # Imported by a .pth file.
        early.socket.bind, early.socket.getsockname = _Socket.bind, _Socket.getsockname


def _name(bound: _socket.socket, address: Any) -> str | None:
    """None unless it is an address that a client could know."""
    if bound.type != _socket.SOCK_STREAM:
        return None
    if bound.family in _INTERNET and isinstance(address, tuple) and address[1:] and address[1]:
        return ("{}:{}" if bound.family == _socket.AF_INET else "[{}]:{}").format(*address)
    if bound.family == _socket.AF_UNIX and isinstance(address, (str, bytes)) and address:
        path = os.fsdecode(address)
        return f"@{path[1:]}" if path[0] == "\0" else os.path.abspath(path)
    return None


def _take(unbound: _socket.socket, name: str) -> bool:
    with _Conversation() as conversation:
        return conversation.ask(f"bind {name}", [unbound.fileno()])


class _Conversation:
    def __enter__(self) -> _Conversation:
        assert _supervisor
        self._socket = _Plain(_socket.AF_UNIX)
        try:
            self._socket.settimeout(_SECONDS)
            self._socket.connect(exchange_path(_supervisor))
            if self._say(_supervisor.knock)[0] != _supervisor.answer:
                raise ConnectionRefusedError("something else is at the supervisor's address")
        except OSError:
            self._socket.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def ask(self, line: str, numbers: list[int], show: bool = False) -> bool:
        """Whether the answer had a socket, which is then at each of these descriptors."""
        inode = descriptors.inode(numbers[0]) if numbers else 0
        answer, handed = self._say(os.fsencode(line), numbers[0] if show else None)
        if handed is None:
            return False
        try:
            name, handed_inode = os.fsdecode(answer), descriptors.inode(handed)
            _inodes[name] = handed_inode
            if _handover:
                _disguises[handed_inode] = _handover["addresses"].get(name)
            for number in numbers:
                if descriptors.inode(number) == inode:
                    descriptors.replace(number, handed)
        finally:
            os.close(handed)
        return True

    def _say(self, line: bytes, shown: int | None = None) -> tuple[bytes, int | None]:
        rights = [] if shown is None else [shown.to_bytes(4, sys.byteorder)]
        control = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, each) for each in rights]
        self._socket.sendmsg([line + b"\n"], control, _socket.MSG_NOSIGNAL)
        answer, control, _, _ = self._socket.recvmsg(
            4096, _socket.CMSG_SPACE(4), _socket.MSG_CMSG_CLOEXEC
        )
        if not answer:
            raise ConnectionResetError("the supervisor has gone")
        handed = [int.from_bytes(data[:4], sys.byteorder) for *_, data in control if data]
        return answer[:-1], handed[0] if handed else None
