"""Counts over every application, for the metrics."""

from dataclasses import dataclass

from applications.models import Application
from applications.mongo import database
from envvars.fleet import instances
from envvars.models import Head


@dataclass(frozen=True)
class Totals:
    live: int
    behind: int
    restart_needed: int


def count() -> Totals:
    """Raise FleetUnavailable unless every application's instances are known."""
    reporting = {"first_reported_at": {"$ne": None}, "archived_at": None}
    applications = {a.pk: a for a in database.find(Application, reporting)}
    heads = list(database.find(Head, {"_id": {"$in": list(applications)}}))
    fleets = instances.live_many(list(applications.values()))
    if not all(fleet.complete for fleet in fleets.values()):
        raise instances.FleetUnavailable("The instances are still reporting after an outage.")
    return Totals(
        sum(len(fleet.instances) for fleet in fleets.values()),
        sum(len(fleets[applications[h.pk].app_id].behind(h.epoch, h.revision)) for h in heads),
        sum(len(fleet.needing_restart()) for fleet in fleets.values()),
    )
