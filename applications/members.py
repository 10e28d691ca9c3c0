"""Giving and taking roles."""

from django.db.models import QuerySet

from applications import access, audit
from applications.access import Permission
from applications.actors import Actor
from applications.errors import Conflict, Invalid, NotFound
from applications.models import Application, Membership, Role, User
from applications.mongo import database


def of(actor: Actor, app_id: str) -> QuerySet[Membership]:
    application = access.authorize(actor, app_id, Permission.MANAGE)
    return application.memberships.select_related("user").order_by("created_at")


def owner_names(application: Application) -> list[str]:
    owners = application.memberships.filter(role=Role.OWNER).select_related("user")
    return sorted(membership.user.username for membership in owners)


def grant(
    actor: Actor, app_id: str, username: str, role: str, reason: str = "", *, was: str | None = None
) -> Membership:
    """With `was`, only if that is still the person's role, where "" stands for none."""

    def work() -> Membership:
        application = access.authorize(actor, app_id, Permission.MANAGE)
        user = User.objects.filter(username=username, is_active=True).first()
        if not user:
            raise Invalid({"username": "nobody with an open account has this name"})
        if role not in Role.values:
            raise Invalid({"role": f"choose one of {', '.join(Role.values)}"})
        membership = application.memberships.filter(user=user).first()
        membership = membership or Membership(application=application, user=user)
        before, membership.role = membership.role, role
        if was is not None and before != was:
            raise _unexpected_role(username, before, was)
        if before != role:
            # Else an offboarding that runs at this moment would miss the role.
            database.hold(user)
            membership.save()
            _keep_an_owner(actor, application)
            audit.record(
                actor, "role.grant", application, reason=reason, to=username, role=role, was=before
            )
        return membership

    return database.transact(work)


def remove(actor: Actor, app_id: str, username: str, reason: str = "") -> None:
    def work() -> None:
        membership = of(actor, app_id).filter(user__username=username).first()
        if not membership:
            raise NotFound("That person has no role here.")
        end(actor, membership, reason)
        _keep_an_owner(actor, membership.application)

    database.transact(work)


def end(actor: Actor, membership: Membership, reason: str) -> None:
    """Take a role away, in the transaction of a caller that has checked the actor's rights."""
    audit.record(
        actor,
        "role.remove",
        membership.application,
        reason=reason,
        to=membership.user.username,
        was=membership.role,
    )
    membership.delete()


def _unexpected_role(username: str, role: str, expected: str) -> Conflict:
    named = f"{'a' if role == Role.VIEWER else 'an'} {role}"
    if not expected:
        cause = f"already {named}. To change that, use their row in the list"
        return Conflict(f"{username} is {cause}.", {"username": cause})
    since = f"been made {named}" if role else "lost their role"
    return Conflict(f"{username} has {since} since this page was opened. Nothing was changed.")


def _keep_an_owner(actor: Actor, application: Application) -> None:
    # Else two owners could each remove the other, and each see that one is left.
    database.hold(application)
    if not actor.is_superuser and not application.memberships.filter(role=Role.OWNER).exists():
        raise Conflict(f"{application} would have no owner. Make somebody else an owner first.")
