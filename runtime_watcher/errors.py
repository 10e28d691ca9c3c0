"""What can go wrong. No text holds a value or a credential. Exit codes follow sysexits.h."""

import traceback


class WatcherError(Exception):
    """The base of every error that the watcher raises."""

    exit_code = 70


class Unavailable(WatcherError):
    """The source cannot be reached, or makes no sense. It may well come back."""

    exit_code = 69


class CannotWrite(WatcherError):
    """A file could not be replaced, and is as it was."""

    exit_code = 73


class Refused(WatcherError):
    """The source says that this watcher may not have the application, or that there is none."""

    exit_code = 77


class Misconfigured(WatcherError):
    """The settings cannot work as they are."""

    exit_code = 78


class NotStored(WatcherError):
    """A write did not happen."""


class CannotExecute(WatcherError):
    exit_code = 126


class CommandNotFound(WatcherError):
    exit_code = 127


def origin(error: BaseException) -> str:
    """The file and line that raised `error`."""
    frames = traceback.extract_tb(error.__traceback__)
    return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else "an unknown place"
