from typing import Any

from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from applications import rate_limits
from applications.actors import Actor


class CallerRate(BaseThrottle):
    """HYAC_RATE_LIMIT_API, for each token or login. Where that is not set, Redis is not asked."""

    def allow_request(self, request: Request, view: Any) -> bool:
        if isinstance(request.auth, Actor):
            rate_limits.API_REQUESTS.count(request.auth.token_id or request.auth.user_id)
        return True
