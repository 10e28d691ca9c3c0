"""Reading the instances, for a caller that has checked that the actor may view the application.

Each function makes one round trip to Redis, and raises FleetUnavailable if that is away.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from applications.models import Application
from envvars.fleet import store
from envvars.fleet.effects import advice
from envvars.fleet.instance import EXPIRY, Cohort, Instance, position
from envvars.fleet.store import FleetUnavailable

__all__ = [
    "Census",
    "Fleet",
    "FleetUnavailable",
    "Instance",
    "advice",
    "live",
    "live_many",
    "recent",
]


@dataclass(frozen=True)
class Fleet:
    """Instances of one application, by host and pid."""

    instances: list[Instance]
    # False for a few seconds after Redis was emptied or out of reach: some may be missing.
    complete: bool
    # Since then every report was kept. Silence before it says nothing about an instance.
    whole_since: datetime
    read_at: datetime


@dataclass(frozen=True)
class Census:
    """One application's instances, counted."""

    cohorts: list[Cohort]
    complete: bool
    read_at: datetime

    @property
    def live(self) -> list[Cohort]:
        return [cohort for cohort in self.cohorts if cohort.like.is_live(self.read_at)]


def count(applications: Sequence[Application]) -> list[Census]:
    return [
        Census([Cohort(each, 1) for each in fleet.instances], fleet.complete, fleet.read_at)
        for fleet in live_many(applications).values()
    ]


def live(application: Application) -> Fleet:
    return live_many([application])[application.app_id]


def live_many(applications: Sequence[Application]) -> dict[str, Fleet]:
    """By `app_id`."""
    now = timezone.now()
    coverage, found = store.read(
        [application.pk for application in applications], now - EXPIRY, now
    )
    return {
        application.app_id: Fleet(
            sorted((instance for instance in instances if instance.is_live(now)), key=position),
            coverage.knows_who_is_live(application, now),
            coverage.resumed,
            now,
        )
        for application, instances in zip(applications, found, strict=True)
    }


def recent(application: Application) -> Fleet:
    """With those that crashed or fell silent in the last hour, or exited in the last minutes."""
    now = timezone.now()
    coverage, [instances] = store.read([application.pk], now - store.RETENTION, now)
    complete = coverage.knows_who_is_live(application, now)
    return Fleet(sorted(instances, key=position), complete, coverage.resumed, now)
