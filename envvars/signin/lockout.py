"""django-axes, set up to keep nothing that was typed.

Wrong passwords count for a name from one address, so that a stranger cannot lock somebody out.
Wrong codes count for the name from anywhere, because whoever sends them has the password.
"""

import contextlib
import copy
from collections import Counter
from typing import Any

import pymongo
from axes.handlers.database import AxesDatabaseHandler
from axes.handlers.proxy import AxesProxyHandler
from axes.models import AccessAttempt
from django.conf import settings
from django.http import HttpRequest, QueryDict
from django.utils import timezone
from django.utils.crypto import salted_hmac

from applications import audit, logins, rate_limits
from applications.actors import Origin
from applications.errors import TooManyRequests
from applications.models import User
from applications.mongo import database

Credentials = dict[str, Any]


def pseudonym(_request: HttpRequest | None, credentials: Credentials | None) -> str:
    """A keyed digest, because a mistyped name is often a password."""
    given = credentials or {}
    purpose = "lockout of codes" if given.get("second_factor") else "lockout of passwords"
    return salted_hmac(purpose, given.get("username") or "", algorithm="sha256").hexdigest()


def counted_by(_request: HttpRequest, credentials: Credentials | None) -> list[list[str]]:
    by_name_alone = (credentials or {}).get("second_factor")
    return [["username"] if by_name_alone else ["username", "ip_address"]]


class Handler(AxesDatabaseHandler):
    def get_failures(self, request: Any, credentials: Credentials | None = None) -> int:
        with pymongo.timeout(database.FIRST_QUERY_SECONDS):
            return super().get_failures(request, credentials)

    def user_login_failed(
        self, sender: object, credentials: Credentials, request: Any = None, **kwargs: Any
    ) -> None:
        if request is None or request.axes_locked_out:
            return
        # axes stores the form and the query of the request that it is given.
        blank = copy.copy(request)
        blank.GET = blank.POST = QueryDict()
        super().user_login_failed(sender, credentials, blank, **kwargs)
        if blank.axes_locked_out:
            request.axes_locked_out = True
            actor = logins.claimed_actor(credentials, request)
            audit.record(actor, "login.lock", notable=True, minutes=_minutes())


def check_rate(request: HttpRequest) -> None:
    """Raise TooManyRequests if too many logins from this network have failed, for any names."""
    rate_limits.FAILED_LOGINS.check(_network(request))


def count_failure(request: HttpRequest) -> None:
    with contextlib.suppress(TooManyRequests):
        rate_limits.FAILED_LOGINS.count(_network(request))


def is_locked(request: HttpRequest) -> bool:
    """After a failed attempt in this request."""
    return bool(getattr(request, "axes_locked_out", False))


def message() -> str:
    return f"Too many failed attempts. Try again in {_minutes()} minutes."


def may_try_code(request: HttpRequest, user: User) -> bool:
    return bool(AxesProxyHandler.is_allowed(request, _of_code(user)))


def count_wrong_code(request: HttpRequest, user: User) -> None:
    AxesProxyHandler.user_login_failed(__name__, _of_code(user), request)


def forget_wrong_codes(user: User) -> None:
    AccessAttempt.objects.filter(username=pseudonym(None, _of_code(user))).delete()


def is_locked_by_codes(user: User) -> bool:
    return bool(_failures(_of_code(user)).total() >= settings.AXES_FAILURE_LIMIT)


def locked_addresses(user: User) -> list[str]:
    """Those from which too many wrong passwords have come for this name."""
    failures = _failures({"username": user.username})
    return sorted(
        address for address in failures if failures[address] >= settings.AXES_FAILURE_LIMIT
    )


def lift(user: User) -> None:
    forget_wrong_codes(user)
    AccessAttempt.objects.filter(username=pseudonym(None, {"username": user.username})).delete()


def _failures(credentials: Credentials) -> Counter[str]:
    """Those that still count, by address."""
    since = timezone.now() - settings.AXES_COOLOFF_TIME
    rows = AccessAttempt.objects.filter(
        username=pseudonym(None, credentials), attempt_time__gte=since
    )
    failures: Counter[str] = Counter()
    for row in rows:
        failures[row.ip_address or ""] += row.failures_since_start
    return failures


def _network(request: HttpRequest) -> str:
    return rate_limits.network_of(Origin.of_sign_in(request).address)


def _of_code(user: User) -> Credentials:
    return {"username": user.username, "second_factor": True}


def _minutes() -> int:
    return int(settings.AXES_COOLOFF_TIME.total_seconds() // 60)
