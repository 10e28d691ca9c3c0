"""Short-lived tokens, `hyac_workload_<secret>`, each of which acts as the token of its trust."""

import hashlib
import secrets
from dataclasses import dataclass, field, replace
from datetime import timedelta

from django.utils import timezone

from applications import audit, rate_limits
from applications.actors import Actor, Origin
from applications.models import Token, WorkloadToken
from applications.mongo import database

PREFIX = "hyac_workload_"
LIFETIME = timedelta(hours=1)
_MAX_NAME_LENGTH = 280


@dataclass(frozen=True)
class Issued:
    token: str = field(repr=False)
    scope: str
    expires_in: int


def issue(origin: Origin, token: Token, workload: str, series: str) -> Issued:
    """For a workload that has proven itself. Audited unless it still has one that is valid."""
    rate_limits.API_REQUESTS.count(str(token.pk))
    text, now = PREFIX + secrets.token_hex(24), timezone.now()
    row = WorkloadToken(
        digest=digest(text),
        token=token,
        workload=workload[:_MAX_NAME_LENGTH],
        # With the trust in it, so that no other's workload can keep this one's stream open.
        series=digest(f"{token.pk} {series or text}"),
        expires_at=now + LIFETIME,
    )

    def work() -> None:
        batch = database.Batch()
        earlier = {"token_id": token.pk, "workload": row.workload, "expires_at": {"$gt": now}}
        if not database.find_one(WorkloadToken, earlier):
            actor = acting(row, Actor.of_token(token, None, origin), token)
            audit.record(actor, "workload.login", token.application, batch=batch)
        batch.insert(row)
        batch.send()

    database.transact(work)
    return Issued(text, token.scope, int(LIFETIME.total_seconds()))


def find(text: str) -> WorkloadToken | None:
    if not text.startswith(PREFIX):
        return None
    valid = {"_id": digest(text), "expires_at": {"$gt": timezone.now()}}
    return database.find_one(WorkloadToken, valid)


def acting(row: WorkloadToken, actor: Actor, token: Token) -> Actor:
    """The actor of the trust's token, under the workload's own name."""
    return replace(actor, name=f"{row.workload} ({token.name})", series=row.series)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
