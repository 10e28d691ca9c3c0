"""Two steps, so that only a page of the matches is unsealed: `locate`, then `describe`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from applications import access
from applications.actors import Actor
from applications.errors import Invalid
from applications.models import Application
from applications.mongo import database
from envvars.fleet import instances
from envvars.fleet.instances import Fleet, FleetUnavailable, Instance
from envvars.models import Head, Variable
from envvars.values import resolve
from envvars.values import state as states
from envvars.values.state import Contents

MAX_MATCHES = 20_000
_MOST_DOUBTED = 100


@dataclass(frozen=True)
class Place:
    application: Application
    key: str

    @property
    def position(self) -> str:
        return f"{self.application.app_id} {self.key}"


@dataclass(frozen=True)
class Reader:
    id: str
    hostname: str
    pid: int
    restart_needed: bool


@dataclass(frozen=True)
class Doubted:
    """An instance that is not known to use the key's latest value."""

    hostname: str
    pid: int
    effect: str
    cause: str
    read_at: str
    advice: str


@dataclass(frozen=True)
class Use:
    instances: int
    readers: list[Reader]
    # Instances that do not track reads, or that read their whole environment at once.
    untracked: int


@dataclass(frozen=True)
class Match:
    app_id: str
    kind: str
    project: str
    stage: str
    key: str
    # None if secret.
    value: str | None
    group: str | None
    # None where the instances are unknown, and for a group.
    use: Use | None
    # The templates that hold its value. Their readers count as its own.
    through: list[str]
    not_in_use: list[Doubted]


def locate(actor: Actor, key: str, contains: bool = False, app_id: str = "") -> list[Place]:
    """Own and inherited variables of the actor's applications and groups, by `position`."""
    visible = access.visible_applications(actor).filter(archived_at=None)
    applications = {a.pk: a for a in (visible.filter(app_id=app_id) if app_id else visible)}
    # For each application or group, those that get its variables.
    receivers: dict[Any, list[Any]] = defaultdict(list)
    for head in database.collection(Head).find({"_id": {"$in": [*applications]}}, ["groups"]):
        for holder in (head["_id"], *head["groups"]):
            receivers[holder].append(head["_id"])
    pattern = {"$regex": re.escape(key), "$options": "i"} if contains else key
    query = {"key": pattern, "application_id": {"$in": [*receivers]}}
    found: set[tuple[Any, str]] = set()
    for row in database.collection(Variable).find(query, ["application_id", "key"]):
        found.update((pk, row["key"]) for pk in receivers[row["application_id"]])
        if len(found) > MAX_MATCHES:
            raise Invalid({"key": f"more than {MAX_MATCHES} variables match; type more of the key"})
    places = [Place(applications[pk], name) for pk, name in found]
    return sorted(places, key=lambda place: place.position)


def describe(places: Sequence[Place]) -> list[Match]:
    applications = list({place.application.pk: place.application for place in places}.values())
    contents = {state.head.pk: state.contents for state in states.load_many(applications)}
    try:
        watched = [application for application in applications if not application.is_group]
        fleets = instances.live_many(watched) if watched else {}
    except FleetUnavailable:
        fleets = {}
    users = {pk: resolve.templates_using(c.own, c.groups) for pk, c in contents.items()}
    return [
        _match(place, contents[pk], resolve.carriers([place.key], users[pk]), fleets)
        for place in places
        # It may have been deleted since it was located.
        if place.key in contents[(pk := place.application.pk)].resolved
    ]


def _match(
    place: Place, contents: Contents, carriers: frozenset[str], fleets: Mapping[str, Fleet]
) -> Match:
    application, definition = place.application, contents.resolved[place.key]
    fleet = fleets.get(application.app_id)
    live = fleet.instances if fleet else []
    doubted = (each for each in live if not carriers.isdisjoint(each.effect_keys))
    return Match(
        application.app_id,
        application.kind,
        application.project,
        application.stage,
        place.key,
        None if definition.secret else definition.value,
        contents.source(place.key),
        _use(live, carriers) if fleet and fleet.complete else None,
        sorted(carriers - {place.key}),
        [_doubted(each, carriers) for each in islice(doubted, _MOST_DOUBTED)],
    )


def _use(live: Sequence[Instance], carriers: frozenset[str]) -> Use:
    readers = [
        Reader(each.id, each.hostname, each.pid, not carriers.isdisjoint(each.restart_needed))
        for each in live
        if not carriers.isdisjoint(each.read)
    ]
    unread = sum(each.tracking and carriers.issubset(each.never_read) for each in live)
    return Use(len(live), readers, len(live) - len(readers) - unread)


def _doubted(instance: Instance, carriers: frozenset[str]) -> Doubted:
    read_at = next((line for key, line in instance.read_at.items() if key in carriers), "")
    effect, advice = instance.effect, instances.advice(instance, instance.effect)
    return Doubted(instance.hostname, instance.pid, effect, instance.effect_cause, read_at, advice)
