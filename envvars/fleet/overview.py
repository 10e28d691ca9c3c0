"""How instances stand against their application's latest revision, for the panel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.template.defaultfilters import pluralize
from django.urls import reverse

from applications import access
from applications.actors import Actor
from applications.models import Application
from applications.mongo import database
from envvars.fleet import instances
from envvars.fleet.instances import FleetUnavailable, Instance
from envvars.models import Head
from envvars.web.panel.registry import Attention
from runtime_watcher.protocol.reports import CRASHED, EXITED

_URGENCY = ("danger", "warning", "accent", "success", "")
_MOST_KEYS_NAMED = 5


@dataclass(frozen=True)
class Standing:
    label: str
    tone: str

    @property
    def urgency(self) -> int:
        return _URGENCY.index(self.tone)


def standing(instance: Instance, head: Head, now: datetime) -> Standing:
    """The one thing that matters most about an instance."""
    cases = [
        (instance.state == EXITED, "exited", ""),
        (instance.state == CRASHED, "crashed", "danger"),
        (instance.is_silent(now), "silent", "warning"),
        (instance.healthy is False, "unhealthy", "danger"),
        (instance.callback_failures, "callback failed", "danger"),
        (not instance.has(head.epoch, head.revision), "behind", "warning"),
        (instance.restart_needed, "needs a restart", "warning"),
        (instance.refused, "refused a key", "warning"),
        (instance.rollout, "canary", "accent"),
        (True, "current", "success"),
    ]
    return next(Standing(label, tone) for applies, label, tone in cases if applies)


@dataclass(frozen=True)
class Summary:
    """Counts of one application's live instances."""

    application: Application
    revision: int
    complete: bool
    live: int
    behind: int
    failing: int
    # For each instance that has any, the keys.
    restart_needed: list[list[str]]
    refused: list[list[str]]

    @classmethod
    def of(
        cls, application: Application, head: Head, live: Sequence[Instance], complete: bool
    ) -> "Summary":
        return cls(
            application,
            head.revision,
            complete,
            len(live),
            sum(not each.has(head.epoch, head.revision) for each in live),
            sum(each.healthy is False or bool(each.callback_failures) for each in live),
            [each.restart_needed for each in live if each.restart_needed],
            [each.refused for each in live if each.refused],
        )

    @property
    def current(self) -> int:
        return self.live - self.behind


def summaries(applications: Sequence[Application]) -> list[Summary]:
    """In one query and one round trip to Redis, which may raise FleetUnavailable."""
    query = {"_id": {"$in": [application.pk for application in applications]}}
    found = database.find(Head, query, projection=["epoch", "revision", "stamp"])
    heads = {head.pk: head for head in found}
    fleets = instances.live_many(applications)
    return [
        Summary.of(each, heads.get(each.pk) or Head(), fleet.instances, fleet.complete)
        for each in applications
        for fleet in [fleets[each.app_id]]
    ]


def attention(actor: Actor) -> Iterator[Attention]:
    query: dict[str, Any] = {"first_reported_at": {"$ne": None}, "archived_at": None}
    if (pks := access.permitted_pks(actor)) is not None:
        query["_id"] = {"$in": pks}
    try:
        found = summaries(list(database.find(Application, query, sort=[("app_id", 1)])))
    except FleetUnavailable as error:
        url = reverse("admin:applications")
        yield Attention("Instances cannot be seen", url, detail=error.detail, level="danger")
        return
    for summary in found:
        yield from _troubles(summary)


def _troubles(summary: Summary) -> Iterator[Attention]:
    def item(count: int, verbs: str, what: str, detail: str, level: Any = "warning") -> Attention:
        app_id = summary.application.app_id
        title = f"{count} instance{pluralize(count)} {pluralize(count, verbs)} {what}"
        return Attention(title, reverse("admin:instances", args=[app_id]), app_id, detail, level)

    if summary.failing:
        detail = "A callback or the health command has failed."
        yield item(summary.failing, "is,are", "failing", detail, "danger")
    if summary.behind:
        yield item(summary.behind, "is,are", "behind", f"Not yet at revision {summary.revision}.")
    if keys := summary.restart_needed:
        detail = f"Read before it changed, and not since: {_named(keys)}."
        yield item(len(keys), "needs,need", "a restart", detail)
    if keys := summary.refused:
        detail = f"Applied only with --allow-key: {_named(keys)}."
        yield item(len(keys), "has,have", "refused a key", detail)


def _named(lists: list[list[str]]) -> str:
    keys = sorted({key for keys in lists for key in keys})
    return ", ".join(keys[:_MOST_KEYS_NAMED]) + " and more" * (len(keys) > _MOST_KEYS_NAMED)
