"""Starts child processes, and reaps them and any orphan."""

from __future__ import annotations

import asyncio
import os
import shutil
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

from runtime_watcher.errors import CannotExecute, CommandNotFound
from runtime_watcher.supervisor import linux

_POLL_SECONDS = 0.02
# Python ignores the first two, and we the last. A child would inherit that.
_RESET_SIGNALS = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTTOU)


@dataclass(frozen=True)
class Child:
    """The leader of its own process group. Its exit code is negative for a signal."""

    pid: int
    exited: asyncio.Future[int]

    def send(self, number: int) -> None:
        if not self.exited.done():
            _kill(self.pid, number)

    def send_to_group(self, number: int) -> bool:
        return _kill(-self.pid, number)


class Children:
    def __init__(self) -> None:
        self.on_suspend: Callable[[int, int], None] = lambda pid, number: None
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[int, asyncio.Future[int]] = {}
        # What an entry-point script started before it made way for us is not the command's.
        self._spared = frozenset(linux.descendants() or ())
        linux.adopt_orphans()
        self._loop.add_signal_handler(signal.SIGCHLD, self._reap)

    def spawn(
        self, arguments: Sequence[str], environ: Mapping[bytes, bytes], silent: bool = False
    ) -> Child:
        name = arguments[0]
        program = find_program(name, os.fsdecode(environ.get(b"PATH", os.defpath)))
        to_null = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
        try:
            pid = os.posix_spawn(
                program,
                list(arguments),
                environ,
                file_actions=to_null if silent else [],
                setpgroup=0,
                setsigdef=_RESET_SIGNALS,
            )
        except OSError as error:
            kind = CommandNotFound if isinstance(error, FileNotFoundError) else CannotExecute
            raise kind(f"cannot run {name}: {error.strerror}") from None
        self._waiting[pid] = self._loop.create_future()
        return Child(pid, self._waiting[pid])

    async def sweep(self, child: Child, patience: float) -> None:
        """End whatever `child` has left behind, by SIGTERM and after `patience` by SIGKILL."""
        deadline = monotonic() + patience
        remains = self._send_to_remains(child, signal.SIGTERM)
        while remains and monotonic() < deadline + 1:
            await asyncio.sleep(_POLL_SECONDS)
            remains = self._send_to_remains(child, signal.SIGKILL if monotonic() > deadline else 0)

    def _send_to_remains(self, child: Child, number: int) -> bool:
        remains = linux.descendants(self._spared)
        if remains is None:
            return child.send_to_group(number)
        for pid in remains:
            _kill(pid, number)
        return bool(remains)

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


def _kill(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True
