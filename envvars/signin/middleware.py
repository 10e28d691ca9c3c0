from collections.abc import Callable

from allauth.mfa.models import Authenticator
from allauth.mfa.utils import is_mfa_enabled
from django.conf import settings
from django.contrib.auth import logout
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from applications.errors import Forbidden
from envvars.api.problems import respond
from envvars.signin.adapters import ONE_FACTOR

View = Callable[[HttpRequest], HttpResponse]

_WAY_TO_ENROL = ("/admin/login/", "/admin/logout/", "/admin/second-factor/")


def end_one_factor_logins(get_response: View) -> View:
    """Setting up a second factor ends the other logins, which may be by a stolen password."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not _is_by_token(request) and _predates_second_factor(request):
            logout(request)
        return get_response(request)

    return middleware


def spare_this_login(request: HttpRequest, authenticator: Authenticator, **_: object) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        request.session[ONE_FACTOR] = False


def require_second_factor(get_response: View) -> View:
    """With HYAC_REQUIRE_SECOND_FACTOR, a login without one is good only for setting one up."""
    if not settings.HYAC_REQUIRE_SECOND_FACTOR:
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponse:
        exempt = _is_by_token(request) or request.path.startswith(_WAY_TO_ENROL)
        if exempt or not _lacks_one(request):
            return get_response(request)
        if request.path.startswith("/api/"):
            return respond(Forbidden("Set up a second factor in the panel first."))
        return redirect("mfa_activate_totp")

    return middleware


def _is_by_token(request: HttpRequest) -> bool:
    return request.path.startswith("/api/") and bool(request.META.get("HTTP_AUTHORIZATION"))


def _predates_second_factor(request: HttpRequest) -> bool:
    return bool(request.session.get(ONE_FACTOR)) and is_mfa_enabled(request.user, ["totp"])


def _lacks_one(request: HttpRequest) -> bool:
    return request.user.is_authenticated and not is_mfa_enabled(request.user, ["totp"])
