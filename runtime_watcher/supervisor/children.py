"""Starts child processes, and reaps them and any orphan."""

from __future__ import annotations

import asyncio
import os
import shutil
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from runtime_watcher.errors import CannotExecute, CommandNotFound
from runtime_watcher.supervisor import activation, linux

# Python ignores the first two, and we the last. A child would inherit that.
_RESET_SIGNALS = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTTOU)
# The system says "No such file" of a program that is there.
_NO_INTERPRETER = (
    "its interpreter or loader is not found. For a script, check the #! line, "
    "and that it has no Windows line endings"
)


@dataclass(frozen=True)
class Child:
    """The leader of its own process group. Its exit code is negative for a signal."""

    pid: int
    exited: asyncio.Future[int]

    def send(self, number: int) -> None:
        if not self.exited.done():
            send_signal(self.pid, number)

    def send_to_group(self, number: int) -> bool:
        return send_signal(-self.pid, number)


class Children:
    def __init__(self) -> None:
        self.on_suspend: Callable[[int, int], None] = lambda pid, number: None
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[int, asyncio.Future[int]] = {}
        # What an entry-point script started before it made way for us is not the command's.
        self._spared = {each.pid for tree in linux.families([os.getpid()]) for each in tree}
        linux.adopt_orphans()
        self._loop.add_signal_handler(signal.SIGCHLD, self._reap)

    def spawn(
        self,
        arguments: Sequence[str],
        environ: Mapping[bytes, bytes],
        silent: bool = False,
        sockets: Sequence[int] = (),
    ) -> Child:
        """`sockets` are passed as systemd passes them."""
        name = arguments[0]
        program = find_program(name, os.fsdecode(environ.get(b"PATH", os.defpath)))
        to_null = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
        try:
            if sockets:
                pid = activation.spawn(program, arguments, environ, sockets, _RESET_SIGNALS)
            else:
                pid = os.posix_spawn(
                    program,
                    list(arguments),
                    environ,
                    file_actions=to_null if silent else [],
                    setpgroup=0,
                    setsigdef=_RESET_SIGNALS,
                )
        except FileNotFoundError:
            raise CommandNotFound(f"cannot run {name}: {_NO_INTERPRETER}") from None
        except OSError as error:
            raise CannotExecute(f"cannot run {name}: {error.strerror}") from None
        self._waiting[pid] = self._loop.create_future()
        return Child(pid, self._waiting[pid])

    def families(self) -> list[list[linux.Process]]:
        """Each child of ours, adopted or not, with its descendants.

        A child that has ended is listed until it is reaped. So the list is empty only if nothing
        is left, even while a process that forks and exits keeps ahead of the search.
        """
        return [tree for tree in linux.families([os.getpid()]) if tree[0].pid not in self._spared]

    def is_waited_for(self, pid: int) -> bool:
        return pid in self._waiting

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
                pid, status = ended
                if not os.WIFSTOPPED(status):
                    if exited := self._waiting.pop(pid, None):
                        exited.set_result(os.waitstatus_to_exitcode(status))
                else:
                    self.on_suspend(pid, os.WSTOPSIG(status))


def find_program(name: str, path: str | None = None) -> str:
    found = name if os.sep in name and os.path.exists(name) else shutil.which(name, path=path)
    if not found:
        raise CommandNotFound(f"{name}: command not found")
    return found


def send_signal(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True
