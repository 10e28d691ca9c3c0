from collections.abc import Callable
from functools import cache
from zoneinfo import available_timezones

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

ZONE_COOKIE = "hyac_zone"

View = Callable[[HttpRequest], HttpResponse]
_known_zones = cache(available_timezones)


def operator_time_zone(get_response: View) -> View:
    """Show and read times in the zone that the browser has put in a cookie. The API keeps UTC."""

    def middleware(request: HttpRequest) -> HttpResponse:
        zone = None if request.path.startswith("/api/") else request.COOKIES.get(ZONE_COOKIE)
        if not zone or zone not in _known_zones():
            return get_response(request)
        with timezone.override(zone):
            return get_response(request)

    return middleware
