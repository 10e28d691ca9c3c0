"""What an error from MongoDB means."""

from collections.abc import Mapping

from django.db import DatabaseError
from pymongo.errors import (
    ClientBulkWriteException,
    ConnectionFailure,
    DocumentTooLarge,
    OperationFailure,
    PyMongoError,
)

_FAILED_VALIDATION = 121
# A row past 16 MB: as it was sent, and after an update.
_TOO_LARGE = (10334, 17419)
TOO_LARGE_FOR_CACHE = 388
WRITE_CONFLICT = 112
NO_SUCH_TRANSACTION = 251
CACHE_FULL = 365
# What a command gets if it runs just as its transaction is taken for abandoned.
_INTERRUPTED = 11601


def driver_error(error: BaseException | None) -> PyMongoError | None:
    """What pymongo raised, from under the wrappers of the ORM and of a bulk write."""
    if isinstance(error, DatabaseError):
        return driver_error(error.__cause__)
    if isinstance(error, ClientBulkWriteException):
        cause = error.error
        if isinstance(cause, Mapping):
            return OperationFailure(cause.get("errmsg", ""), cause.get("code"), cause)
        return driver_error(cause) or error
    return error if isinstance(error, PyMongoError) else None


def code_of(error: BaseException | None) -> int | None:
    """MongoDB's number for the error or, in a bulk write, for that of the first row to fail."""
    cause = driver_error(error)
    if not isinstance(cause, OperationFailure):
        return None
    failures = (cause.details or {}).get("writeErrors")
    return int(failures[0]["code"]) if failures else cause.code


def is_too_large(error: BaseException | None) -> bool:
    return isinstance(error, DocumentTooLarge) or code_of(error) in _TOO_LARGE


def is_fenced(error: BaseException | None) -> bool:
    """Whether a restore kept this write out. No collection has a validator at any other time."""
    return code_of(error) == _FAILED_VALIDATION


def is_outage(error: BaseException | None) -> bool:
    """Whether MongoDB is away or between primaries, as opposed to our query being wrong."""
    cause = driver_error(error)
    labels = ("TransientTransactionError", "UnknownTransactionCommitResult", "RetryableWriteError")
    return cause is not None and (
        isinstance(cause, ConnectionFailure)
        or is_fenced(cause)
        or cause.timeout
        or code_of(cause) in (_INTERRUPTED, NO_SUCH_TRANSACTION)
        or any(map(cause.has_error_label, labels))
    )
