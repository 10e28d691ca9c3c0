"""Times the proof of a change across a large fleet, and the reading of one. One server process.

`proof`: a simulated fleet follows the stream and reports. `record`: pages and deliveries with 1,000
and 100,000 instances on record. `waits`: 500 waits that all run out.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import select
import statistics
import subprocess
import sys
import time
from pathlib import Path

import django
import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fleet_parts.simulator import PROCESSES, entries_of

from runtime_watcher.protocol.briefs import Briefer
from tests.support.environment import forget_own_settings
from tests.support.processes import ROOT, child_environment
from tests.support.stack import running_stack

VARIABLES = {f"VARIABLE_{number:04}": "v" * 32 for number in range(50)}
WATCHERS = {
    "current": "Current watchers",
    "workload": "Watchers with a token each",
    "released": "Released watchers",
}
REST_SECONDS = 10
WAITS, WAIT_SECONDS = 500, 5
_values = map(str, itertools.count())


class Table:
    def __init__(self):
        self.misses = 0
        print("| Figure | Measured | At most | Met |\n|---|---|---|---|")

    def add(self, figure, value, unit="", most=None):
        met = "" if most is None else "yes" if value <= most else "no"
        self.misses += met == "no"
        target = "" if most is None else f"{most} {unit}"
        digits = 0 if value >= 20 or isinstance(value, int) else 2 if value < 2 else 1
        print(f"| {figure} | {value:,.{digits}f} {unit} | {target} | {met} |", flush=True)


def main():
    parts = {"proof": proof, "record": record, "waits": waits}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--containers", type=int, default=1000, choices=range(1, 5001), metavar="N")
    parser.add_argument("--writes", type=int, default=7, choices=range(1, 101), metavar="N")
    options = parser.parse_args()
    forget_own_settings()
    with running_stack() as stack, stack.redis.client() as redis:
        stack.beat.kill(), stack.worker.kill()
        os.environ.update(stack.environment, DJANGO_SETTINGS_MODULE="hyac_site.settings")
        django.setup()
        redis.config_set("slowlog-log-slower-than", 500)
        redis.config_set("slowlog-max-len", 100_000)
        table = Table()
        for name in options.only or parts:
            parts[name](stack, table, options)
        scripts = [e["duration"] for e in redis.slowlog_get(100_000) if b"EVAL" in e["command"]]
        table.add("The longest Redis script", max(scripts, default=0) / 1000, "ms", 10)
    return bool(table.misses)


@contextlib.contextmanager
def simulated(stack, kind, count):
    """A new application's id, and a function that reads the next line of its fleet."""
    app_id = stack.create_application(VARIABLES)
    arguments = [kind, count, stack.port, app_id]
    token = stack.create_token(app_id, "read")
    tokens = lent_tokens(token["id"], count) if kind == "workload" else [token["token"]]
    with subprocess.Popen(
        [sys.executable, "-m", "fleet_parts.simulator", json.dumps(arguments)],
        env=child_environment({"PYTHONPATH": f"{ROOT}:{ROOT / 'benchmarks'}"}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    ) as process:

        def hear(prompt=b""):
            process.stdin.write(prompt)
            assert select.select([process.stdout], [], [], 90)[0], "The fleet is silent."
            return process.stdout.readline().split()

        try:
            assert hear(" ".join(tokens).encode() + b"\n") == [b"ready"]
            yield app_id, hear
        finally:
            process.terminate()


def lent_tokens(token_id, count):
    """What so many workloads would get for their identities."""
    from applications import workload_tokens
    from applications.actors import Origin
    from applications.models import Token

    trust = Token.objects.get(pk=token_id)
    return [workload_tokens.issue(Origin("api"), trust, f"pod-{n}", "").token for n in range(count)]


def write(stack, app_id, query=""):
    body = {"set": {"VARIABLE_0000": next(_values)}}
    return stack.call("POST", f"applications/{app_id}/changes/{query}", body)


def proof(stack, table, options):
    count = options.containers
    delivery = time_to_the_last(stack, "mute", options)
    table.add(f"{count:,} containers of {PROCESSES}: the delivery alone", delivery, "ms")
    floor = time_to_the_last(stack, "idle", options)
    table.add("The floor: that, and a request from each to a route that does nothing", floor, "ms")
    for kind, name in WATCHERS.items():
        is_current = kind == "current"
        query = "?wait=30" if kind == "released" else "?wait=30&until=in_use"
        with simulated(stack, kind, count) as (app_id, hear):
            server, redis = shares_at_rest(stack)
            waited = []
            for _ in range(options.writes):
                sent = time.monotonic()
                found = write(stack, app_id, query)["delivery"]
                waited.append(1000 * (time.monotonic() - sent))
                assert found["applied"] == found["expected"] == count * PROCESSES, found["detail"]
                hear(), time.sleep(0.5)
            _, failed = map(int, hear(b"\n"))
        median = statistics.median(waited)
        table.add(f"{name}: `{query}`", median, "ms")
        table.add(
            "The same, to the delivery alone", median / delivery, "x", is_current * 10 or None
        )
        table.add(
            f"{name} at rest: the server's share of a core", server, "%", is_current * 10 or None
        )
        table.add("The same, of Redis", redis, "%")
        table.add(f"{name}: reports that failed or timed out", failed, "", 0)


def time_to_the_last(stack, kind, options):
    times = []
    with simulated(stack, kind, options.containers) as (app_id, hear):
        for _ in range(options.writes):
            sent = time.monotonic()
            write(stack, app_id)
            times.append(1000 * (float(hear()[1]) - sent))
            time.sleep(0.3)
    return statistics.median(times)


def shares_at_rest(stack):
    def used():
        return [
            sum(psutil.Process(each.pid).cpu_times()[:2]) for each in (stack.server, stack.redis)
        ]

    before = used()
    time.sleep(REST_SECONDS)
    return [100 * (now - then) / REST_SECONDS for now, then in zip(used(), before, strict=True)]


class Recorded:
    """A fleet that is put straight into the store, with the server's own code."""

    def __init__(self, stack, instances, exited=0):
        from applications.models import Application

        self.app_id = stack.create_application(VARIABLES)
        self.application = Application.objects.get(app_id=self.app_id)
        epoch, self.containers = self.application.head.epoch, []
        for number in range(instances // PROCESSES):
            entries = entries_of(number, epoch, 1, list(VARIABLES))
            for entry in entries if number < exited // PROCESSES else ():
                entry["state"] = "exited"
            self.containers.append((Briefer(), entries))
        self.report()
        del self.containers[: exited // PROCESSES]

    def report(self):
        from django.utils import timezone

        from envvars.fleet import reporting, store, updates

        for first in range(0, len(self.containers), 200):
            some = self.containers[first : first + 200]
            briefs = [briefer.brief(entries) for briefer, entries in some]
            reports = [(self.application.pk, updates.read(brief.body)) for brief in briefs]
            results = store.record(reports, timezone.now())
            for (briefer, _), brief, (_, report), result in zip(
                some, briefs, reports, results, strict=True
            ):
                assert briefer.is_taken(brief, reporting.answer(report, result))


def record(stack, table, _options):
    with stack.redis.client() as redis:
        small = Recorded(stack, 1000)
        recycled = Recorded(stack, 100_000, exited=99_000)
        before = redis.info("memory")["used_memory"]
        large = Recorded(stack, 100_000)
        size = (redis.info("memory")["used_memory"] - before) / 100_000
    table.add("Redis's memory for each instance", size, "bytes")
    fleets = {small: 1000, large: 100_000, recycled: 1000}
    for fleet in fleets:
        fleet.report()
    for fleet in fleets:
        write(stack, fleet.app_id)
    routes = {
        "A page of 500 instances": "instances/",
        "A delivery that is complete": "revisions/1/delivery/?expect=live",
        "A delivery with everybody behind": "revisions/2/delivery/",
    }
    for name, route in routes.items():
        times = {fleet: [] for fleet in fleets}
        for _, fleet in itertools.product(range(15), fleets):
            sent = time.monotonic()
            answer = stack.call("GET", f"applications/{fleet.app_id}/{route}")
            times[fleet].append(1000 * (time.monotonic() - sent))
            assert len(answer.get("results", ())) == 500 or answer["expected"] == fleets[fleet]
        base, live, mostly_exited = (statistics.median(each) for each in times.values())
        table.add(f"{name}, with 1,000 on record", base, "ms")
        table.add("With 100,000 live, to that", live / base, "x", 2)
        table.add("With 99,000 exits beside the 1,000, to that", mostly_exited / base, "x", 2)


def waits(stack, table, _options):
    fleet, other = Recorded(stack, 504), stack.create_application(VARIABLES)
    write(stack, fleet.app_id)
    server = psutil.Process(stack.server.pid)
    message = (
        f"GET /api/v1/applications/{fleet.app_id}/revisions/2/delivery/?wait={WAIT_SECONDS} "
        f"HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {stack.token}\r\n"
        "Connection: close\r\n\r\n"
    ).encode()

    async def wait():
        reader, writer = await asyncio.open_connection("127.0.0.1", stack.port)
        writer.write(message)
        assert b'"state": "pending"' in await reader.read()
        writer.close()

    async def measure():
        started, before = time.monotonic(), server.memory_info().rss
        everybody, slowest, most = asyncio.gather(*(wait() for _ in range(WAITS))), 0, before
        while not everybody.done():
            sent = time.monotonic()
            await asyncio.to_thread(write, stack, other)
            slowest = max(slowest, time.monotonic() - sent)
            most = max(most, server.memory_info().rss)
            await asyncio.wait([everybody], timeout=0.1)
        await everybody
        return time.monotonic() - started, (most - before) / 2**20, 1000 * slowest

    seconds, memory, slowest = asyncio.run(asyncio.wait_for(measure(), 90))
    table.add(f"{WAITS} waits of {WAIT_SECONDS} s, sent at once: the last answer", seconds, "s")
    table.add("The server's growth meanwhile", memory, "MiB")
    table.add("The slowest write to another application meanwhile", slowest, "ms")


if __name__ == "__main__":
    sys.exit(main())
