from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.response import SimpleTemplateResponse

from envvars.web.api.problems import refusal_with, respond, too_large
from envvars.web.routing import route_of
from runtime_watcher.protocol.limits import MAX_REQUEST_BYTES

# A form wraps a file of the full size in boundaries and other fields.
_FORM_OVERHEAD = 64 * 1024

View = Callable[[HttpRequest], HttpResponse]


def limit_requests(get_response: View) -> View:
    """Refuse a body past the limit before reading it, and keep answers out of caches."""

    def middleware(request: HttpRequest) -> HttpResponse:
        length = request.META.get("CONTENT_LENGTH") or ""
        size, most = int(length) if length.isdecimal() else 0, settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if (
            request.content_type == "multipart/form-data"
            and size > MAX_REQUEST_BYTES + _FORM_OVERHEAD
        ):
            return too_large(request, "A file", MAX_REQUEST_BYTES)
        if size > most:
            return too_large(request, "A request", most)
        # Django would read a chunked body as empty, and an empty change set succeeds.
        if not length and "HTTP_TRANSFER_ENCODING" in request.META:
            return respond(refusal_with(411, "length-required", "Send a Content-Length header."))
        response = get_response(request)
        response.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def skip_logins_for_tokens(get_response: View) -> View:
    """Take a token's request about an application to its view, past all later middleware.

    That middleware serves logins and pages. With this header the API never falls back on a login.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        by_token = request.META.get("HTTP_AUTHORIZATION")
        if not (by_token and request.path_info.startswith("/api/v1/applications/")):
            return get_response(request)
        route = request.resolver_match = route_of(request.path_info)
        response: HttpResponse = route.func(request, *route.args, **route.kwargs)
        return response.render() if isinstance(response, SimpleTemplateResponse) else response

    return middleware
