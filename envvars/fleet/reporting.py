"""Taking a container's reports."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.utils import timezone

from applications.errors import NotFound
from applications.models import Application
from applications.mongo import database
from envvars.fleet import store
from envvars.models import Revision
from envvars.support import metrics
from runtime_watcher.protocol.reports import InstanceReport


def report(
    application: Application, reports: Sequence[InstanceReport], now: datetime | None = None
) -> None:
    """For a caller that has checked that the actor may see the values, as a watcher must."""
    if application.is_group or application.archived_at:
        raise NotFound(f"{application} is a group or archived, so it has no instances.")
    now = now or timezone.now()
    try:
        recorded = store.record(application.pk, reports, now)
    except store.FleetUnavailable:
        _note_first_report(application, now)
        raise
    _note_first_report(application, max(now, recorded.coverage.resumed))
    for moved in recorded.moved:
        if written_at := _time_of(application.pk, moved.epoch, moved.revision):
            metrics.DELIVERY_SECONDS.observe(max((now - written_at).total_seconds(), 0))


def _note_first_report(application: Application, moment: datetime) -> None:
    if not application.first_reported_at:
        unset = Application.objects.filter(pk=application.pk, first_reported_at=None)
        database.transact(lambda: unset.update(first_reported_at=moment))


@lru_cache(maxsize=1024)
def _time_of(application_pk: Any, epoch: str, number: int) -> datetime | None:
    query = {"application_id": application_pk, "epoch": epoch, "number": number}
    revision = next(database.find(Revision, query, projection=["time"], limit=-1), None)
    return revision.time if revision else None
