"""The life of `hyac-watch`: get a snapshot, run the command, and end as it does."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Mapping
from typing import Any

from runtime_watcher.agent import environ
from runtime_watcher.agent.link import Address
from runtime_watcher.agent.variables import Variables
from runtime_watcher.protocol.reports import CRASHED, EXITED, RUNNING
from runtime_watcher.reconciler import Target
from runtime_watcher.settings import Settings
from runtime_watcher.sinks.agents import listen
from runtime_watcher.sinks.reloader import Reloader
from runtime_watcher.supervisor.command import STOP_SIGNALS, Command
from runtime_watcher.supervisor.instances import is_crash
from runtime_watcher.supervisor.options import HOT, Options
from runtime_watcher.supervisor.service import Service

logger = logging.getLogger(__name__)

_ATTACH_SECONDS = 3.0
_UNATTACHED = (
    "no Python process %s, so changes do not reach the command. For other programs, and for "
    "python -I, -E or -S, use --on-change restart, or --on-change signal:HUP with --write-file"
)


async def supervise(settings: Settings, options: Options, container: Mapping[str, str]) -> int:
    address = Address.generate(settings.app_id)
    service = Service(settings, options, container, address)
    loop = asyncio.get_running_loop()
    stopped: asyncio.Future[int] = loop.create_future()

    def stop(number: int) -> None:
        if not stopped.done():
            stopped.set_result(number)

    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, stop, number)
    async with service.running(listen(address)):
        started = asyncio.create_task(service.start())
        either: list[asyncio.Future[Any]] = [started, stopped]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if stopped.done():
            return 128 + stopped.result()
        started.result()
        if options.command:
            return await _run_command(service, options, stopped)
        _follow_alone(service)
        await stopped
        return 0


def _follow_alone(service: Service) -> None:
    feed, variables = service.feed, Variables()
    environ.install(tracking=False)

    def apply() -> None:
        variables.apply(dict(feed.target.variables))
        variables.tidy()

    apply()
    feed.on_target.append(apply)
    logger.info(
        "following %s with no command. To attach a program, put it after `--`: "
        "hyac-watch --app-id %s -- python app.py",
        feed.settings.app_id,
        feed.settings.app_id,
    )


async def _run_command(service: Service, options: Options, stopped: asyncio.Future[int]) -> int:
    feed = service.feed
    command = Command(options, service.children, service.environment)
    first = feed.target
    # First, or a signal meant for a command that is quick to start would hit us instead.
    command.take_over_signals()
    command.start(first.variables)
    # For a signal that was already on its way to the earlier handler.
    stopped.add_done_callback(lambda _: command.stop(stopped.result()))
    service.health.judge(feed.target.variables)
    if options.mode == HOT:
        service.instances.command_pid = command.pid
        feed.on_target.append(lambda: service.health.judge(feed.target.variables))
        keeper = asyncio.create_task(_stand_in_while_unattached(service, command.pid, first))
    else:
        reloader = Reloader(options, feed, command, service.instances, service.health)
        keeper = asyncio.create_task(reloader.run())
    keeper.add_done_callback(lambda task: _pass_on_failure(task, command))
    crashed = True
    try:
        code = await command.finished
        crashed = is_crash(code) and not command.stopping
        return code if code >= 0 else 128 - code
    finally:
        keeper.cancel()
        service.health.stop()
        instance = service.instances.for_command(command.pid, first)
        if options.mode == HOT and service.agents.attached.is_set():
            # A wrapper script ends with the Python under it, which was offered the latest.
            service.instances.offered(instance, feed.target.rollout)
        service.instances.end(instance, CRASHED if crashed else EXITED)
        await command.clear_up()


def _pass_on_failure(task: asyncio.Task[None], command: Command) -> None:
    """A restart that cannot even start the command ends the supervisor, with that error."""
    error = None if task.cancelled() else task.exception()
    if error and not command.finished.done():
        command.finished.set_exception(error)


async def _stand_in_while_unattached(service: Service, pid: int, started_with: Target) -> None:
    """List a command that no change can reach, at the revision that it started with.

    That is also so of a script that ran one step in Python, and went on to another program.
    """
    agents, warned = service.agents, False
    while True:
        try:
            await asyncio.wait_for(agents.occupied.wait(), _ATTACH_SECONDS)
        except asyncio.TimeoutError:
            if not warned:
                logger.warning(
                    _UNATTACHED, "is left" if agents.attached.is_set() else "has attached"
                )
            warned = True
            stand_in = service.instances.for_command(pid, started_with)
            stand_in.state = RUNNING  # Its last withdrawal may still be waiting to be reported.
            await agents.occupied.wait()
            service.instances.withdraw(stand_in)
        await agents.deserted.wait()
