"""Audits sign-ins. These alone come by signal, because Django's own views perform them."""

from dataclasses import replace
from typing import Any

from django.contrib.auth import signals
from django.http import HttpRequest
from django.utils import timezone

from applications import audit
from applications.actors import Actor, Origin
from applications.models import User
from applications.mongo import database


def connect() -> None:
    # In the place of Django's own receiver, which writes outside a transaction.
    signals.user_logged_in.disconnect(dispatch_uid="update_last_login")
    signals.user_logged_in.connect(_logged_in, dispatch_uid="update_last_login")
    signals.user_logged_out.connect(_logged_out)
    signals.user_login_failed.connect(_failed)


def _logged_in(request: HttpRequest, user: User, **_: Any) -> None:
    def work() -> None:
        user.last_login = timezone.now()
        user.save(update_fields=["last_login"])
        audit.record(Actor.of_user(user, Origin.of_sign_in(request)), "login.succeed")

    database.transact(work)


def _logged_out(request: HttpRequest, user: User | None, **_: Any) -> None:
    if user:
        audit.record(Actor.of_user(user, Origin.of_sign_in(request)), "login.end")


def _failed(credentials: dict[str, Any], request: HttpRequest | None = None, **_: Any) -> None:
    audit.record(claimed_actor(credentials, request), "login.fail")


def claimed_actor(credentials: dict[str, Any], request: HttpRequest | None) -> Actor:
    """An unknown name is not kept: it is often a password that was typed in the wrong box."""
    actor = Actor("unknown", Origin.of_sign_in(request))
    if user := User.objects.filter(username=credentials.get("username") or "").first():
        return replace(actor, name=user.username, username=user.username, user_id=user.pk.hex)
    return actor
