"""The one exception to the redirect to HTTPS."""

from django.conf import settings
from django.http import HttpRequest, HttpResponsePermanentRedirect
from django.http.request import split_domain_port, validate_host
from django.middleware import security


class SecurityMiddleware(security.SecurityMiddleware):
    """Serves the API, and never the panel, to pods that call one of HYAC_PLAIN_HTTP_HOSTS."""

    def process_request(self, request: HttpRequest) -> HttpResponsePermanentRedirect | None:
        if settings.HYAC_PLAIN_HTTP_HOSTS and request.path.startswith("/api/"):
            host, _ = split_domain_port(request.get_host())
            if validate_host(host, settings.HYAC_PLAIN_HTTP_HOSTS):
                return None
        return super().process_request(request)
