"""One person's access, and ending it. For superusers, since it spans every application."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import pymongo

from applications import audit, members, people, tokens
from applications.actors import Actor
from applications.errors import Conflict
from applications.models import Application, Membership, Role, Token, User
from applications.mongo import database
from envvars.offboarding import entered_urls, exposure, sightings
from envvars.writing import upcoming

# It goes through all that the person ever did, which may take longer than a query is given.
REPORT_SECONDS = 120


@dataclass(frozen=True)
class HeldRole:
    app_id: str
    role: str
    # Without them, only superusers could manage it.
    sole_owner: bool


@dataclass(frozen=True)
class HeldToken:
    id: str
    name: str
    scope: str
    # None for a personal token.
    app_id: str | None
    last_used_at: datetime | None


@dataclass(frozen=True)
class Report:
    username: str
    active: bool
    superuser: bool
    roles: list[HeldRole]
    tokens: list[HeldToken]
    # The applications whose current HYAC_APP_KEY they were given.
    app_keys: list[str]
    secrets: list[exposure.Secret]
    entered_urls: list[entered_urls.EnteredUrl]
    # Their changes that wait. A temporary value still returns; the rest can no longer be applied.
    waiting: list[upcoming.Upcoming]


def report(actor: Actor, username: str) -> Report:
    user = people.named(actor, username)
    applications = list(database.find(Application, {}, sort=[("app_id", 1)]))
    with pymongo.timeout(REPORT_SECONDS):
        secrets = exposure.secrets_known_to(user, applications)
    keyed = set(sightings.live_app_keys(user))
    return Report(
        user.username,
        user.is_active,
        user.is_superuser,
        _roles(user, applications),
        [
            HeldToken(
                str(t.pk),
                t.name,
                t.scope,
                t.application.app_id if t.application else None,
                t.last_used_at,
            )
            for t in _active_tokens(user)
        ],
        [application.app_id for application in applications if application.pk in keyed],
        secrets,
        entered_urls.last_entered_by(user),
        upcoming.by_author(user.pk.hex),
    )


def offboard(
    actor: Actor, username: str, reason: str = "", token_ids: Collection[str] | None = None
) -> None:
    """Close the account, and end its logins, roles and tokens, all or nothing.

    `token_ids` are those that the actor was shown. Another may be keeping containers current, so
    it is a Conflict.
    """

    def work() -> None:
        user = people.named(actor, username)
        if user.pk.hex == actor.user_id:
            raise Conflict("You cannot offboard yourself. Ask another superuser.")
        people.stay_superuser(actor)
        held = _active_tokens(user)
        if token_ids is not None and any(
            token.application and str(token.pk) not in token_ids for token in held
        ):
            raise Conflict(f"{username} has made a token since. Nothing was changed; look again.")
        for token in held:
            tokens.end(actor, token, reason)
        for membership in list(user.memberships.select_related("application")):
            members.end(actor, membership, reason)
        was_superuser = user.is_superuser
        user.is_active = user.is_superuser = user.can_create_applications = False
        # A session is bound to the password's hash, so none revives if the account is reopened.
        user.set_unusable_password()
        user.save(
            update_fields=["is_active", "is_superuser", "can_create_applications", "password"]
        )
        audit.record(
            actor,
            audit.OFFBOARD,
            reason=reason,
            notable=True,
            to=username,
            user=user.pk.hex,
            was_superuser=was_superuser,
        )

    database.transact(work)


def _active_tokens(user: User) -> list[Token]:
    made = user.tokens.filter(revoked_at=None).select_related("application").order_by("created_at")
    return [token for token in made if token.state == "active"]


def _roles(user: User, applications: list[Application]) -> list[HeldRole]:
    rows, own = database.collection(Membership), {"user_id": user.pk.hex}
    held = {
        row["application_id"]: row["role"] for row in rows.find(own, ["application_id", "role"])
    }
    others = {"role": Role.OWNER.value, "user_id": {"$ne": user.pk.hex}}
    shared = set(rows.distinct("application_id", others))
    return [
        HeldRole(each.app_id, role, role == Role.OWNER and each.pk not in shared)
        for each in applications
        if (role := held.get(each.pk))
    ]
