"""Counting requests in Redis, across all servers. While Redis is away nothing is limited."""

import ipaddress
import logging
import math
import re
import time
from dataclasses import dataclass
from functools import cache

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.retry import Retry

from applications.errors import TooManyRequests

logger = logging.getLogger(__name__)

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_TIMEOUT_SECONDS = 0.25
# After a failure Redis is left alone, so that its time-out does not slow every request.
_REST_SECONDS = 5


@dataclass(frozen=True)
class Rate:
    count: int
    seconds: int


@cache
def parse(text: str) -> Rate | None:
    """`60/m`, `100/10s`, or `off`."""
    if text in ("", "off"):
        return None
    if not (match := re.fullmatch(r"([1-9][0-9]*)/([1-9][0-9]{0,5})?([smhd])", text)):
        raise ValueError("write a rate as 60/m or 100/10s, in s, m, h or d, or write off")
    return Rate(int(match[1]), int(match[2] or 1) * _SECONDS[match[3]])


@dataclass(frozen=True)
class Limit:
    name: str
    setting: str
    what: str

    def count(self, who: str) -> None:
        """Count one, and raise TooManyRequests if that is past the limit."""
        self._add(who, 1)

    def check(self, who: str) -> None:
        """Raise TooManyRequests if one more would be past the limit."""
        self._add(who, 0)

    def _add(self, who: str, amount: int) -> None:
        if not (rate := parse(getattr(settings, self.setting))):
            return
        counters = _counters(settings.HYAC_REDIS_URL)
        total, milliseconds = counters.add(f"hyac:rate:{self.name}:{who}", amount, rate.seconds)
        if total - amount >= rate.count:
            wait = max(math.ceil(milliseconds / 1000), 1)
            raise TooManyRequests(f"Too many {self.what}. Try again in {wait} s.", retry_after=wait)


UNKNOWN_TOKENS = Limit("tokens", "HYAC_RATE_LIMIT_FAILURES", "unknown tokens from this address")
FAILED_LOGINS = Limit("logins", "HYAC_RATE_LIMIT_FAILURES", "failed logins from this address")
API_REQUESTS = Limit("api", "HYAC_RATE_LIMIT_API", "requests")


def network_of(address: str) -> str:
    """One IPv6 client has a whole /64 to choose its address from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))


class _Counters:
    def __init__(self, url: str) -> None:
        self._resting_until = 0.0
        self._redis = redis.Redis.from_url(
            url,
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
        )

    def add(self, key: str, amount: int, seconds: int) -> tuple[int, int]:
        """The window's total, and the milliseconds that are left of it."""
        if time.monotonic() < self._resting_until:
            return 0, 0
        try:
            with self._redis.pipeline() as pipe:
                pipe.set(key, 0, ex=seconds, nx=True).incrby(key, amount).pttl(key)  # type: ignore[union-attr]
                _, total, milliseconds = pipe.execute()
        except redis.RedisError as error:
            self._resting_until = time.monotonic() + _REST_SECONDS
            logger.warning("Rates are not limited while Redis is away (%s).", type(error).__name__)
            return 0, 0
        return total, milliseconds


_counters = cache(_Counters)
