"""Which groups an application has, and which applications a group serves."""

from dataclasses import dataclass

from django.db.models import QuerySet

from applications import access
from applications.access import Permission
from applications.actors import Actor
from applications.errors import Conflict
from applications.models import Application
from envvars.models import Head
from envvars.values import state as states
from envvars.values.changes import ChangeSet


@dataclass(frozen=True)
class Attachment:
    group: str
    # The keys that the application takes from it, and those that something stronger hides.
    supplies: list[str]
    overridden: list[str]


def attachments(actor: Actor, app_id: str) -> list[Attachment]:
    """The weakest first."""
    contents = states.load(access.authorize(actor, app_id, Permission.VIEW)).contents
    return [
        Attachment(
            group,
            sorted(key for key in variables if contents.source(key) == group),
            sorted(key for key in variables if contents.source(key) != group),
        )
        for group, variables in contents.groups.items()
    ]


def served(actor: Actor, group_id: str) -> tuple[QuerySet[Application], int]:
    """The attached applications in which the actor has a role, and how many others there are."""
    group = access.authorize(actor, group_id, Permission.VIEW)
    if not group.is_group:
        raise Conflict(f"{group} is an application, not a group.")
    pks = list(Head.objects.filter(groups__has=group.pk).values_list("pk", flat=True))
    seen = access.visible_applications(actor).filter(pk__in=pks).order_by("app_id")
    return seen, len(pks) - seen.count()


def attaching(group_id: str, attach: bool, reason: str) -> ChangeSet:
    """The change set that detaches a group, or attaches it. A newly attached one is strongest."""
    if attach:
        return ChangeSet(attach=(group_id,), reason=reason, kind="attach")
    return ChangeSet(detach=(group_id,), reason=reason, kind="detach")
