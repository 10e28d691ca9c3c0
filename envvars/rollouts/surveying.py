"""The fleet, as a rollout's sweep sees it."""

from collections.abc import Set
from dataclasses import dataclass, replace
from datetime import datetime

from applications.models import Application
from envvars.fleet import instances
from envvars.rollouts.judging import Observation


@dataclass(frozen=True)
class Survey:
    observations: list[Observation]
    # Every report since then was kept.
    since: datetime
    # False if it is only a part of the fleet, as when Redis was emptied. No step is taken then.
    complete: bool = True


def survey(application: Application) -> Survey | None:
    """None while Redis is away."""
    try:
        return _of(instances.recent(application))
    except instances.FleetUnavailable:
        return None


def survey_canaries(application: Application, rollout: str, known: Set[str]) -> Survey | None:
    """Only those that have the candidate, unless one of `known` is missing or silent."""
    try:
        fleet = instances.offered(application, rollout)
    except instances.FleetUnavailable:
        return None
    if known <= {each.id for each in fleet.instances if not each.is_silent(fleet.read_at)}:
        return replace(_of(fleet), complete=False)
    return survey(application)


def _of(fleet: instances.Fleet) -> Survey:
    seen = [
        Observation(i, (fleet.read_at - i.reported_at).total_seconds()) for i in fleet.instances
    ]
    return Survey(seen, fleet.whole_since, fleet.complete)
