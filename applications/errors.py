"""The ways in which a request is refused. No message holds a value or a token."""

from collections.abc import Mapping
from typing import Any


class Refusal(Exception):
    """Nothing was changed. The API answers with `status`, and the panel shows `detail`."""

    status = 400
    code = "invalid"

    def __init__(self, detail: str, fields: Mapping[str, str] | None = None, **extra: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.fields = dict(fields or {})
        self.extra = extra


class Invalid(Refusal):
    """Bad input, as a cause for each field."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        causes = [f"{field}: {cause.rstrip('.')}." for field, cause in fields.items()]
        if len(causes) > 3:
            causes[3:] = [f"{len(causes) - 3} more like these."]
        super().__init__(" ".join([*causes, "Nothing was changed."]), fields)


class Unauthenticated(Refusal):
    status = 401
    code = "unauthenticated"


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class NotFound(Refusal):
    status = 404
    code = "not-found"


class Conflict(Refusal):
    status = 409
    code = "conflict"


class TooLarge(Refusal):
    status = 413
    code = "too-large"


class TooManyRequests(Refusal):
    status = 429
    code = "too-many-requests"


class Unavailable(Refusal):
    status = 503
    code = "unavailable"


class Restoring(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "A backup is being restored. Nothing was changed; try again shortly. If this lasts, "
            "the restore was interrupted: run `manage.py restore` again, or give it up with "
            "`manage.py resume_writes`."
        )
