"""Writing and reading the audit log. Write an entry in the transaction of what it records."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from applications import access
from applications.actors import Actor
from applications.models import Application, AuditEntry, User
from applications.mongo import database

# Actions that show secret values to the actor.
REVEAL = "variables.reveal"
EXPORT = "variables.export"
STREAM = "variables.stream"
CHANGE = "variables.change"

OFFBOARD = "person.offboard"
DELETE = "application.delete"


def record(
    actor: Actor,
    action: str,
    application: Application | None = None,
    *,
    keys: Iterable[str] = (),
    revision: int | None = None,
    reason: str = "",
    notable: bool = False,
    batch: database.Batch | None = None,
    **detail: Any,
) -> None:
    """Add an entry, now or with `batch`. An action is spelled `thing.verb`.

    The detail `to` names the person to whom it was done.
    """
    writes = batch or database.Batch()
    writes.insert(
        AuditEntry(
            action=action,
            notable=notable,
            actor=actor.name,
            user_id=actor.user_id,
            username=actor.username,
            token_id=actor.token_id,
            origin=actor.origin.channel,
            address=actor.origin.address,
            user_agent=actor.origin.user_agent,
            request_id=actor.origin.request_id,
            application_pk=application.pk if application else None,
            app_id=application.app_id if application else "",
            revision=revision,
            keys=sorted(keys),
            reason=reason,
            detail=detail,
        )
    )
    if not batch:
        writes.send()


@dataclass(frozen=True)
class Filter:
    person: str = ""
    app_id: str = ""
    key: str = ""
    action: str = ""
    since: datetime | None = None
    until: datetime | None = None
    # A person again: what they did, and what was done to them.
    about: str = ""


def search(actor: Actor, wanted: Filter) -> QuerySet[AuditEntry]:
    """Newest first. A person sees the entries of their applications, and their own sign-ins."""
    access.require_person(actor)
    entries: QuerySet[AuditEntry] = AuditEntry.objects.order_by("-time")
    pks = access.permitted_pks(actor)
    if pks is not None:
        own = Q(application_pk=None, username=actor.username, user_id=actor.user_id)
        entries = entries.filter(Q(application_pk__in=[*pks, *_owned_until_deleted(actor)]) | own)
    if wanted.about:
        entries = entries.filter(Q(username=wanted.about) | Q(detail__to=wanted.about))
    conditions = {
        "username": wanted.person,
        "app_id": wanted.app_id,
        "keys__has": wanted.key,
        "action": wanted.action,
        "time__gte": wanted.since,
        "time__lt": wanted.until,
    }
    return entries.filter(**{name: value for name, value in conditions.items() if value})


def _owned_until_deleted(actor: Actor) -> set[Any]:
    """The applications of which the actor was among the last owners. Offboarding ends that too."""
    entries = database.collection(AuditEntry)
    # An entry of release 0.1 names no owners, but only one of them or a superuser could delete.
    owned = [{"detail.owners": actor.username}, {"detail.owners": None, "user_id": actor.user_id}]
    deletions = list(entries.find({"action": DELETE, "$or": owned}, ["application_pk", "time"]))
    if not deletions:
        return set()
    # An older entry is of somebody else, who had this name before a restore.
    joined = database.collection(User).distinct("date_joined", {"_id": actor.user_id})
    offboarded = entries.distinct("time", {"action": OFFBOARD, "detail.to": actor.username})
    since = max([*joined, *offboarded])
    pks = {row["application_pk"] for row in deletions if row["time"] >= since}
    # Where a restore has brought one back, its roles decide again.
    return pks - set(database.collection(Application).distinct("_id", {"_id": {"$in": [*pks]}}))
