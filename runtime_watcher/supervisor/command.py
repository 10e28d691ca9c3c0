"""The user's command, across its restarts."""

from __future__ import annotations

import asyncio
import logging
import signal
from collections.abc import Mapping
from time import monotonic

from runtime_watcher.supervisor import terminal
from runtime_watcher.supervisor.children import Child, Children
from runtime_watcher.supervisor.environment import Environment
from runtime_watcher.supervisor.options import Options

logger = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT)
_PASSED_SIGNALS = (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH, signal.SIGALRM)
# What a command leaves behind when it ends of itself gets this long, so that we still exit at once.
_LEFTOVER_SECONDS = 1.0
_TERMINAL_POLL_SECONDS = 0.1


class Command:
    _child: Child

    def __init__(self, options: Options, children: Children, environment: Environment) -> None:
        self._options = options
        self._children = children
        self._environment = environment
        self._loop = asyncio.get_running_loop()
        self._restarting = False
        # Set once the present child has been asked to end.
        self._deadline: float | None = None
        self.stopping = False
        # The exit code of its last run, negative for a signal.
        self.finished: asyncio.Future[int] = self._loop.create_future()
        children.on_suspend = self._suspended

    @property
    def pid(self) -> int:
        return self._child.pid

    def start(self, variables: Mapping[str, str]) -> None:
        environ = self._environment.for_command(variables)
        self._child = self._children.spawn(self._options.command, environ)
        self._restarting, self._deadline = False, None
        self._child.exited.add_done_callback(lambda _: self._exited())
        terminal.offer(self.pid)

    def take_over_signals(self) -> None:
        for number in STOP_SIGNALS:
            self._loop.add_signal_handler(number, self.stop, number)
        for number in _PASSED_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # As nohup leaves SIGHUP.
                self._loop.add_signal_handler(number, self.send, number)
        if signal.getsignal(signal.SIGTSTP) != signal.SIG_IGN:
            self._loop.add_signal_handler(signal.SIGTSTP, lambda: terminal.suspend_with(self.pid))

    def send(self, number: int) -> None:
        self._child.send(number)

    def stop(self, number: int) -> None:
        """Pass on a request to stop. A restart that has just made one does not make it twice."""
        repeated = self._restarting and not self.stopping
        self.stopping = True
        if not repeated:
            self._ask_to_end(number)
        if self._child.exited.done():
            self._exited()

    async def end_for_restart(self) -> None:
        self._restarting = True
        self._ask_to_end(signal.SIGTERM)
        await asyncio.shield(self._child.exited)
        await self.clear_up()

    async def clear_up(self) -> None:
        left = self._deadline - monotonic() if self._deadline else 0
        await self._children.sweep(self._child, max(left, _LEFTOVER_SECONDS))

    def _ask_to_end(self, number: int) -> None:
        # Ctrl-C goes to the whole group, as from a terminal. SIGTERM goes to the command alone,
        # because a server winds its workers down itself.
        if number == signal.SIGINT:
            self._child.send_to_group(number)
        else:
            self._child.send(number)
        if self._deadline is None:
            self._deadline = monotonic() + self._options.grace_period
            self._loop.call_later(self._options.grace_period, self._kill, self._child)

    def _kill(self, child: Child) -> None:
        if not child.exited.done():
            logger.warning("killing the command, %g s after asking", self._options.grace_period)
            child.send(signal.SIGKILL)

    def _suspended(self, pid: int, number: int) -> None:
        if pid != self.pid or self._child.exited.done():
            return
        if number == signal.SIGTSTP:
            terminal.suspend_job(pid)
        elif number in (signal.SIGTTIN, signal.SIGTTOU) and not terminal.lend(pid):
            # We are in the background, and `fg` sends no signal to a job that is running.
            self._loop.call_later(_TERMINAL_POLL_SECONDS, self._suspended, pid, number)

    def _exited(self) -> None:
        terminal.take_back(self.pid)
        if (self.stopping or not self._restarting) and not self.finished.done():
            self.finished.set_result(self._child.exited.result())
