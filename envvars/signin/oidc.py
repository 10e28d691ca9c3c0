"""OpenID Connect. An identity is its issuer and subject: no name or address finds an account."""

import copy
import itertools
import logging
import re
import secrets
from typing import Any

from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from bson import ObjectId
from django.conf import settings
from django.http import HttpRequest

from applications import audit
from applications.actors import Actor, Origin
from applications.models import User
from applications.mongo import database

logger = logging.getLogger(__name__)


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def populate_user(self, request: HttpRequest, sociallogin: Any, data: dict[str, Any]) -> Any:
        # Subjects are unique only within an issuer, and the setting may change.
        sociallogin.account.uid = f"{settings.HYAC_OIDC_ISSUER} {sociallogin.account.uid}"
        user = sociallogin.user
        user.first_name = str(data.get("first_name") or "")[:150]
        user.last_name = str(data.get("last_name") or "")[:150]
        return user

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        if not sociallogin.is_existing:
            verified = (each.email for each in sociallogin.email_addresses if each.verified)
            sociallogin.user.email = next(verified, "")
        # Without addresses, allauth has nothing to match other accounts by.
        sociallogin.email_addresses = []

    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        domains = settings.HYAC_OIDC_EMAIL_DOMAINS
        domain = sociallogin.user.email.rpartition("@")[2].lower()
        if settings.HYAC_OIDC_CREATE_USERS and (not domains or domain in domains):
            return True
        audit.record(Actor("unknown", Origin.of(request, "admin")), "login.fail", by="sso")
        return False

    def save_user(self, request: HttpRequest, sociallogin: Any, form: object = None) -> Any:
        """The new person may use the panel, and has no role and no other right."""
        claims = sociallogin.provider.extract_common_fields(sociallogin.account.extra_data)
        user, wanted = sociallogin.user, str(claims["username"] or claims["email"] or "")
        user.set_unusable_password()

        def work() -> None:
            user.username = _free_name(wanted)
            user.save()
            sociallogin.account.user = user
            sociallogin.account.save()
            actor = Actor.of_user(user, Origin.of(request, "admin"))
            audit.record(actor, "person.create", to=user.username, by="sso")

        database.transact(work)
        return user

    def serialize_instance(self, instance: Any) -> Any:
        """For the session, while the second factor is awaited. allauth cannot do an ObjectId."""
        if isinstance(instance.pk, ObjectId):
            instance = copy.copy(instance)
            instance.pk = str(instance.pk)
        return super().serialize_instance(instance)

    def on_authentication_error(
        self, request: HttpRequest, provider: object, error: object = None, **more: Any
    ) -> None:
        # Only the kind of failure: the text may quote a code or a token.
        kind = type(more["exception"]).__name__ if more.get("exception") else error
        logger.warning("Single sign-on failed (%s).", kind)


def _free_name(wanted: str) -> str:
    """ASCII only and unique in any case, so that a new name cannot pass for somebody else's."""
    stem = re.sub(r"[^A-Za-z0-9@.+_-]", "", wanted)[:100].strip(".") or "sso"
    names = itertools.chain([stem], (f"{stem}-{secrets.token_hex(2)}" for _ in itertools.count()))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())
