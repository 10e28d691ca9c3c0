"""Which runs stand still, for pages and metrics."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db import DatabaseError
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from pymongo.errors import PyMongoError

from envvars.models import Rotation, RotationRun
from envvars.rotations import obstacles

_OVERDUE = timedelta(seconds=20)


def note(run: RotationRun) -> str:
    """The run's own, unless the sweep that writes it has stopped."""
    rotation = run.rotation
    if not run.ended_at and rotation.due_at:
        late = timezone.now() - max(rotation.due_at, rotation.claimed_until)
        if late > _OVERDUE:
            return "No worker is taking it on. Are Redis, the Celery worker and beat running?"
    return run.note


def events(run: RotationRun) -> list[tuple[datetime, str]]:
    return [(datetime.fromisoformat(event["time"]), event["text"]) for event in run.events]


class Gauges(Collector):
    """Left out while they cannot be known, so that an outage never reads as zero."""

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            under_way = list(RotationRun.objects.filter(ended_at=None))
            in_doubt = Rotation.objects.filter(lock_note__gt="").count()
        except (PyMongoError, DatabaseError):
            return
        now = timezone.now()
        longest = max(((now - run.started_at).total_seconds() for run in under_way), default=0)
        waiting = sum(bool(run.note) for run in under_way)
        yield GaugeMetricFamily("hyac_rotations_waiting", "Runs that stand still.", waiting)
        yield GaugeMetricFamily(
            "hyac_rotation_age_seconds", "Of the oldest run that is under way.", longest
        )
        yield GaugeMetricFamily(
            "hyac_rotation_locks_in_doubt", "Old users that may not be shut out.", in_doubt
        )
        counts = Counter(each["kind"] for run in under_way for each in run.obstacles)
        gauge = GaugeMetricFamily("hyac_rotation_obstacles", "Who is in the way.", labels=["kind"])
        for kind in obstacles.KINDS:
            gauge.add_metric([kind], counts[kind])
        yield gauge
