"""Fetching an issuer's keys by OpenID Connect discovery, and keeping a trust's copy fresh."""

import json
import logging
from datetime import timedelta
from typing import Any

import httpx
from django.utils import timezone

from applications.mongo import database
from envvars.models import Trust
from envvars.support import sending
from envvars.workloads import key_sets
from envvars.workloads.key_sets import BadKeys, Key

logger = logging.getLogger(__name__)

# So that a key that the issuer withdraws stops counting.
REFRESH = timedelta(minutes=15)
# Anybody can name an unknown key, and must not thereby flood the issuer.
PAUSE = timedelta(seconds=30)


def fetch(issuer: str) -> list[Key]:
    """Raises BadKeys."""
    about = _document(f"{issuer.rstrip('/')}/.well-known/openid-configuration", "the issuer")
    if not isinstance(about, dict) or about.get("issuer") != issuer:
        raise BadKeys("the discovery document names another issuer; a final / counts too")
    return key_sets.read(_document(about.get("jwks_uri"), "the issuer's jwks_uri"))


def due() -> list[Any]:
    old = Trust.objects.filter(keys_tried_at__lt=timezone.now() - REFRESH)
    return list(old.order_by("keys_tried_at").values_list("pk", flat=True))


def refresh(pk: Any) -> list[Key] | None:
    """The keys of now. None if they cannot be had, or were just asked for: the old ones stay."""
    now, row = timezone.now(), Trust.objects.filter(pk=pk)
    rested = row.filter(keys_tried_at__lt=now - PAUSE)
    if not database.transact(lambda: rested.update(keys_tried_at=now)):
        return None
    if not (trust := row.first()):
        return None
    try:
        keys = fetch(trust.issuer)
    except BadKeys as error:
        cause = str(error)
        logger.warning("The keys of %s could not be fetched: %s.", trust.issuer, cause)
        database.transact(lambda: row.update(keys_error=cause))
        return None
    database.transact(lambda: row.update(keys=keys, keys_fetched_at=now, keys_error=""))
    return keys


def _document(url: object, what: str) -> Any:
    if not isinstance(url, str) or not _is_https(url):
        raise BadKeys(f"{what} is not an https URL")
    try:
        status, body = sending.get(url, key_sets.MAX_BYTES)
    except sending.Undeliverable as error:
        raise BadKeys(f"{what} could not be asked ({str(error).rstrip('.')})") from None
    if status != 200:
        raise BadKeys(f"{what} answered {status}")
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise BadKeys(f"{what} did not answer with JSON") from None


def _is_https(text: str) -> bool:
    try:
        url = httpx.URL(text)
        return url.scheme == "https" and bool(url.host) and 0 < (url.port or 1) < 65536
    except (httpx.InvalidURL, UnicodeError):
        return False
