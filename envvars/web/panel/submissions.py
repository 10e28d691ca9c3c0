"""Tells that a login has sent a form before, with the same entries.

A random mark in the form would not do: the Back button fetches the page anew, and fills it in.
"""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from applications.models import Submission
from applications.mongo import database


def digest_of(request: HttpRequest, fields: Mapping[str, Any]) -> str:
    """Keyed by the login's cookie, which the database lacks, since a field may be a password."""
    sent = [request.session.session_key, request.path, request.POST.get("another"), fields]
    text = json.dumps(sent, sort_keys=True, default=str)
    return salted_hmac("submission", text, algorithm="sha256").hexdigest()


def claim(digest: str) -> datetime | None:
    """None for the first to ask. Every other learns when that was."""

    def work() -> datetime | None:
        if earlier := database.find_one(Submission, {"_id": digest}):
            return earlier.created_at
        Submission.objects.create(id=digest)
        return None

    return database.transact(work)


def release(digest: str) -> None:
    database.transact(Submission.objects.filter(id=digest).delete)
