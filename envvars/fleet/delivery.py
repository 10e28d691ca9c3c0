"""Whether a revision has reached the instances that were live when it was written, and is in use.

Nothing is noted at the write. Redis keeps each instance's start, last report and ending, and from
those any server can tell afterwards who was live. It judges each cohort once, and reads only the
instances that the answer names.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial

from django.utils import timezone

from applications.errors import NotFound, Refusal
from applications.models import Application
from applications.mongo import database
from envvars.fleet import effects, instances, store
from envvars.fleet.effects import Finding, Use
from envvars.fleet.instance import EXPIRY, Cohort, Instance, size
from envvars.models import Head, Revision
from runtime_watcher.protocol.reports import CRASHED, EFFECTS, EXITED, IN_USE, RUNNING

DELIVERED = "delivered"
PENDING = "pending"
NO_INSTANCES = "no_instances"
UNKNOWN = "unknown"

# Who is expected: those live at the write, those live now, or all that may still be running.
AT_WRITE, LIVE, STILL_RUNNING = "write", "live", "running"

# In a delivery's lists, and in its sentence.
MOST_NAMED = 500
_MOST_IN_DETAIL = 5
# An instance that was silent before a write may be dead, or only cut off from us. For this long,
# which is what Kubernetes gives an unreachable node, it is taken to be running.
_PRESUMED_RUNNING = timedelta(minutes=5)


@dataclass(frozen=True)
class Expectation:
    """The instances that were live at `moment` should have `revision`, which changed `keys`."""

    application: Application
    epoch: str
    revision: int
    keys: frozenset[str]
    moment: datetime
    written_at: datetime
    who: str = AT_WRITE
    # Whether an instance that is stale only in other keys counts as in use.
    only_these: bool = False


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
    # What is wrong with Redis, if it did not answer.
    outage: str = ""

    @property
    def missing(self) -> int:
        return self.expected - self.applied

    def ends_wait(self, until: str) -> bool:
        return self.use.final if until == IN_USE else self.settled


def expect(
    application: Application, number: int, who: str = AT_WRITE, keys: frozenset[str] = frozenset()
) -> Expectation:
    """For a caller that has checked that the actor may view the application.

    If `keys` are given, only they and those that the revision changed need be in use.
    """
    refuse_group(application)
    head = database.find_one(Head, {"_id": application.pk})
    if not head or number > head.revision:
        raise NotFound(f"There is no revision {number}.")
    query = {"application_id": application.pk, "number": number}
    revision = next(database.find(Revision, query, projection=["time", "keys"], limit=-1), None)
    written_at = revision.time if revision else timezone.now()
    moment = timezone.now() if who == LIVE else written_at
    judged = keys.union(revision.keys if revision else ())
    # The head's epoch, not the revision's: after a restore, instances report the new one.
    return Expectation(application, head.epoch, number, judged, moment, written_at, who, bool(keys))


def refuse_group(application: Application) -> None:
    if application.is_group:
        raise Refusal(
            f"{application} is a group, and has no instances. "
            "Ask for the delivery of each application that its change affects."
        )


def check(wanted: Expectation, most: int = MOST_NAMED) -> Delivery:
    """The state now, with up to `most` instances in each list. `unknown` if Redis is away."""
    now = timezone.now()
    try:
        if wanted.moment - EXPIRY < now - store.RETENTION:
            if wanted.who != STILL_RUNNING:
                cause = "It is too old to tell which instances were live then."
                return _unknown(wanted, cause, settled=True)
            wanted = replace(wanted, moment=_start_of_record(wanted.application, now))
        return _check(wanted, now, most)
    except store.FleetUnavailable as error:
        return during_outage(wanted, error.detail)


def during_outage(wanted: Expectation, outage: str) -> Delivery:
    return replace(_unknown(wanted, outage, settled=False), outage=outage)


def _start_of_record(application: Application, now: datetime) -> datetime:
    """The earliest moment, up to now, of which it is known who was live."""
    [(coverage, _)] = store.read([application.pk], now, now, now)
    return min(max(coverage.began, now - store.RETENTION) + EXPIRY, now)


def _check(wanted: Expectation, now: datetime, most: int) -> Delivery:
    application, since = wanted.application, wanted.moment - EXPIRY
    [(coverage, heard)] = store.read([application.pk], since, wanted.moment, now)
    if not coverage.knows_who_was_live(application, wanted.moment):
        cause = (
            "Redis was emptied, or the servers were being upgraded, so the instances that were "
            "live at the write are not known."
        )
        return _unknown(wanted, cause, settled=True)
    oldest = coverage.oldest_live_report(wanted.moment)
    missed_at_write = oldest < since
    if missed_at_write:
        # Those live before the gap are expected still.
        [(_, heard)] = store.read([application.pk], oldest, wanted.moment, now)
    delivery = _judge(wanted, heard, now, most)
    if coverage.knows_who_is_live(application, now):
        return delivery
    detail = "Reports were missed until a moment ago, so some instances may not be known yet."
    # Any that started during the gap, or found no room, are not known until they report.
    if delivery.settled and (missed_at_write or coverage.is_crowded(now)):
        delivery = replace(delivery, state=UNKNOWN, detail=detail, settled=False)
    return replace(delivery, use=Use(UNKNOWN, detail, final=False))


def _judge(wanted: Expectation, heard: Sequence[Cohort], now: datetime, most: int) -> Delivery:
    """`heard` are the instances that were not yet silent at the write."""
    present = [each for each in heard if _outlived_the_write(each.like, wanted)]
    expected = [each for each in present if not _is_excused(each.like, wanted)]
    # A process that started after the write is expected only in the place of one that was excused.
    late_too = wanted.who == STILL_RUNNING or any(
        each.count > each.late for each in present if _is_excused(each.like, wanted)
    )

    def count(has: Callable[[Instance], object]) -> int:
        return sum(c.count - (0 if late_too else c.late) for c in expected if has(c.like))

    def name(has: Callable[[Instance], object]) -> list[Instance]:
        cohorts = [each for each in expected if has(each.like)] if count(has) else []
        # With room for those that turn out to have started late.
        room = most + min(sum(each.late for each in cohorts), most)
        found = filter(has, instances.first_of(wanted.application, cohorts, room))
        return [each for each in found if late_too or each.started_at <= wanted.moment][:most]

    def why(instance: Instance) -> str:
        return _why_behind(instance, wanted, now)

    total, missing = count(lambda _: True), count(why)
    behind = [Straggler(each, why(each)) for each in name(why)]
    return Delivery(
        PENDING if missing else DELIVERED if total else NO_INSTANCES,
        _describe(wanted.revision, total, missing, behind),
        wanted.epoch,
        wanted.revision,
        settled=not missing,
        use=_use_with_the_lost(wanted, [c for c in present if c.like.state != EXITED], now, most),
        expected=total,
        applied=total - missing,
        behind=behind,
        restart_needed=name(lambda each: each.restart_needed and each.state == RUNNING),
        refused=name(lambda each: not wanted.keys.isdisjoint(each.refused)),
    )


def _use_with_the_lost(
    wanted: Expectation, cohorts: Sequence[Cohort], now: datetime, most: int
) -> Use:
    """A watcher that has lost its token or its network keeps its values, and says nothing."""
    use = _use(wanted, cohorts, now, most)
    if not use.proven:
        return use
    cut = min(wanted.written_at - EXPIRY, now - _PRESUMED_RUNNING)
    [(_, heard)] = store.read([wanted.application.pk], now - store.RETENTION, cut, now)
    silent = [each for each in heard if each.like.is_silent(now)]
    lost = [each for each in silent if _find(wanted, now, each.like).effect != IN_USE]
    if lately := [each for each in lost if each.like.reported_at >= cut]:
        return _use(wanted, [*cohorts, *lately], now, most)
    if not lost:
        return use
    note = (
        f"{size(lost)} more fell silent earlier and are taken to have ended. "
        "If one still runs, it has the old values: see the Instances tab."
    )
    return replace(use, detail=f"{use.detail} {note}")


def _find(wanted: Expectation, now: datetime, instance: Instance) -> Finding:
    keys = wanted.keys
    # A check, or a write that changed nothing, is not about one revision's keys.
    if wanted.who != AT_WRITE and not wanted.only_these:
        keys = keys.union(instance.refused)
    return effects.find(instance, wanted.epoch, wanted.revision, now, keys, wanted.only_these)


def _use(wanted: Expectation, cohorts: Sequence[Cohort], now: datetime, most: int) -> Use:
    """A process that started after the write counts here too: it may be a replacement."""
    find = partial(_find, wanted, now)
    judged = [(find(each.like), each) for each in cohorts]
    judged.sort(key=lambda pair: -EFFECTS.index(pair[0].effect))
    in_the_way = [(finding, each) for finding, each in judged if finding.effect != IN_USE]
    if not in_the_way and not any(each.like.is_live(now) for each in cohorts):
        detail = f"No instance is running to use revision {wanted.revision}."
        return Use(UNKNOWN, detail, final=True)
    counts = Counter[str]()
    for finding, each in judged:
        counts[finding.effect] += each.count
    # A silent instance may come back, which is worth a wait only if all the others are in use.
    decided = not in_the_way or any(finding.final for finding, _ in in_the_way)
    worst = instances.first_of(
        wanted.application, [each for _, each in in_the_way], min(most, effects.MOST_LISTED)
    )
    findings = [find(each) for each in worst if each.state != EXITED]
    return effects.sum_up(wanted.revision, counts, findings, decided and not counts[PENDING])


def _outlived_the_write(instance: Instance, wanted: Expectation) -> bool:
    if instance.state == RUNNING:
        return True
    return wanted.who != STILL_RUNNING and instance.reported_at >= wanted.moment


def _is_excused(instance: Instance, wanted: Expectation) -> bool:
    return instance.state == EXITED and not _has_all(instance, wanted)


def _has_all(instance: Instance, wanted: Expectation) -> bool:
    return instance.has(wanted.epoch, wanted.revision) and wanted.keys.isdisjoint(instance.refused)


def _why_behind(instance: Instance, wanted: Expectation, now: datetime) -> str:
    # Even if it had applied the change: that may be what it died of.
    if instance.state == CRASHED:
        return "crashed"
    if _has_all(instance, wanted):
        return ""
    if instance.has(wanted.epoch, wanted.revision):
        return "refused"
    return "silent" if instance.is_silent(now) else "outdated"


def _describe(revision: int, expected: int, missing: int, behind: Sequence[Straggler]) -> str:
    if not expected:
        return f"Revision {revision} is stored, but no instance was running to receive it."
    count = f"Revision {revision} has reached {expected - missing} of {expected} instance(s)."
    names = [f"{each.instance} ({each.why})" for each in behind[:_MOST_IN_DETAIL]]
    if missing > len(names):
        names.append(f"{missing - len(names)} more")
    return f"{count} Behind: {', '.join(names)}." if behind else count


def _unknown(wanted: Expectation, cause: str, settled: bool) -> Delivery:
    detail = f"Revision {wanted.revision} is stored, but its delivery is unknown. {cause}"
    use = Use(UNKNOWN, f"Whether revision {wanted.revision} is in use is unknown. {cause}", settled)
    return Delivery(UNKNOWN, detail, wanted.epoch, wanted.revision, settled, use)
