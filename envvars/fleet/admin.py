"""The Instances tab, and what the fleet adds to other pages."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from applications import access
from applications.errors import NotFound
from applications.models import Application
from envvars.fleet import delivery, instances, overview, store
from envvars.fleet.effects import Finding, Use
from envvars.fleet.instance import size
from envvars.fleet.instances import FleetUnavailable, Instance
from envvars.fleet.overview import Summary, standing
from envvars.values import resolve
from envvars.values import state as states
from envvars.web.panel import registry
from envvars.web.panel.forms import SearchForm
from envvars.web.panel.views import ApplicationPage
from envvars.writing.effects import attached_to
from runtime_watcher.protocol.reports import IN_USE, PENDING

_MOST_LISTED = 1000
_MOST_NAMED = 5


class Instances(ApplicationPage):
    template_name = "fleet/instances.html"
    tab = "instances"

    def context(self) -> dict[str, Any]:
        if self.application.is_group:
            raise NotFound("A group has no instances. The applications that it is attached to do.")
        try:
            return self._listing(SearchForm(self.request.GET).text().lower())
        except FleetUnavailable as error:
            return {"unavailable": error.detail}

    def _listing(self, text: str) -> dict[str, Any]:
        application, head = self.application, self.application.head
        [census] = instances.count([application], store.RETENTION)
        now, total = census.read_at, size(census.cohorts)
        if text:
            found = instances.matching(census, lambda each: _matches(each, text), _MOST_LISTED)
        else:
            cohorts = sorted(census.cohorts, key=lambda c: standing(c.like, head, now).urgency)
            is_small = total <= _MOST_LISTED
            found = instances.first_of(application, cohorts, _MOST_LISTED, reads=is_small)
        rows = [(standing(instance, head, now), instance) for instance in found]
        rows.sort(key=lambda row: row[0].urgency)
        return {
            "census": census,
            "total": total,
            "listed": len(rows),
            "is_cut": len(rows) == _MOST_LISTED < total,
            # Filtering looks at every instance, which is too much to repeat every few seconds.
            "is_live": not text or total <= _MOST_LISTED,
            "summary": Summary.of(application, head, census),
            "page": self.paged(rows),
            "advice": dict.fromkeys((each.effect, how.advice) for how, each in rows if how.advice),
            "unread": _unread(application, [each for each in found if each.is_live(now)]),
        }


def _matches(instance: Instance, text: str) -> bool:
    labels = (f"{name}={value}" for name, value in instance.labels.items())
    return any(text in part.lower() for part in (instance.hostname, str(instance.pid), *labels))


def _unread(application: Application, live: list[Instance]) -> list[str]:
    """The keys that no instance has read, even in a template. One that cannot tell may use any."""
    if not live or not all(instance.tracking for instance in live):
        return []
    unread = set.intersection(*(set(instance.never_read) for instance in live))
    contents = states.load(application).contents
    users = resolve.templates_using(contents.own, contents.groups)
    return sorted(key for key in unread if resolve.carriers([key], users) <= unread)


class DeliveryPage(ApplicationPage):
    """The live part of a revision that was just published."""

    template_name = "fleet/delivery.html"

    def context(self) -> dict[str, Any]:
        return _delivery(self, self.kwargs["number"])


def _delivery(view: ApplicationPage, number: int) -> dict[str, Any]:
    latest = view.application.head.revision
    context = {"url": view.url("delivery", number), "number": number, "newest": latest}
    if view.application.is_group:
        return context | _through_group(view)
    found = delivery.check(delivery.expect(view.application, number))
    if found.state == delivery.NO_INSTANCES or (found.state == delivery.UNKNOWN and found.settled):
        # Nobody is known to have been there at the write, so tell of those who are there now.
        now = delivery.check(delivery.expect(view.application, number, delivery.LIVE))
        found = now if now.expected or found.state == delivery.UNKNOWN else found
    return context | {
        "delivery": found,
        "doubts": _doubts(found.use, {each.instance.id for each in found.behind}),
        "unread": [each for each in found.restart_needed if not each.tells_effect],
    }


def _doubts(use: Use, behind: set[str]) -> list[tuple[str, int, list[Finding]]]:
    """Each effect that has a cause to show, the worst first, with its count and some instances."""
    told = [each for each in use.in_the_way if each.instance.tells_effect]
    # Those that have yet to get the revision are named already.
    if all(each.instance.id in behind for each in told if each.effect == PENDING):
        told = [each for each in told if each.effect != PENDING]
    return [
        (effect, use.counts[effect], list(found))
        for effect, found in groupby(told, lambda each: each.effect)
    ]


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
        "in_use": sum(summary.effects[IN_USE] for summary in summaries),
        "lagging": [summary for summary in summaries if summary.is_troubled],
    }


def _live_instances(view: ApplicationPage) -> dict[str, Any] | None:
    if view.application.is_group:
        return None
    try:
        [census] = instances.count([view.application])
        some = instances.first_of(view.application, census.live, _MOST_NAMED)
    except FleetUnavailable:
        return {"unknown": True}
    return {"live": size(census.live), "some": some, "unknown": not census.complete}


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
