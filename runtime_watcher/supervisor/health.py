"""Runs the user's health command, whose verdict goes into every report."""

from __future__ import annotations

import asyncio
import logging
import signal
from collections.abc import Callable, Mapping

from runtime_watcher.errors import CommandNotFound, WatcherError
from runtime_watcher.supervisor.children import Children
from runtime_watcher.supervisor.environment import Environment
from runtime_watcher.supervisor.options import Options

logger = logging.getLogger(__name__)

# Before the first check after a change, and before trying a failed one again.
_SOON_SECONDS = 1.0


class Health:
    def __init__(self, options: Options, children: Children, environment: Environment) -> None:
        self._options = options
        self._children = children
        self._environment = environment
        self._variables: Mapping[str, str] | None = None
        self._task: asyncio.Task[None] | None = None
        self.on_change: Callable[[], None] = lambda: None
        # While this is so, a check that fails says nothing.
        self.is_starting: Callable[[], bool] = lambda: False
        self.verdict: bool | None = None
        # What went wrong with the last check that failed.
        self.problem = ""
        self.retry_seconds = min(options.health_interval, _SOON_SECONDS)

    @property
    def pending(self) -> bool:
        return bool(self._options.health_command) and self.verdict is None

    def judge(self, variables: Mapping[str, str], passed: bool = False) -> None:
        """Start over if the command now holds other variables, or after `stop`."""
        if self._options.health_command and variables != self._variables:
            self.stop()
            self._variables = variables
            self._set(passed or None)
            self._task = asyncio.create_task(self._run(variables))

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._variables = None
        self._set(None)

    async def check(
        self, shell: str, variables: Mapping[str, str], timeout: float = 0
    ) -> str | None:
        """Run a command of the user's once, and say what went wrong."""
        timeout = timeout or self._options.health_timeout
        environ = self._environment.for_health_command(variables)
        try:
            # Its output is dropped, because it may hold values.
            child = self._children.spawn(["/bin/sh", "-c", shell], environ, silent=True)
        except WatcherError as error:
            return f"did not start: {error}"
        try:
            await asyncio.wait([child.exited], timeout=timeout)
        finally:
            child.send_to_group(signal.SIGKILL)
        if not child.exited.done():
            return f"took more than {timeout:g} s"
        code = child.exited.result()
        if code == CommandNotFound.exit_code:
            return f"exited with {code} (command not found)"
        return f"exited with {code}" if code else None

    async def _run(self, variables: Mapping[str, str]) -> None:
        failures = 0
        while True:
            settled = self.verdict is not None and (failures == 0 or self.verdict is False)
            await asyncio.sleep(self._options.health_interval if settled else self.retry_seconds)
            too_early = self.verdict is None and self.is_starting()
            problem = await self.check(self._options.health_command, variables)
            failures = failures + 1 if problem and not too_early else 0
            if not problem:
                self._set(True)
            elif failures == self._options.health_failures:
                logger.error("the health command %s (%d in a row)", problem, failures)
                self.problem = f"the health command {problem}"
                self._set(False)

    def _set(self, verdict: bool | None) -> None:
        if verdict != self.verdict:
            self.verdict = verdict
            self.on_change()
