from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from envvars.web.api.problems import refusal_with, respond, too_large
from runtime_watcher.protocol.limits import MAX_REQUEST_BYTES

# A form wraps a file of the full size in boundaries and other fields.
_FORM_OVERHEAD = 64 * 1024

View = Callable[[HttpRequest], HttpResponse]


def limit_requests(get_response: View) -> View:
    """Refuse a body past the limit before reading it, and keep answers out of caches."""

    def middleware(request: HttpRequest) -> HttpResponse:
        length = request.META.get("CONTENT_LENGTH") or ""
        limit = MAX_REQUEST_BYTES + _FORM_OVERHEAD * (request.content_type == "multipart/form-data")
        if length.isdecimal() and int(length) > limit:
            return too_large(request)
        # Django would read a chunked body as empty, and an empty change set succeeds.
        if not length and "HTTP_TRANSFER_ENCODING" in request.META:
            return respond(refusal_with(411, "length-required", "Send a Content-Length header."))
        response = get_response(request)
        response.setdefault("Cache-Control", "no-store")
        return response

    return middleware
