"""How instances stand against their application's latest revision, for the panel."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.template.defaultfilters import pluralize
from django.urls import reverse

from applications import access
from applications.actors import Actor
from applications.models import Application
from applications.mongo import database
from envvars.fleet import effects, instances
from envvars.fleet.instance import Cohort, size
from envvars.fleet.instances import Census, FleetUnavailable, Instance
from envvars.models import Head
from envvars.web.panel.registry import Attention
from runtime_watcher.protocol.reports import CRASHED, EXITED, FAILED, IN_USE, PENDING, STALE

_URGENCY = ("danger", "warning", "accent", "", "success", "ended")
_MOST_KEYS_NAMED = 5


@dataclass(frozen=True)
class Standing:
    label: str
    tone: str
    advice: str = ""

    @property
    def urgency(self) -> int:
        return _URGENCY.index(self.tone)


def standing(instance: Instance, head: Head, now: datetime) -> Standing:
    """The one thing that matters most about an instance."""
    effect = instance.effect
    cases = [
        (instance.state == EXITED, "exited", "ended"),
        (instance.state == CRASHED, "crashed", "danger"),
        (instance.is_silent(now), "silent", "warning"),
        (instance.healthy is False, "unhealthy", "danger"),
        (instance.callback_failures, "callback failed", "danger"),
        (effect == FAILED, "failed", "danger"),
        (effect == PENDING, "pending", "accent"),
        (not instance.has(head.epoch, head.revision), "behind", "warning"),
        (effect == STALE, "stale", "warning"),
        (instance.restart_needed, "needs a restart", "warning"),
        (instance.refused, "refused a key", "warning"),
        (instance.rollout, "canary", "accent"),
        (effect == IN_USE, "in use", "success"),
        (True, "current", ""),
    ]
    label, tone = next((label, tone) for applies, label, tone in cases if applies)
    return Standing(label, tone, effects.advice(instance, effect) if instance.is_live(now) else "")


@dataclass(frozen=True)
class Trouble:
    """How many instances have it, and with which keys."""

    count: int
    keys: list[str]

    def __bool__(self) -> bool:
        return bool(self.count)

    @classmethod
    def of(cls, live: Sequence[Cohort], keys_of: Callable[[Instance], list[str]]) -> "Trouble":
        found = [each for each in live if keys_of(each.like)]
        return cls(size(found), sorted({key for each in found for key in keys_of(each.like)}))


@dataclass(frozen=True)
class Summary:
    """Counts of one application's live instances."""

    application: Application
    revision: int
    complete: bool
    live: int
    behind: int
    failing: int
    # As far as the latest revision goes.
    effects: Counter[str]
    stale: Trouble
    restart_needed: Trouble
    refused: Trouble

    @classmethod
    def of(cls, application: Application, head: Head, census: Census) -> "Summary":
        live, counts = census.live, Counter[str]()
        for each in live:
            found = effects.find(each.like, head.epoch, head.revision, census.read_at)
            counts[found.effect] += each.count
        return cls(
            application,
            head.revision,
            census.complete,
            size(live),
            size(each for each in live if not each.like.has(head.epoch, head.revision)),
            size(each for each in live if _is_failing(each.like)),
            counts,
            Trouble.of(live, _stale_keys),
            Trouble.of(live, lambda like: like.restart_needed),
            Trouble.of(live, lambda like: like.refused),
        )

    @property
    def current(self) -> int:
        return self.live - self.behind

    @property
    def is_troubled(self) -> bool:
        return bool(self.failing or self.behind or self.stale or self.refused)


def _is_failing(instance: Instance) -> bool:
    return (
        instance.effect == FAILED or instance.healthy is False or bool(instance.callback_failures)
    )


def _stale_keys(instance: Instance) -> list[str]:
    if not instance.tells_effect:
        return instance.restart_needed
    return instance.stale or instance.effect_keys if instance.effect == STALE else []


def summaries(applications: Sequence[Application]) -> list[Summary]:
    """Raises FleetUnavailable if Redis is away."""
    query = {"_id": {"$in": [application.pk for application in applications]}}
    found = database.find(Head, query, projection=["epoch", "revision", "stamp"])
    heads = {head.pk: head for head in found}
    return [
        Summary.of(each, heads.get(each.pk) or Head(), census)
        for each, census in zip(applications, instances.count(applications), strict=True)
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
        detail = "A callback, the health command or a replacement has failed."
        yield item(summary.failing, "is,are", "failing", detail, "danger")
    if summary.behind:
        yield item(summary.behind, "is,are", "behind", f"Not yet at revision {summary.revision}.")
    if stale := summary.stale:
        detail = f"May still use the earlier value of {_named(stale.keys)}."
        yield item(stale.count, "needs,need", "a restart", detail)
    if refused := summary.refused:
        detail = f"Applied only with --allow-key: {_named(refused.keys)}."
        yield item(refused.count, "has,have", "refused a key", detail)


def _named(keys: list[str]) -> str:
    return ", ".join(keys[:_MOST_KEYS_NAMED]) + " and more" * (len(keys) > _MOST_KEYS_NAMED)
