"""The instances in Redis. Each operation is one script, and so one round trip.

    hyac:fleet:v1:memory        hash: began, paused, resumed, pulse
    hyac:fleet:v1:KEY:reports   hash: id -> the last report, as JSON
    hyac:fleet:v1:KEY:started   hash: id -> when it started
    hyac:fleet:v1:KEY:heard     sorted set: ids by their last report
    hyac:fleet:v1:KEY:expiry    sorted set: ids by when they are forgotten

KEY is the application's primary key, so that a new one with an old id inherits nothing. Times are
milliseconds by the servers' clocks.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib import resources
from typing import Any

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.retry import Retry

from applications.errors import Conflict, Unavailable
from envvars.fleet.coverage import Coverage
from envvars.fleet.instance import Instance
from runtime_watcher.protocol.reports import EXITED, InstanceReport

# How long an instance is kept after its last report. One that exited cleanly matters less.
RETENTION = timedelta(hours=1)
EXITED_RETENTION = timedelta(minutes=5)
# With no heartbeat and no report for this long, reports may have been missed.
LONGEST_GAP = timedelta(seconds=10)
MAX_INSTANCES = 100_000

_PREFIX = "hyac:fleet:v1"
_TIMEOUT_SECONDS = 1.0
_FIELDS = frozenset(field.name for field in fields(InstanceReport))
_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


class FleetUnavailable(Unavailable):
    """Redis is away, so nothing is known of the instances."""

    code = "fleet-unavailable"


@dataclass(frozen=True)
class Recorded:
    coverage: Coverage
    # The reports that show an instance, known before, at a revision other than its last.
    moved: list[InstanceReport]


def heartbeat(now: datetime) -> None:
    """Note that a server could take reports at this moment."""
    _run("heartbeat", [], now)


def ping() -> None:
    _run("coverage", [], _EPOCH)


def record(application_pk: Any, reports: Sequence[InstanceReport], now: datetime) -> Recorded:
    arguments: list[Any] = [MAX_INSTANCES, RETENTION // _MILLISECOND]
    for report in reports:
        arguments += [
            report.id,
            # The revision comes first, so that the script can compare it without parsing.
            json.dumps({"revision": report.revision, **vars(report)}, separators=(",", ":")),
            _stamp(now - timedelta(seconds=report.age)),
            _stamp(now + (EXITED_RETENTION if report.state == EXITED else RETENTION)),
        ]
    answer = _run("record", [application_pk], now, *arguments)
    if not answer:
        raise Conflict(f"An application has at most {MAX_INSTANCES} instances in an hour.")
    return Recorded(_coverage(answer[0], now), [reports[index] for index in answer[1]])


def read(
    application_pks: Sequence[Any], since: datetime, now: datetime
) -> tuple[Coverage, list[list[Instance]]]:
    """For each application, the instances whose last report is no older than `since`."""
    coverage, *fleets = _run("read", application_pks, now, _stamp(since))
    return _coverage(coverage, now), [list(map(_instance, json.loads(rows))) for rows in fleets]


def _run(name: str, application_pks: Sequence[Any], now: datetime, *arguments: Any) -> Any:
    parts = "reports", "started", "heard", "expiry"
    keys = [f"{_PREFIX}:{pk}:{part}" for pk in application_pks for part in parts]
    try:
        return _script(settings.HYAC_REDIS_URL, name)(
            [f"{_PREFIX}:memory", *keys], [_stamp(now), LONGEST_GAP // _MILLISECOND, *arguments]
        )
    except redis.RedisError as error:
        raise FleetUnavailable(
            "Redis is away, so the state of the instances is unknown. Changes still reach them."
        ) from error


@cache
def _script(url: str, name: str) -> Script:
    source = resources.files(__package__).joinpath("store.lua").read_text()
    return _client(url).register_script(f"{source}\nreturn {name}()")


@cache
def _client(url: str) -> redis.Redis:
    return redis.Redis.from_url(
        url,
        socket_timeout=_TIMEOUT_SECONDS,
        socket_connect_timeout=_TIMEOUT_SECONDS,
        # Once more, for a pooled connection that a restart has closed, but not after a time-out.
        retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
    )


def _coverage(stamps: Sequence[Any], now: datetime) -> Coverage:
    if stamps[0] is None:
        return Coverage(now, now, now)
    began, paused, resumed, last_heartbeat = map(_moment, stamps)
    if now - last_heartbeat > LONGEST_GAP:
        return Coverage(began, last_heartbeat, now)
    return Coverage(began, paused, resumed)


def _instance(row: Sequence[Any]) -> Instance:
    report, started, heard = row
    if not report.keys() <= _FIELDS:
        # Written by a newer server, during an upgrade.
        report = {name: report[name] for name in report.keys() & _FIELDS}
    return Instance(**report, started_at=_moment(started), reported_at=_moment(heard))


def _stamp(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def _moment(stamp: bytes | int) -> datetime:
    return _EPOCH + int(stamp) * _MILLISECOND
