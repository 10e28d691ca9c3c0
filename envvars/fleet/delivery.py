"""Whether a revision has reached the instances that were live when it was written, and is in use.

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
from envvars.fleet import effects, store
from envvars.fleet.effects import Use
from envvars.fleet.instance import EXPIRY, Instance, position
from envvars.models import Head, Revision
from runtime_watcher.protocol.reports import CRASHED, EXITED, IN_USE, RUNNING

DELIVERED = "delivered"
PENDING = "pending"
NO_INSTANCES = "no_instances"
UNKNOWN = "unknown"

# Who is expected: those live at the write, those live now, or all that may still be running.
AT_WRITE, LIVE, STILL_RUNNING = "write", "live", "running"

_MOST_NAMED = 5


@dataclass(frozen=True)
class Expectation:
    """The instances that were live at `moment` should have `revision`, which changed `keys`."""

    application: Application
    epoch: str
    revision: int
    keys: frozenset[str]
    moment: datetime
    who: str = AT_WRITE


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
    use: Use
    expected: int = 0
    applied: int = 0
    behind: list[Straggler] = field(default_factory=list)
    restart_needed: list[Instance] = field(default_factory=list)
    refused: list[Instance] = field(default_factory=list)

    @property
    def missing(self) -> int:
        return self.expected - self.applied

    def ends_wait(self, until: str) -> bool:
        return self.use.final if until == IN_USE else self.settled


def expect(
    application: Application, number: int, who: str = AT_WRITE, keys: frozenset[str] = frozenset()
) -> Expectation:
    """For a caller that has checked that the actor may view the application.

    `keys` are judged beside those that the revision changed.
    """
    refuse_group(application)
    head = database.find_one(Head, {"_id": application.pk})
    if not head or number > head.revision:
        raise NotFound(f"There is no revision {number}.")
    query = {"application_id": application.pk, "number": number}
    revision = next(database.find(Revision, query, projection=["time", "keys"], limit=-1), None)
    moment = revision.time if revision and who != LIVE else timezone.now()
    keys = keys.union(revision.keys if revision else ())
    # The head's epoch, not the revision's: after a restore, instances report the new one.
    return Expectation(application, head.epoch, number, keys, moment, who)


def refuse_group(application: Application) -> None:
    if application.is_group:
        raise Refusal(
            f"{application} is a group, and has no instances. "
            "Ask for the delivery of each application that its change affects."
        )


def check(wanted: Expectation) -> Delivery:
    """The state now. It asks only Redis, and answers `unknown` if that is away."""
    now = timezone.now()
    try:
        if wanted.moment - EXPIRY < now - store.RETENTION:
            if wanted.who != STILL_RUNNING:
                cause = "It is too old to tell which instances were live then."
                return _unknown(wanted, cause, settled=True)
            wanted = replace(wanted, moment=_start_of_record(now))
        return _check(wanted, now)
    except store.FleetUnavailable as error:
        return _unknown(wanted, error.detail, settled=False)


def _start_of_record(now: datetime) -> datetime:
    """The earliest moment, up to now, of which it is known who was live."""
    coverage, _ = store.read([], now, now)
    return min(max(coverage.began, now - store.RETENTION) + EXPIRY, now)


def _check(wanted: Expectation, now: datetime) -> Delivery:
    application, since = wanted.application, wanted.moment - EXPIRY
    coverage, [instances] = store.read([application.pk], since, now)
    if not coverage.knows_who_was_live(application, wanted.moment):
        cause = "Redis was emptied, so the instances that were live at the write are not known."
        return _unknown(wanted, cause, settled=True)
    oldest = coverage.oldest_live_report(wanted.moment)
    missed_at_write = oldest < since
    if missed_at_write:
        # Those live before the gap are expected still.
        _, [instances] = store.read([application.pk], oldest, now)
    delivery = judge(wanted, instances, now)
    if coverage.knows_who_is_live(application, now):
        return delivery
    detail = "Reports were missed until a moment ago, so some instances may not be known yet."
    # Any that started during the gap are not known until they report.
    if delivery.settled and missed_at_write:
        delivery = replace(delivery, state=UNKNOWN, detail=detail, settled=False)
    return replace(delivery, use=Use(UNKNOWN, detail, final=False))


def judge(wanted: Expectation, heard: Sequence[Instance], now: datetime) -> Delivery:
    """`heard` are the instances that were not yet silent at the write."""
    present = [each for each in heard if _outlived_the_write(each, wanted)]
    expected = sorted(_expected(present, wanted), key=position)
    # A process that started after the write counts here too: it may be a replacement.
    findings = [
        effects.find(each, wanted.epoch, wanted.revision, now, wanted.keys)
        for each in present
        if each.state != EXITED
    ]
    behind = [Straggler(each, why) for each in expected if (why := _why_behind(each, wanted, now))]
    return Delivery(
        PENDING if behind else DELIVERED if expected else NO_INSTANCES,
        _describe(wanted.revision, len(expected), behind),
        wanted.epoch,
        wanted.revision,
        settled=not behind,
        use=effects.sum_up(wanted.revision, findings, now),
        expected=len(expected),
        applied=len(expected) - len(behind),
        behind=behind,
        restart_needed=[each for each in expected if each.restart_needed and each.state == RUNNING],
        refused=[each for each in expected if not wanted.keys.isdisjoint(each.refused)],
    )


def _outlived_the_write(instance: Instance, wanted: Expectation) -> bool:
    if instance.state == RUNNING:
        return True
    return wanted.who != STILL_RUNNING and instance.reported_at >= wanted.moment


def _expected(present: Sequence[Instance], wanted: Expectation) -> list[Instance]:
    """A clean exit excuses an instance, and its container's later processes take its place."""
    if wanted.who == STILL_RUNNING:
        return list(present)

    def is_excused(instance: Instance) -> bool:
        return instance.state == EXITED and not _has_all(instance, wanted)

    replaced = {
        each.container for each in present if each.started_at <= wanted.moment and is_excused(each)
    }
    return [
        each
        for each in present
        if not is_excused(each) and (each.started_at <= wanted.moment or each.container in replaced)
    ]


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
    names = [f"{each.instance} ({each.why})" for each in behind[:_MOST_NAMED]]
    if len(behind) > _MOST_NAMED:
        names.append(f"{len(behind) - _MOST_NAMED} more")
    return f"{count} Behind: {', '.join(names)}." if behind else count


def _unknown(wanted: Expectation, cause: str, settled: bool) -> Delivery:
    detail = f"Revision {wanted.revision} is stored, but its delivery is unknown. {cause}"
    use = Use(UNKNOWN, f"Whether revision {wanted.revision} is in use is unknown. {cause}", settled)
    return Delivery(UNKNOWN, detail, wanted.epoch, wanted.revision, settled, use)
