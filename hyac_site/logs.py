"""Log lines as JSON. An exception shows its type and its place, never its text or its locals."""

import json
import logging
import re
import traceback
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from applications.request_id import REQUEST_ID

# Libraries attach requests, task arguments and the like to records, so only these are copied.
_FIELDS = ("method", "route", "status", "milliseconds", "address", "actor", "app_id", "revision")
_CREDENTIALS = re.compile(
    r"hyac_(?:key|personal|read|write|workload)_[\w-]{20,}|(?<=://)[^/\s@]+(?=@)"
)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _CREDENTIALS.sub("[hidden]", _message(record)),
        }
        if request_id := REQUEST_ID.get():
            line["request_id"] = request_id
        line |= {name: record.__dict__[name] for name in _FIELDS if name in record.__dict__}
        if record.exc_info and record.exc_info[1]:
            line["exceptions"] = list(_chain(record.exc_info[1]))
        return json.dumps(line, default=str)


def _message(record: logging.LogRecord) -> str:
    args = record.args
    if record.name.startswith("django.") and hasattr(record, "request"):
        # These quote the URL or a header. The request's own line has the route.
        return "A request failed." if record.name == "django.request" else "A request was refused."
    if record.name.startswith("celery.") and isinstance(args, Mapping) and "exc" in args:
        return f"Task {args.get('name')}[{args.get('id')}] {args.get('description', 'failed')}"
    if record.name == "asyncio":
        # The further lines hold the repr of a task, with its exception's text.
        return record.getMessage().partition("\n")[0]
    if isinstance(record.msg, BaseException):
        return type(record.msg).__name__
    if args and isinstance(args, tuple) and any(isinstance(arg, BaseException) for arg in args):
        return str(record.msg) % tuple(
            type(arg).__name__ if isinstance(arg, BaseException) else arg for arg in args
        )
    return record.getMessage()


def _chain(error: BaseException | None) -> Iterator[dict[str, Any]]:
    """The exception, then its causes."""
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        stack = [
            f"{frame.f_code.co_filename}:{number} in {frame.f_code.co_name}"
            for frame, number in traceback.walk_tb(error.__traceback__)
        ]
        yield {"type": f"{type(error).__module__}.{type(error).__qualname__}", "stack": stack}
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            error = error.__cause__ or error.__context__
