"""Finding a path's view once, since a server asks twice for each request and most paths recur."""

from functools import lru_cache

from django.urls import ResolverMatch, resolve

_LONGEST_REMEMBERED = 200
_remembered = lru_cache(maxsize=1024)(resolve)


def route_of(path: str) -> ResolverMatch:
    """Raises Resolver404. The result is shared, so leave it as it is."""
    return _remembered(path) if len(path) <= _LONGEST_REMEMBERED else resolve(path)
