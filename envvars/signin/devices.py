"""A login lasts only while the person has the authenticator app, or none, that it began with.

Setting one up ends the logins by a stolen password, and removing one those on a lost device.
"""

from allauth.mfa.models import Authenticator
from django.http import HttpRequest

from applications import tokens
from applications.actors import Actor, Origin
from applications.models import User

_DEVICE = "hyac_device"


def bind(request: HttpRequest, user: User) -> None:
    request.session[_DEVICE] = device_of(user)


def has_changed(request: HttpRequest) -> bool:
    if _DEVICE not in request.session or not isinstance(request.user, User):
        return False
    return bool(request.session[_DEVICE] != device_of(request.user))


def end_other_logins(request: HttpRequest, user: User, **_: object) -> None:
    """All but the one in which the change was made."""
    bind(request, user)
    tokens.end_logins(Actor.of_user(user, Origin.of_sign_in(request)), user)


def device_of(user: User) -> str:
    """The id of their authenticator app, or ""."""
    apps = Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP)
    return str(apps.values_list("pk", flat=True).first() or "")
