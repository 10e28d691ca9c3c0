"""Tells that a login has sent a form before, with the same entries.

A random mark in the form would not do: the Back button fetches the page anew, and fills it in.
"""

import json
import secrets
from collections.abc import Callable, Mapping
from datetime import datetime
from http import HTTPStatus
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.utils.crypto import salted_hmac

from applications.errors import Refusal
from applications.models import Submission
from applications.mongo import database


def once(
    request: HttpRequest,
    thing: str,
    fields: Mapping[str, Any],
    create: Callable[[], HttpResponseBase],
    ask: Callable[[dict[str, Any]], HttpResponseBase],
) -> HttpResponseBase:
    """Create it or, the second time, `ask` with the `repeat` that panel/form_errors.html shows."""
    digest = _digest_of(request, fields)
    if time := _claim(digest):
        return ask({"thing": thing, "time": time, "another": secrets.token_hex(8)})
    try:
        response = create()
    except Refusal:
        # After any other error, the thing may exist.
        _release(digest)
        raise
    if response.status_code >= HTTPStatus.BAD_REQUEST:
        _release(digest)
    return response


def _digest_of(request: HttpRequest, fields: Mapping[str, Any]) -> str:
    """Keyed by the login's cookie, which the database lacks, since a field may be a password."""
    sent = [request.session.session_key, request.path, request.POST.get("another"), fields]
    text = json.dumps(sent, sort_keys=True, default=str)
    return salted_hmac("submission", text, algorithm="sha256").hexdigest()


def _claim(digest: str) -> datetime | None:
    """None for the first to ask. Every other learns when that was."""

    def work() -> datetime | None:
        if earlier := database.find_one(Submission, {"_id": digest}):
            return earlier.created_at
        Submission.objects.create(id=digest)
        return None

    return database.transact(work)


def _release(digest: str) -> None:
    database.transact(Submission.objects.filter(id=digest).delete)
