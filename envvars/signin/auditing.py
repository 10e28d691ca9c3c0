"""Audits what allauth's views do. Logins themselves are in applications.logins."""

from functools import partial
from typing import Any

from allauth.mfa import signals as mfa
from allauth.socialaccount import signals as social
from django.http import HttpRequest

from applications import audit
from applications.actors import Actor, Origin
from applications.models import User


def connect() -> None:
    for signal, action in (
        (mfa.authenticator_added, "second_factor.add"),
        (mfa.authenticator_removed, "second_factor.remove"),
        (mfa.authenticator_reset, "second_factor.renew"),
        (mfa.authenticator_used, "second_factor.use"),
        (mfa.authentication_failed, "second_factor.fail"),
    ):
        signal.connect(partial(_second_factor, action), weak=False)
    social.social_account_added.connect(partial(_link, "sso.link"), weak=False)
    social.social_account_removed.connect(partial(_link, "sso.unlink"), weak=False)


def _second_factor(
    action: str, request: HttpRequest, user: User, authenticator: Any, **_: Any
) -> None:
    actor = Actor.of_user(user, Origin.of_sign_in(request))
    audit.record(actor, action, notable=action.endswith(".remove"), kind=str(authenticator.type))


def _link(action: str, request: HttpRequest, **_: Any) -> None:
    audit.record(Actor.of_request(request), action)
