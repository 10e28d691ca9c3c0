"""The instances in Redis. No script handles more than a few hundred, so none holds Redis up.

Instances with the same standing (state, revision, effect and so on) form a cohort, which is judged
once and counted by Redis. Under `hyac:fleet:v2:` are the hash `memory` (began, paused, resumed,
pulse), the channel `news`, and for each application:

    KEY:rows            hash: id -> its cohort, its reads, when it started, and its place in order
    KEY:identities      hash: id -> host, pid, labels and so on, as JSON
    KEY:standings       hash: cohort -> what its members report, as JSON
    KEY:heard:COHORT    sorted set: ids by their last report
    KEY:started:COHORT  sorted set: ids by their start
    KEY:reads, :readers hashes: the lists of keys that are read, and how many instances share each
    KEY:order           sorted set: running instances by host and pid
    KEY:exits           sorted set: ids by when they exited
    KEY:tidied, :crowded  when the old were last forgotten, and when a new one last found no room

KEY is the application's primary key, so that a new one with an old id inherits nothing. Times are
milliseconds by the servers' clocks.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib import resources
from typing import Any, TypeVar

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.retry import Retry

from applications.errors import Unavailable
from envvars.fleet.coverage import Coverage
from envvars.fleet.instance import EXPIRY, Cohort, Instance
from envvars.fleet.updates import Report
from runtime_watcher.protocol.reports import InstanceReport

T = TypeVar("T")

# How long an instance is kept after its last report. One that exited cleanly matters less.
RETENTION = timedelta(hours=1)
EXITED_RETENTION = timedelta(minutes=5)
# With no heartbeat and no report for this long, reports may have been missed.
LONGEST_GAP = timedelta(seconds=10)
MAX_INSTANCES = 100_000

_PREFIX = "hyac:fleet:"
# It is sent the primary key of each application in which an instance's standing has changed.
NEWS = f"{_PREFIX}v2:news"

# The most that one script does, unless one report alone is larger. Each takes a millisecond or two.
_WEIGHT_AT_ONCE = 128
_FORGOTTEN_AT_ONCE = 64
_READ_AT_ONCE = 128
_APPLICATIONS_AT_ONCE = 50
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
    # One for each update. None if a receipt was out of date, and so nothing was taken.
    receipts: list[str] | None
    # Its new instances found no room. The others were taken.
    crowded: bool
    # How many instances, known before, are now at another revision: by their standing's name.
    moved: Mapping[str, int]


def heartbeat(now: datetime) -> None:
    """Note that a server could take reports at this moment."""
    _record([], now)


def ping() -> None:
    with _or_unavailable():
        _client(settings.HYAC_REDIS_URL).ping()


def record(reports: Sequence[tuple[Any, Report]], now: datetime) -> list[Recorded]:
    """Each report comes with its application's primary key, and is taken as a whole."""
    chunks = _chunks(reports, lambda each: each[1].weight, _WEIGHT_AT_ONCE)
    return [recorded for chunk in chunks for recorded in _record(chunk, now)]


def _record(reports: Sequence[tuple[Any, Report]], now: datetime) -> list[Recorded]:
    answer = _run(
        "record",
        now,
        reports=[(str(pk), report.updates) for pk, report in reports],
        texts={name: text for _, report in reports for name, text in report.texts.items()},
        most=MAX_INSTANCES,
        most_forgotten=_FORGOTTEN_AT_ONCE,
        retention=RETENTION // _MILLISECOND,
        exited_retention=EXITED_RETENTION // _MILLISECOND,
        longest_gap=LONGEST_GAP // _MILLISECOND,
        channel=NEWS,
    )
    coverage = _coverage(answer["coverage"], now)
    # Lua writes an empty list as an empty object.
    return [
        Recorded(coverage, None, crowded=False, moved={})
        if "outdated" in each
        else Recorded(coverage, list(each["receipts"]), each["crowded"], each["moved"])
        for each in answer["answers"]
    ]


def read(
    application_pks: Sequence[Any], since: datetime, moment: datetime, now: datetime
) -> list[tuple[Coverage, list[Cohort]]]:
    """For each application, the instances whose last report is no older than `since`.

    A cohort is split where that report is on either side of `moment`, or of falling silent.
    """
    cuts = sorted({max(cut, since) for cut in (since, moment, now - EXPIRY)})
    stamps = {"cuts": [str(_stamp(cut)) for cut in cuts], "moment": str(_stamp(moment))}
    found = []
    for pks in _chunks(application_pks, lambda _: 1, _APPLICATIONS_AT_ONCE):
        memory, counted = _run("read", now, read="count", applications=[*map(str, pks)], **stamps)
        found += [
            (_coverage(memory, now, crowded), [each for row in rows for each in _split(row, cuts)])
            for crowded, rows in counted
        ]
    return found


def _split(row: Sequence[Any], cuts: Sequence[datetime]) -> Iterator[Cohort]:
    name, standing, late, heard_since = row
    nobody: dict[str, Any]
    nobody = {"id": "", "container": "", "hostname": "", "pid": 0, "started_at": _EPOCH}
    later, until = 0, None
    # The latest first, which is where those that started late are.
    for cut, heard in zip(reversed(cuts), reversed(heard_since), strict=True):
        if count := heard - later:
            like = Instance(**nobody, **_known(standing), reported_at=cut)
            yield Cohort(like, count, min(late, count), name, until)
        late, later, until = max(late - count, 0), heard, cut


def members(
    application_pk: Any, picks: Iterable[tuple[Cohort, int]], *, reads: bool = False
) -> list[Instance]:
    """Up to so many of each cohort's instances. Some may have left it since it was counted."""
    spans = [
        (
            cohort.name,
            str(_stamp(cohort.like.reported_at)),
            str(_stamp(cohort.until)) if cohort.until else "+inf",
            skipped,
            min(most - skipped, _READ_AT_ONCE),
        )
        for cohort, most in picks
        for skipped in range(0, most, _READ_AT_ONCE)
    ]
    job = {"read": "members", "application": str(application_pk)}
    chunks = _chunks(spans, lambda span: span[-1], _READ_AT_ONCE)
    answers = [_run("read", _EPOCH, picks=chunk, **job) for chunk in chunks]
    found = _instances(application_pk, answers, reads)
    return list({instance.id: instance for instance in found}.values())


def all_members(application_pk: Any, cohorts: Iterable[Cohort]) -> list[Instance]:
    """In the order of their starts, since each report reorders the spans that `members` reads.

    One may be missed while others join or leave its cohort.
    """
    sizes = Counter[str]()
    for cohort in cohorts:
        sizes[cohort.name] += cohort.count
    job = {"read": "roll", "application": str(application_pk), "most": _READ_AT_ONCE}
    answers = [
        _run("read", _EPOCH, cohort=name, first=first, **job)
        for name, size in sizes.items()
        for first in range(0, size, _READ_AT_ONCE)
    ]
    return list({each.id: each for each in _instances(application_pk, answers, True)}.values())


def live(
    application_pk: Any, now: datetime, after: str = "", *, reads: bool = True
) -> Iterator[Instance]:
    """By `position`, from after that one. It reads on only as it is iterated."""
    job = {"read": "page", "application": str(application_pk), "since": _stamp(now - EXPIRY)}
    while True:
        answer = _run("read", now, after=after, most=_READ_AT_ONCE, **job)
        yield from _instances(application_pk, [answer], reads)
        if not (after := answer["last"]):
            return


def _instances(application_pk: Any, answers: Sequence[Any], with_reads: bool) -> Iterator[Instance]:
    names = {row[3] for answer in answers for row in answer["rows"]}
    reads = _reads(application_pk, list(names)) if with_reads and names else {}
    for answer in answers:
        standings = {name: _known(each) for name, each in answer["standings"].items() if each}
        for name, identity, cohort, its_reads, started, heard in answer["rows"]:
            yield Instance(
                id=name,
                **_known(identity),
                **standings[cohort],
                **reads.get(its_reads, {}),
                age=(heard - started) / 1000,
                started_at=_moment(started),
                reported_at=_moment(heard),
            )


def _reads(application_pk: Any, names: list[str]) -> dict[str, Mapping[str, Any]]:
    """One that has only just been replaced is missing, which reads as "cannot tell"."""
    with _or_unavailable():
        key = f"{_PREFIX}v2:{application_pk}:reads"
        texts: Any = _client(settings.HYAC_REDIS_URL).hmget(key, names)
    return {name: _known(json.loads(text)) for name, text in zip(names, texts, strict=True) if text}


def _known(part: Mapping[str, Any]) -> Mapping[str, Any]:
    """A newer server may have written more, during an upgrade."""
    return part if part.keys() <= _FIELDS else {name: part[name] for name in part.keys() & _FIELDS}


def _chunks(items: Iterable[T], size_of: Callable[[T], int], most: int) -> Iterator[list[T]]:
    chunk: list[T] = []
    size = 0
    for item in items:
        more = max(size_of(item), 1)
        if chunk and size + more > most:
            yield chunk
            chunk, size = [], 0
        chunk.append(item)
        size += more
    if chunk:
        yield chunk


def _run(name: str, now: datetime, **job: Any) -> Any:
    with _or_unavailable():
        script = _script(settings.HYAC_REDIS_URL, name)
        return json.loads(script([], [_PREFIX, _stamp(now), json.dumps(job)]))


@contextmanager
def _or_unavailable() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise FleetUnavailable(
            "Redis is away, so the state of the instances is unknown. Changes still reach them."
        ) from error


@cache
def _script(url: str, name: str) -> Script:
    files = (resources.files(__package__) / file for file in ("store.lua", f"store_{name}.lua"))
    return _client(url).register_script("\n".join(file.read_text() for file in files))


@cache
def _client(url: str) -> redis.Redis:
    return redis.Redis.from_url(
        url,
        socket_timeout=_TIMEOUT_SECONDS,
        socket_connect_timeout=_TIMEOUT_SECONDS,
        # Once more, for a pooled connection that a restart has closed, but not after a time-out.
        retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
    )


def _coverage(stamps: Sequence[Any], now: datetime, crowded: int | None = None) -> Coverage:
    if not stamps[0]:
        return Coverage(now, now, now)
    began, paused, resumed, last_heartbeat = map(_moment, stamps)
    if now - last_heartbeat > LONGEST_GAP:
        paused, resumed = last_heartbeat, now
    return Coverage(began, paused, resumed, _moment(crowded) if crowded else None)


def _stamp(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def _moment(stamp: str | int) -> datetime:
    return _EPOCH + int(stamp) * _MILLISECOND
