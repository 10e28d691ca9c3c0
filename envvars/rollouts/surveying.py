"""The fleet, as a rollout's sweep sees it."""

from dataclasses import dataclass
from datetime import datetime

from applications.models import Application
from envvars.fleet import instances
from envvars.rollouts.judging import Observation


@dataclass(frozen=True)
class Survey:
    observations: list[Observation]
    # Every report since then was kept.
    since: datetime
    # False while an emptied Redis shows only part of the fleet.
    complete: bool = True


def survey(application: Application) -> Survey | None:
    """None while Redis is away."""
    try:
        fleet = instances.recent(application)
    except instances.FleetUnavailable:
        return None
    seen = [
        Observation(i, (fleet.read_at - i.reported_at).total_seconds()) for i in fleet.instances
    ]
    return Survey(seen, fleet.whole_since, fleet.complete)
