"""Whether listeners may go on listening: seven queries at most, however many they are."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from bson import ObjectId
from django.contrib.sessions.models import Session
from django.db.models import Model
from pymongo.asynchronous.database import AsyncDatabase

from applications.access import GRANTS, Permission
from applications.models import Application, AuditEntry, Membership, Token, User, WorkloadToken
from applications.mongo.database import Document
from envvars.gateway.listener import Grant
from runtime_watcher.protocol.events import REASON_DENIED, REASON_EXPIRED, REASON_GONE

# A change to a row of these can end a right.
COLLECTIONS = [model._meta.db_table for model in (Token, User, Membership, Session)]


@dataclass(frozen=True)
class Objection:
    reason: str
    detail: str
    # False if a row is missing that nothing but a restore removes, and that may soon be back.
    certain: bool = True


@dataclass(frozen=True)
class Facts:
    applications: dict[Any, Document]
    deleted_applications: Collection[Any]
    tokens: dict[str, Document]
    users: dict[str, Document]
    roles: dict[tuple[Any, str], str]
    logins: dict[str, datetime]
    valid_series: Collection[str] = ()


def rests_on(grant: Grant, collection: str, row: object) -> bool:
    """Whether a change to this row may end the grant. A deleted role does not say whose it was."""
    if collection == Token._meta.db_table:
        return grant.token_id == str(row)
    return bool(grant.session_key if collection == Session._meta.db_table else grant.user_id)


async def gather(database: AsyncDatabase[Document], grants: Collection[Grant]) -> Facts:
    async def find(
        model: type[Model], field: str, among: Iterable[Any], wanted: str, **more: Any
    ) -> list[Document]:
        values = list(set(filter(None, among)))
        query = {field: {"$in": values}, **more}
        rows = database[model._meta.db_table]
        return await rows.find(query, [field, *wanted.split()]).to_list() if values else []

    pks = {grant.application_pk for grant in grants}
    user_ids = [grant.user_id for grant in grants]
    token_ids = [ObjectId(grant.token_id) for grant in grants if grant.token_id]
    applications = {row["_id"]: row for row in await find(Application, "_id", pks, "archived_at")}
    missing = pks - applications.keys()
    deletions = await find(AuditEntry, "application_pk", missing, "", action="application.delete")
    tokens = await find(Token, "_id", token_ids, "revoked_at expires_at")
    users = await find(User, "_id", user_ids, "is_active is_superuser password")
    roles = await find(
        Membership, "user_id", user_ids, "application_id role", application_id={"$in": list(pks)}
    )
    logins = await find(Session, "session_key", (g.session_key for g in grants), "expire_date")
    valid = {"$gt": datetime.now(UTC)}
    lent = await find(WorkloadToken, "series", (g.series for g in grants), "", expires_at=valid)
    return Facts(
        applications,
        {row["application_pk"] for row in deletions},
        {str(row["_id"]): row for row in tokens},
        {row["_id"]: row for row in users},
        {(row["application_id"], row["user_id"]): row["role"] for row in roles},
        {row["session_key"]: row["expire_date"] for row in logins},
        {row["series"] for row in lent},
    )


def objection_to(grant: Grant, facts: Facts) -> Objection | None:
    application = facts.applications.get(grant.application_pk)
    if not application:
        deleted = grant.application_pk in facts.deleted_applications
        return Objection(REASON_GONE, "The application no longer exists.", certain=deleted)
    if application.get("archived_at"):
        return Objection(REASON_GONE, "The application was archived.")
    return _to_token(grant, facts) or _to_person(grant, facts)


def _to_token(grant: Grant, facts: Facts) -> Objection | None:
    if not grant.token_id:
        return None
    token = facts.tokens.get(grant.token_id)
    if not token:
        return Objection(REASON_DENIED, "The token is no longer known here.", certain=False)
    if token.get("revoked_at"):
        return Objection(REASON_DENIED, "The token was revoked.")
    if token.get("expires_at") and _is_past(token["expires_at"]):
        return Objection(REASON_DENIED, "The token has expired.")
    if grant.series and grant.series not in facts.valid_series:
        return Objection(REASON_EXPIRED, "The workload's token was not renewed in time.")
    return None


def _to_person(grant: Grant, facts: Facts) -> Objection | None:
    if not grant.user_id:
        return None
    user = facts.users.get(grant.user_id)
    if not user or not user["is_active"]:
        return Objection(REASON_DENIED, "The account is closed.")
    if grant.session_key:
        expiry = facts.logins.get(grant.session_key)
        if not expiry or _is_past(expiry) or user["password"] != grant.password:
            return Objection(REASON_DENIED, "The login has ended.")
    role = facts.roles.get((grant.application_pk, grant.user_id), "")
    if not user["is_superuser"] and Permission.REVEAL not in GRANTS.get(role, ()):
        return Objection(REASON_DENIED, "You no longer have a role that may see these values.")
    return None


def _is_past(moment: datetime) -> bool:
    return moment.replace(tzinfo=UTC) <= datetime.now(UTC)
