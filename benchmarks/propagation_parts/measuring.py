"""The measurements."""

import itertools
import statistics
import time
from collections import Counter
from dataclasses import dataclass, field

import psutil
from watcher_cost import processor_seconds

from propagation_parts.systems import Gateway

# The systems take turns, so that a slow spell of the machine falls on them all.
TURNS = 3
WARM_UP_WRITES = 10
# Lets the work that follows one write end before the next.
PAUSE_SECONDS = 0.01

_values = map(str, itertools.count(1))


@dataclass
class Timing:
    milliseconds: list = field(default_factory=list)
    # Processor time in milliseconds over all the writes, by kind of process.
    processor: Counter = field(default_factory=Counter)

    @property
    def median(self):
        return statistics.median(self.milliseconds)

    @property
    def p99(self):
        return statistics.quantiles(self.milliseconds, n=100, method="inclusive")[-1]


def propagation(systems, watchers, writes):
    """For each system, the times from sending a write until the last watcher has its value."""
    timings = {system: Timing() for system in systems}
    for _, system in itertools.product(range(TURNS), systems):
        with system.crowd(watchers) as crowd:
            _propagate(system, crowd, WARM_UP_WRITES)
            pids = {**system.processes, "watchers": crowd.process.pid}
            before = _processor_milliseconds(pids)
            timings[system].milliseconds += _propagate(system, crowd, max(writes // TURNS, 1))
            timings[system].processor += _processor_milliseconds(pids) - before
    return timings


def _propagate(system, crowd, writes):
    milliseconds = []
    for value in itertools.islice(_values, writes):
        sent = time.monotonic()
        system.write(value)
        milliseconds.append(1000 * (crowd.arrival(value) - sent))
        time.sleep(PAUSE_SECONDS)
    return milliseconds


def _processor_milliseconds(pids):
    return Counter({k: 1000 * processor_seconds(psutil.Process(pid)) for k, pid in pids.items()})


def memory_of_a_listener(gateway, count):
    """In KiB. The server must be fresh, or it would reuse what earlier listeners had."""
    server = psutil.Process(gateway.processes["server"])
    with gateway.crowd(20):
        before = server.memory_info().rss
        with gateway.crowd(count):
            return (server.memory_info().rss - before) / count / 1024


def write_times(running, revisions):
    """The median write after 10 revisions, and after `revisions`, measured by turns."""
    old = Gateway(running)
    for value in itertools.islice(_values, revisions):
        old.write(value)
    after_few, after_many = [], []
    for _ in range(20):
        young = Gateway(running)
        for value in itertools.islice(_values, 9):
            young.write(value)
        for _ in range(10):
            after_few.append(_time_write(young))
            after_many.append(_time_write(old))
    return statistics.median(after_few), statistics.median(after_many)


def _time_write(system):
    sent = time.monotonic()
    system.write(next(_values))
    return 1000 * (time.monotonic() - sent)
