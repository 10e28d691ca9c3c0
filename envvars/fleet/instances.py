"""Reading the instances, for a caller that has checked that the actor may view the application.

Each function makes one round trip to Redis, and raises FleetUnavailable if that is away.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from applications.models import Application
from envvars.fleet import store
from envvars.fleet.instance import EXPIRY, Instance, position
from envvars.fleet.store import FleetUnavailable

__all__ = ["Fleet", "FleetUnavailable", "Instance", "live", "live_many", "recent"]


@dataclass(frozen=True)
class Fleet:
    """Instances of one application, by host and pid."""

    instances: list[Instance]
    # False for a few seconds after Redis was emptied or out of reach: some may be missing.
    complete: bool
    # Since then every report was kept. Silence before it says nothing about an instance.
    whole_since: datetime
    read_at: datetime

    def behind(self, epoch: str, revision: int) -> list[Instance]:
        return [instance for instance in self.instances if not instance.has(epoch, revision)]

    def needing_restart(self) -> list[Instance]:
        return [instance for instance in self.instances if instance.restart_needed]

    def reading(self, key: str) -> list[Instance]:
        return [instance for instance in self.instances if key in instance.read]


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
