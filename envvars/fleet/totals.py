"""Counts over every application, for the metrics."""

from dataclasses import dataclass

from applications.models import Application
from applications.mongo import database
from envvars.fleet import overview
from envvars.fleet.store import FleetUnavailable
from runtime_watcher.protocol.reports import EFFECTS


@dataclass(frozen=True)
class Totals:
    live: int
    behind: int
    restart_needed: int
    effects: dict[str, int]


def count() -> Totals:
    """Raise FleetUnavailable unless every application's instances are known."""
    reporting = {"first_reported_at": {"$ne": None}, "archived_at": None}
    found = overview.summaries(list(database.find(Application, reporting)))
    if not all(summary.complete for summary in found):
        raise FleetUnavailable("The instances are still reporting after an outage.")
    return Totals(
        sum(summary.live for summary in found),
        sum(summary.behind for summary in found),
        sum(summary.restart_needed.count for summary in found),
        {effect: sum(summary.effects[effect] for summary in found) for effect in EFFECTS},
    )
