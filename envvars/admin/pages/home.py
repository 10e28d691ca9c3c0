"""What needs attention across applications, and what has changed lately."""

import math
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from django.utils import timezone

from applications import access
from applications.models import Application
from applications.mongo import database
from envvars.models import Revision
from envvars.web.panel import registry
from envvars.web.panel.views import Page

CHART_DAYS = 30
RECENT_REVISIONS = 8
_ATTENTION_PAGE_SIZE = 10
_URGENCY = {"danger": 0, "warning": 1, "info": 2}


@dataclass(frozen=True)
class Bar:
    """A day of the chart. Its place and size are percentages."""

    day: date
    count: int
    left: float
    top: float
    height: float


class Home(Page):
    template_name = "panel/home.html"
    section = "index"

    def context(self) -> dict[str, Any]:
        items = [item for source in registry.ATTENTION for item in source(self.actor)]
        items.sort(key=lambda item: _URGENCY[item.level])
        pks = access.permitted_pks(self.actor)
        visible = {} if pks is None else {"application_id": {"$in": pks}}
        today = timezone.localdate()
        days = [today - timedelta(days=back) for back in reversed(range(CHART_DAYS))]
        return {
            "has_applications": Application.objects.exists() if pks is None else bool(pks),
            "attention": self.paged(items, _ATTENTION_PAGE_SIZE),
            "chart": _chart(days, _revisions_by_day(visible, days)),
            "recent": _recent({**visible, "time": {"$gte": _midnight(days[0])}}),
        }


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time.min, timezone.get_current_timezone())


def _revisions_by_day(visible: database.Document, days: list[date]) -> list[int]:
    edges = [_midnight(day) for day in [*days, days[-1] + timedelta(days=1)]]
    pipeline: list[database.Document] = [
        {"$match": {**visible, "time": {"$gte": edges[0], "$lt": edges[-1]}}},
        {"$bucket": {"groupBy": "$time", "boundaries": edges}},
        {"$project": {"count": 1, "at": {"$indexOfArray": [edges, "$_id"]}}},
    ]
    counts = {row["at"]: row["count"] for row in database.collection(Revision).aggregate(pipeline)}
    return [counts.get(at, 0) for at in range(len(days))]


def _chart(days: list[date], counts: list[int]) -> dict[str, Any]:
    # Even, so that the middle line stands at a whole number.
    ceiling = 2 * math.ceil(max(*counts, 4) / 2)
    heights = [max(100 * count / ceiling, 1) for count in counts]
    bars = [
        Bar(day, count, round(100 * at / len(days), 2), round(100 - height, 2), round(height, 2))
        for at, (day, count, height) in enumerate(zip(days, counts, heights, strict=True))
    ]
    return {"bars": bars, "total": sum(counts), "scale": [ceiling, ceiling // 2, 0]}


def _recent(query: database.Document) -> list[Revision]:
    options = {"projection": {"changes": 0}, "sort": [("time", -1)], "limit": RECENT_REVISIONS}
    revisions = list(database.find(Revision, query, **options))
    wanted = {"_id": {"$in": [revision.application_id for revision in revisions]}}
    applications = {found.pk: found for found in database.find(Application, wanted)}
    kept = [revision for revision in revisions if revision.application_id in applications]
    for revision in kept:
        revision.application = applications[revision.application_id]
    return kept
