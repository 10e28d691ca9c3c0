from collections.abc import Callable

from allauth.mfa.utils import is_mfa_enabled
from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from applications.errors import Forbidden
from envvars.api.problems import respond

View = Callable[[HttpRequest], HttpResponse]

_WAY_TO_ENROL = ("/admin/login/", "/admin/logout/", "/admin/second-factor/")


def require_second_factor(get_response: View) -> View:
    """With HYAC_REQUIRE_SECOND_FACTOR, a login without one is good only for setting one up."""
    if not settings.HYAC_REQUIRE_SECOND_FACTOR:
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponse:
        api = request.path.startswith("/api/")
        by_token = api and request.META.get("HTTP_AUTHORIZATION")
        if by_token or request.path.startswith(_WAY_TO_ENROL) or not _lacks_one(request):
            return get_response(request)
        if api:
            return respond(Forbidden("Set up a second factor in the panel first."))
        return redirect("mfa_activate_totp")

    return middleware


def _lacks_one(request: HttpRequest) -> bool:
    return request.user.is_authenticated and not is_mfa_enabled(request.user, ["totp"])
