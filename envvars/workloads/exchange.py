"""A token for an identity token. Anybody may ask, so a refusal writes nothing to MongoDB."""

import re
import threading

import pymongo
from django.utils import timezone

from applications import rate_limits, workload_tokens
from applications.actors import Origin
from applications.errors import Unauthenticated, Unavailable
from applications.models import Application, Token
from applications.models.application import APP_ID_PATTERN
from applications.mongo import database
from envvars.models import Trust
from envvars.workloads import issuers, key_sets
from envvars.workloads.identity import Identity

# Half of the threads that serve exchanges, so that slow issuers hold up no renewal.
_fetching = threading.Semaphore(2)


def exchange(origin: Origin, app_id: str, text: str, series: str) -> workload_tokens.Issued:
    try:
        identity = Identity.read(text)
        trust = _accepting(identity, _claimed(identity, app_id))
    except Unauthenticated:
        rate_limits.UNKNOWN_TOKENS.count(rate_limits.network_of(origin.address))
        raise
    return workload_tokens.issue(origin, trust.token, identity.workload, series)


def _claimed(identity: Identity, app_id: str) -> list[Trust]:
    """The trusts in force that the token claims to fit, newest first."""
    with pymongo.timeout(database.FIRST_QUERY_SECONDS):
        open_one = {"app_id": app_id, "archived_at": None}
        application = re.fullmatch(APP_ID_PATTERN, app_id) and database.find_one(
            Application, open_one
        )
    trusts = []
    if application:
        claims = {"issuer": identity.issuer, "subject": identity.subject}
        query = {"application_id": application.pk, "audience": {"$in": identity.audiences}}
        for trust in database.find(Trust, query | claims, sort=[("_id", -1)]):
            if token := database.find_one(Token, {"_id": trust.pk, "revoked_at": None}):
                trust.token = token
                trusts.append(trust)
    if not trusts:
        # The same words whether or not the application exists.
        raise Unauthenticated(
            f"This application trusts no workload with {identity.describe()}. "
            "Compare them with `hyac workloads list`."
        )
    return trusts


def _accepting(identity: Identity, trusts: list[Trust]) -> Trust:
    keys = {trust: key_sets.pick(trust.keys, identity.key_id) for trust in trusts}
    for trust, key in keys.items():
        if key and identity.is_signed_for(trust, key):
            return trust
    # The issuer may have begun to sign with a new key.
    outdated = next((t for t, key in keys.items() if not key and t.keys_tried_at), None)
    if outdated and (key := key_sets.pick(_fresh_keys(outdated), identity.key_id)):
        if identity.is_signed_for(outdated, key):
            return outdated
    elif not any(keys.values()):
        raise Unauthenticated(
            f"The identity token is signed with a key that the trust lacks: {identity.key_id!r}. "
            "If the keys were given and have changed, trust the workload again with the new ones."
        )
    raise Unauthenticated("The identity token's signature is not the issuer's.")


def _fresh_keys(trust: Trust) -> list[key_sets.Key]:
    keys = None
    rested = trust.keys_tried_at and trust.keys_tried_at < timezone.now() - issuers.PAUSE
    if rested and _fetching.acquire(blocking=False):
        try:
            keys = issuers.refresh(trust.pk)
        finally:
            _fetching.release()
    if keys is None:
        # No verdict, so that a watcher keeps its cache.
        raise Unavailable(
            "The identity token's key is not known yet, and the issuer cannot be asked right now.",
            retry_after=issuers.PAUSE.seconds,
        )
    return keys
