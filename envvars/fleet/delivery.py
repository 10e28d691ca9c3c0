"""Whether a revision has reached the instances that were live when it was written.

Nothing is noted at the write. Redis keeps each instance's start, last report and ending, and from
those any server can tell afterwards who was live.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from django.utils import timezone

from applications.errors import NotFound, Refusal
from applications.models import Application
from applications.mongo import database
from envvars.fleet import store
from envvars.fleet.instance import EXPIRY, Instance
from envvars.fleet.instances import position
from envvars.models import Head, Revision
from runtime_watcher.protocol.reports import CRASHED, EXITED, RUNNING

DELIVERED = "delivered"
PENDING = "pending"
NO_INSTANCES = "no_instances"
UNKNOWN = "unknown"

_MOST_NAMED = 5


@dataclass(frozen=True)
class Expectation:
    """The instances that were live at `moment` should have `revision`, which changed `keys`."""

    application: Application
    epoch: str
    revision: int
    keys: frozenset[str]
    moment: datetime


@dataclass(frozen=True)
class Straggler:
    instance: Instance
    why: str  # outdated, silent, crashed or refused


@dataclass(frozen=True)
class Delivery:
    state: str
    # For people.
    detail: str
    epoch: str
    revision: int
    # Whether waiting longer can make no difference.
    settled: bool
    expected: int = 0
    applied: int = 0
    behind: list[Straggler] = field(default_factory=list)
    restart_needed: list[Instance] = field(default_factory=list)
    refused: list[Instance] = field(default_factory=list)


def expect(application: Application, number: int, *, live_now: bool = False) -> Expectation:
    """For a caller that has checked that the actor may view the application."""
    refuse_group(application)
    head = database.find_one(Head, {"_id": application.pk})
    if not head or number > head.revision:
        raise NotFound(f"There is no revision {number}.")
    query = {"application_id": application.pk, "number": number}
    revision = next(database.find(Revision, query, projection=["time", "keys"], limit=-1), None)
    moment = revision.time if revision and not live_now else timezone.now()
    keys = frozenset(revision.keys if revision else ())
    # The head's epoch, not the revision's: after a restore, instances report the new one.
    return Expectation(application, head.epoch, number, keys, moment)


def refuse_group(application: Application) -> None:
    if application.is_group:
        raise Refusal(
            f"{application} is a group, and has no instances. "
            "Ask for the delivery of each application that its change affects."
        )


def check(wanted: Expectation) -> Delivery:
    """The state now. It asks only Redis, and answers `unknown` if that is away."""
    now = timezone.now()
    if wanted.moment - EXPIRY < now - store.RETENTION:
        return _unknown(wanted, "It is too old to tell which instances were live then.", True)
    try:
        return _check(wanted, now)
    except store.FleetUnavailable as error:
        return _unknown(wanted, error.detail, settled=False)


def _check(wanted: Expectation, now: datetime) -> Delivery:
    application, since = wanted.application, wanted.moment - EXPIRY
    coverage, [instances] = store.read([application.pk], since, now)
    if not coverage.knows_who_was_live(application, wanted.moment):
        cause = "Redis was emptied, so the instances that were live at the write are not known."
        return _unknown(wanted, cause, settled=True)
    oldest = coverage.oldest_live_report(wanted.moment)
    if oldest >= since:
        return judge(wanted, instances, now)

    # Reports were missed about the time of the write. Those live before then are expected still,
    # and any that started meanwhile are not known until they report.
    _, [instances] = store.read([application.pk], oldest, now)
    delivery = judge(wanted, instances, now)
    if delivery.settled and not coverage.knows_who_is_live(application, now):
        detail = "Reports were missed until a moment ago, so some instances may not be known yet."
        return replace(delivery, state=UNKNOWN, detail=detail, settled=False)
    return delivery


def judge(wanted: Expectation, heard: Sequence[Instance], now: datetime) -> Delivery:
    """`heard` are the instances that were not yet silent at the write."""
    expected = sorted((each for each in heard if _is_expected(each, wanted)), key=position)
    behind = [Straggler(each, why) for each in expected if (why := _why_behind(each, wanted, now))]
    return Delivery(
        PENDING if behind else DELIVERED if expected else NO_INSTANCES,
        _describe(wanted.revision, len(expected), behind),
        wanted.epoch,
        wanted.revision,
        settled=not behind,
        expected=len(expected),
        applied=len(expected) - len(behind),
        behind=behind,
        restart_needed=[each for each in expected if each.restart_needed and each.state == RUNNING],
        refused=[each for each in expected if not wanted.keys.isdisjoint(each.refused)],
    )


def _is_expected(instance: Instance, wanted: Expectation) -> bool:
    if instance.started_at > wanted.moment:
        return False
    if instance.state == EXITED:
        # A clean exit excuses an instance, and does not undo what it had applied.
        return instance.reported_at >= wanted.moment and _has_all(instance, wanted)
    return instance.state == RUNNING or instance.reported_at >= wanted.moment


def _has_all(instance: Instance, wanted: Expectation) -> bool:
    return instance.has(wanted.epoch, wanted.revision) and wanted.keys.isdisjoint(instance.refused)


def _why_behind(instance: Instance, wanted: Expectation, now: datetime) -> str | None:
    # Even if it had applied the change: that may be what it died of.
    if instance.state == CRASHED:
        return "crashed"
    if _has_all(instance, wanted):
        return None
    if instance.has(wanted.epoch, wanted.revision):
        return "refused"
    return "silent" if instance.is_silent(now) else "outdated"


def _describe(revision: int, expected: int, behind: Sequence[Straggler]) -> str:
    if not expected:
        return f"Revision {revision} is stored, but no instance was running to receive it."
    count = f"Revision {revision} has reached {expected - len(behind)} of {expected} instance(s)."
    names = [
        f"{each.instance.hostname} pid {each.instance.pid} ({each.why})"
        for each in behind[:_MOST_NAMED]
    ]
    if len(behind) > _MOST_NAMED:
        names.append(f"{len(behind) - _MOST_NAMED} more")
    return f"{count} Behind: {', '.join(names)}." if behind else count


def _unknown(wanted: Expectation, cause: str, settled: bool) -> Delivery:
    detail = f"Revision {wanted.revision} is stored, but its delivery is unknown. {cause}"
    return Delivery(UNKNOWN, detail, wanted.epoch, wanted.revision, settled)
