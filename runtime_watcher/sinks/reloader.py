"""Brings a change to any program, by restarting it or by signalling it."""

from __future__ import annotations

import asyncio
import logging
import random
import signal
from contextlib import suppress
from time import monotonic

from runtime_watcher.supervisor.command import Command
from runtime_watcher.supervisor.feed import Feed
from runtime_watcher.supervisor.health import Health
from runtime_watcher.supervisor.instances import Instances
from runtime_watcher.supervisor.options import Options

logger = logging.getLogger(__name__)


class Reloader:
    def __init__(
        self, options: Options, feed: Feed, command: Command, instances: Instances, health: Health
    ) -> None:
        self._options = options
        self._feed = feed
        self._command = command
        self._instances = instances
        self._health = health
        self._held = feed.target
        self._instance = instances.for_command(command.pid, feed.target)
        self._changed = asyncio.Event()
        feed.on_target.append(self._changed.set)

    async def run(self) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            if self._is_behind():
                await self._wait_for_quiet()
            if self._command.stopping or not self._feed.file_is_current:
                continue
            if self._is_behind():
                await self._reload()
            else:
                self._hold_the_target()
            self._instances.holds(self._instance, self._held)
            self._health.judge(self._held.variables)

    def _is_behind(self) -> bool:
        return self._feed.target.variables != self._held.variables

    def _hold_the_target(self) -> None:
        self._held = self._feed.target
        self._instances.offered(self._instance, self._held.rollout)

    async def _wait_for_quiet(self) -> None:
        deadline = monotonic() + self._options.max_wait
        with suppress(asyncio.TimeoutError):
            while (left := deadline - monotonic()) > 0:
                await asyncio.wait_for(self._changed.wait(), min(self._options.quiet_period, left))
                self._changed.clear()
        await asyncio.sleep(random.uniform(0, self._options.jitter))

    async def _reload(self) -> None:
        self._health.stop()
        if self._options.reload_signal:
            self._hold_the_target()
            logger.info("sending %s", signal.Signals(self._options.reload_signal).name)
            self._command.send(self._options.reload_signal)
            return
        logger.info("restarting the command")
        await self._command.end_for_restart()
        if self._command.stopping:
            return
        self._hold_the_target()
        self._command.start(self._held.variables)
        self._instance.pid = self._command.pid
        # If it dies meanwhile, the supervisor ends and this task with it: never current.
        await asyncio.sleep(self._options.min_uptime)
