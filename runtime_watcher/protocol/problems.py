"""Telling the server's own refusal from what a proxy or another service answers."""

from __future__ import annotations

import json
from typing import Any

# The server says this of a path that it does not have, whoever asks. Every release begins it so.
NO_SUCH_ROUTE = "There is no such route."

_FIELDS = {"type": str, "status": int, "code": str, "detail": str, "errors": list}


def own_problem(status: int, body: bytes) -> dict[str, Any] | None:
    """The document, if it has all that every release puts in one. Many services send a `detail`."""
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return None
    if not isinstance(document, dict) or document.get("status") != status:
        return None
    complete = all(isinstance(document.get(name), kind) for name, kind in _FIELDS.items())
    return document if complete and document["type"] == "about:blank" else None
