"""A fleet that connects all at once, as when its server has been replaced."""

import contextlib
import selectors
import time
from dataclasses import dataclass

import psutil
from watcher_cost import processor_seconds

from propagation_parts import listeners
from propagation_parts.systems import Gateway
from runtime_watcher.protocol.events import SILENCE_SECONDS

# Each has a token of its own.
APPLICATIONS = 20
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Storm:
    seconds: float
    # Those that waited for their first snapshot for longer than a watcher does.
    timeouts: int
    server_milliseconds_each: float


def connect(running, count):
    applications = [Gateway(running) for _ in range(APPLICATIONS)]
    server = psutil.Process(running.server.pid)
    spent, started, waits = processor_seconds(server), time.monotonic(), []
    with contextlib.ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for number in range(count):
            application, since = applications[number % APPLICATIONS], time.monotonic()
            listener = listeners.Gateway(running.server.port, application.app_id, application.token)
            stack.enter_context(listener.socket)
            selector.register(listener.socket, selectors.EVENT_READ, (listener, since))
        while len(waits) < count and time.monotonic() - started < _PATIENCE_SECONDS:
            for key, _ in selector.select(1):
                listener, since = key.data
                listener.take(listener.socket.recv(65536))
                if listener.ready:
                    waits.append(time.monotonic() - since)
                    selector.unregister(listener.socket)
        return Storm(
            time.monotonic() - started,
            count - sum(wait <= SILENCE_SECONDS for wait in waits),
            1000 * (processor_seconds(server) - spent) / count,
        )
