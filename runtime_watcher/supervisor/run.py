"""The life of `hyac-watch`: get a snapshot, run the command, and end as it does."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Coroutine
from typing import Any

from runtime_watcher.agent import environ
from runtime_watcher.agent.link import Address
from runtime_watcher.agent.variables import Variables
from runtime_watcher.protocol.reports import CRASHED, EXITED
from runtime_watcher.replacing.replacer import Replacer
from runtime_watcher.settings import Settings
from runtime_watcher.sinks.agents import listen
from runtime_watcher.sinks.file_keeper import FileKeeper
from runtime_watcher.sinks.reloader import Reloader
from runtime_watcher.supervisor import activation
from runtime_watcher.supervisor.command import STOP_SIGNALS, Command
from runtime_watcher.supervisor.instances import is_crash
from runtime_watcher.supervisor.options import FILE, HOT, Options
from runtime_watcher.supervisor.roster import Roster
from runtime_watcher.supervisor.service import Service

logger = logging.getLogger(__name__)

_ATTACH_SECONDS = 3.0
_UNATTACHED = (
    "no Python process %s, so changes do not reach the command. For other programs, and for "
    "python -I, -E or -S, use --on-change auto, --on-change restart, or --on-change signal:HUP "
    "with --write-file"
)


async def supervise(settings: Settings, options: Options, container: dict[str, str]) -> int:
    sockets = activation.gather(container, options.listen)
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
            return await _run_command(service, sockets, stopped)
        _follow_alone(service)
        await (_run_as_sidecar(service, stopped) if options.mode == FILE else stopped)
        return 0


def _follow_alone(service: Service) -> None:
    feed, variables = service.feed, Variables()
    environ.install(tracking=False)

    def apply() -> None:
        variables.apply(dict(feed.target.variables))
        variables.tidy()

    apply()
    feed.on_target.append(apply)
    app_id, file = feed.settings.app_id, feed.settings.write_file
    if file:
        logger.info("following %s with no command, and keeping %s current", app_id, file)
    else:
        logger.info(
            "following %s with no command. To attach a program, put it after `--`: "
            "hyac-watch --app-id %s -- python app.py",
            *(app_id, app_id),
        )


async def _run_as_sidecar(service: Service, stopped: asyncio.Future[int]) -> None:
    keeper = asyncio.create_task(FileKeeper(service, os.getpid()).run())
    stopped.add_done_callback(lambda _: keeper.cancel())
    await asyncio.wait([keeper])
    if not keeper.cancelled():
        keeper.result()


async def _run_command(service: Service, sockets: list[int], stopped: asyncio.Future[int]) -> int:
    feed, instances, options = service.feed, service.instances, service.options
    command = Command(options, service.children, service.environment, sockets)
    # First, or a signal meant for a command that is quick to start would hit us instead.
    command.take_over_signals()
    command.start(feed.target)
    # For a signal that was already on its way to the earlier handler.
    stopped.add_done_callback(lambda _: command.stop(stopped.result()))
    service.health.judge(feed.target.variables)
    keeper = asyncio.create_task(_keep_current(service, command))
    keeper.add_done_callback(lambda task: _pass_on_failure(task, command))
    if options.mode != HOT:
        command.on_stop = keeper.cancel
    crashed = True
    try:
        code = await command.finished
        crashed = is_crash(code) and not command.stopping
        return code if code >= 0 else 128 - code
    finally:
        keeper.cancel()
        service.health.stop()
        instances.stop_reviewing()
        holding = command.current.holding
        instance = instances.for_command(command.pid, holding.started_with)
        if instances.command_pid and service.agents.attached.is_set():
            # A wrapper script ends with the Python under it, which was offered the latest.
            instances.offered(instance, holding.target.rollout)
        instances.end(instance, CRASHED if crashed else EXITED)
        await command.clear_up()


def _keep_current(service: Service, command: Command) -> Coroutine[Any, Any, None]:
    feed, options, holding = service.feed, service.options, command.current.holding
    if options.replaces:
        return Replacer(service, command).run()
    if options.mode == FILE:
        return FileKeeper(service, command.pid).run()
    if options.mode != HOT:
        return Reloader(options, feed, command, service.instances, service.health).run()
    service.instances.command_pid = command.pid
    service.agents.holding = holding
    feed.on_target.append(lambda: holding.hold(feed.target))
    feed.on_target.append(lambda: service.health.judge(feed.target.variables))
    feed.on_target.append(service.instances.on_change)
    roster = Roster(service.instances, holding, lambda: command.members(command.current))
    return _notice_when_unattached(service, roster)


def _pass_on_failure(task: asyncio.Task[None], command: Command) -> None:
    """A restart that cannot even start the command ends the supervisor, with that error."""
    error = None if task.cancelled() else task.exception()
    if error and not command.finished.done():
        command.finished.set_exception(error)


async def _notice_when_unattached(service: Service, roster: Roster) -> None:
    """No change can reach such a command, be it a script that ran only a first step in Python."""
    agents, warned = service.agents, False
    while True:
        try:
            await asyncio.wait_for(agents.occupied.wait(), _ATTACH_SECONDS)
        except asyncio.TimeoutError:
            if not warned:
                logger.warning(
                    _UNATTACHED, "is left" if agents.attached.is_set() else "has attached"
                )
            warned = roster.deserted = True
            service.instances.on_change()
            await agents.occupied.wait()
            roster.deserted = False
        await agents.deserted.wait()
