"""The Instances tab, and what the fleet adds to other pages."""

from collections.abc import Sequence
from typing import Any

from applications import access
from applications.errors import NotFound
from applications.models import Application
from envvars.fleet import delivery, instances, overview
from envvars.fleet.instances import FleetUnavailable, Instance
from envvars.fleet.overview import Summary
from envvars.web.panel import registry
from envvars.web.panel.forms import SearchForm
from envvars.web.panel.views import ApplicationPage
from envvars.writing.effects import attached_to


class Instances(ApplicationPage):
    template_name = "fleet/instances.html"
    tab = "instances"

    def context(self) -> dict[str, Any]:
        if self.application.is_group:
            raise NotFound("A group has no instances. The applications that it is attached to do.")
        try:
            fleet = instances.recent(self.application)
        except FleetUnavailable as error:
            return {"unavailable": error.detail}
        head = self.application.head
        text = SearchForm(self.request.GET).text().lower()
        rows = [
            (overview.standing(instance, head, fleet.read_at), instance)
            for instance in fleet.instances
            if _matches(instance, text)
        ]
        rows.sort(key=lambda row: row[0].urgency)
        live = [instance for instance in fleet.instances if instance.is_live(fleet.read_at)]
        return {
            "fleet": fleet,
            "summary": Summary.of(self.application, head, live, fleet.complete),
            "page": self.paged(rows),
            "unread": _unread(live),
        }


def _matches(instance: Instance, text: str) -> bool:
    labels = (f"{name}={value}" for name, value in instance.labels.items())
    return any(text in part.lower() for part in (instance.hostname, str(instance.pid), *labels))


def _unread(live: list[Instance]) -> list[str]:
    """The keys that no instance has read. One that does not track its reads may use any."""
    if not live or not all(instance.tracking for instance in live):
        return []
    return sorted(set.intersection(*(set(instance.never_read) for instance in live)))


class DeliveryPage(ApplicationPage):
    """The live part of a revision that was just published."""

    template_name = "fleet/delivery.html"

    def context(self) -> dict[str, Any]:
        return _delivery(self, self.kwargs["number"])


def _delivery(view: ApplicationPage, number: int) -> dict[str, Any]:
    context = {"url": view.url("delivery", number), "number": number}
    if view.application.is_group:
        return context | _through_group(view)
    found = delivery.check(delivery.expect(view.application, number))
    if found.state == delivery.NO_INSTANCES or (found.state == delivery.UNKNOWN and found.settled):
        # Nobody is known to have been there at the write, so tell of those who are there now.
        now = delivery.check(delivery.expect(view.application, number, delivery.LIVE))
        found = now if now.expected or found.state == delivery.UNKNOWN else found
    return context | {"delivery": found}


def _through_group(view: ApplicationPage) -> dict[str, Any]:
    pks = access.permitted_pks(view.actor)
    attached = [each for each in attached_to(view.application) if pks is None or each.pk in pks]
    try:
        summaries = overview.summaries(attached)
    except FleetUnavailable as error:
        return {"unavailable": error.detail}
    return {
        "attached": len(attached),
        "expected": sum(summary.live for summary in summaries),
        "applied": sum(summary.current for summary in summaries),
        "lagging": [summary for summary in summaries if summary.behind or summary.restart_needed],
    }


def _live_instances(view: ApplicationPage) -> dict[str, Any] | None:
    if view.application.is_group:
        return None
    try:
        fleet = instances.live(view.application)
    except FleetUnavailable:
        return {"unknown": True}
    return {"live": fleet.instances, "unknown": not fleet.complete}


def _statuses(applications: Sequence[Application]) -> Sequence[Summary | None]:
    try:
        return overview.summaries(applications)
    except FleetUnavailable:
        return [None] * len(applications)


A = "applications/<app_id>"
registry.page(f"{A}/instances/", Instances, "instances")
registry.page(f"{A}/history/<int:number>/delivery/", DeliveryPage, "delivery")
registry.tab("Instances", "instances", order=20, shown=lambda application: not application.is_group)
registry.slot("revision.delivery", "fleet/delivery.html", lambda view: _delivery(view, view.number))
registry.slot("lifecycle.warnings", "fleet/live_warning.html", _live_instances)
registry.column("Instances", "fleet/status.html", _statuses)
registry.attention(overview.attention)
