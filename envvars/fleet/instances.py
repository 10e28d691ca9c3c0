"""Reading the instances, for a caller that has checked that the actor may view the application.

Each function raises FleetUnavailable if Redis is away. Counting costs the same for any number of
instances, and listing in proportion to the list.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain, islice

from django.utils import timezone

from applications.models import Application
from envvars.fleet import store
from envvars.fleet.effects import advice
from envvars.fleet.instance import EXPIRY, Cohort, Instance, position
from envvars.fleet.store import FleetUnavailable

__all__ = ["Census", "Fleet", "FleetUnavailable", "Instance", "advice"]


@dataclass(frozen=True)
class Census:
    """One application's instances, counted."""

    application: Application
    cohorts: list[Cohort]
    # False for a few seconds after Redis was emptied or out of reach: some may be missing.
    complete: bool
    # Since then every report was kept. Silence before it says nothing about an instance.
    whole_since: datetime
    read_at: datetime

    @property
    def live(self) -> list[Cohort]:
        return [cohort for cohort in self.cohorts if cohort.like.is_live(self.read_at)]


@dataclass(frozen=True)
class Fleet:
    """Instances of one application, by host and pid."""

    instances: list[Instance]
    complete: bool
    whole_since: datetime
    read_at: datetime

    @classmethod
    def of(cls, census: Census, instances: Iterable[Instance]) -> "Fleet":
        return cls(list(instances), census.complete, census.whole_since, census.read_at)


def count(applications: Sequence[Application], within: timedelta = EXPIRY) -> list[Census]:
    """Those that were heard `within` that time."""
    now = timezone.now()
    found = store.read([application.pk for application in applications], now - within, now, now)
    return [
        Census(each, cohorts, coverage.knows_who_is_live(each, now), coverage.resumed, now)
        for each, (coverage, cohorts) in zip(applications, found, strict=True)
    ]


def live(application: Application, after: str = "", most: int | None = None) -> Fleet:
    """`after` is a `position`."""
    [census] = count([application])
    return Fleet.of(census, islice(store.live(application.pk, census.read_at, after), most))


def live_many(applications: Sequence[Application]) -> dict[str, Fleet]:
    """By `app_id`."""
    return {
        census.application.app_id: Fleet.of(
            census, store.live(census.application.pk, census.read_at) if census.live else ()
        )
        for census in count(applications)
    }


def recent(application: Application) -> Fleet:
    """With those that crashed or fell silent in the last hour, or exited in the last minutes."""
    # The live first, so that one which ends meanwhile is among the others.
    running = list(store.live(application.pk, timezone.now()))
    [census] = count([application], store.RETENTION)
    by_id = {each.id: each for each in chain(running, _not_live(census))}
    return Fleet.of(census, sorted(by_id.values(), key=position))


def offered(application: Application, rollout: str) -> Fleet:
    """Those of `recent` that say that they were handed this rollout's candidate."""
    [census] = count([application], store.RETENTION)
    cohorts = [c for c in census.cohorts if rollout in (c.like.rollout, c.like.offered_rollout)]
    return Fleet.of(census, sorted(store.all_members(application.pk, cohorts), key=position))


def matching(census: Census, is_wanted: Callable[[Instance], bool], most: int) -> list[Instance]:
    """This looks at one instance after another, until it has enough."""
    running = store.live(census.application.pk, census.read_at, reads=False)
    return list(islice(filter(is_wanted, chain(running, _not_live(census))), most))


def first_of(
    application: Application, cohorts: Iterable[Cohort], most: int, *, reads: bool = False
) -> list[Instance]:
    """Up to `most` instances, from the first of the cohorts on."""
    picks = []
    for cohort in cohorts:
        picks.append((cohort, min(cohort.count, most)))
        most -= picks[-1][1]
    return sorted(store.members(application.pk, picks, reads=reads), key=position)


def _not_live(census: Census) -> Iterator[Instance]:
    gone = [each for each in census.cohorts if not each.like.is_live(census.read_at)]
    yield from store.members(census.application.pk, [(each, each.count) for each in gone])
