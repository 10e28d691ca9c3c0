"""The ASGI application. Django runs as WSGI in a thread pool, which is faster than its own ASGI."""

import asyncio
import json
import os
from typing import Any

from a2wsgi import WSGIMiddleware
from django.core.wsgi import get_wsgi_application
from django.db import connection
from pymongo.errors import PyMongoError

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hyac_site.settings")

_django = WSGIMiddleware(get_wsgi_application(), workers=32)  # type: ignore[arg-type]


def _mongodb_answers() -> bool:
    try:
        connection.database.command("ping")  # type: ignore[attr-defined]
    except PyMongoError:
        return False
    return True


async def application(scope: Any, receive: Any, send: Any) -> None:
    if scope.get("path") not in ("/health/live", "/health/ready"):
        await _django(scope, receive, send)
        return
    well = scope["path"] == "/health/live" or await asyncio.to_thread(_mongodb_answers)
    headers = [(b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": 200 if well else 503, "headers": headers})
    body = json.dumps({"status": "ok" if well else "unavailable"}).encode()
    await send({"type": "http.response.body", "body": body})
