"""What every reader produces, and the checks that all formats share. No message holds a value."""

import re
from dataclasses import dataclass, field

from applications.errors import Refusal
from runtime_watcher.protocol import limits

MAX_LINES = 50_000
TOO_MANY_LINES = f"a file has at most {MAX_LINES} lines"
MAX_WARNINGS = 100
FURTHER_WARNINGS = "Further warnings are left out."
# Repeated keys and YAML aliases count each time, so that they cannot multiply the work.
_MAX_ENTRIES = 10 * limits.MAX_VARIABLES
# `base64` wraps its output at 76 characters, and `openssl` at 64. The last line reads as KEY=.
_FULL_LINE = re.compile(r"[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{12})?")
_LAST_LINE = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?:[A-Za-z0-9]{4})*[A-Za-z0-9]{2}[A-Za-z0-9=]=")


class BadFile(Refusal):
    def __init__(self, place: str, cause: str) -> None:
        """`place` is "line 3", a key, or empty for the file as a whole."""
        problem = f"{place}: {cause}" if place else cause[0].upper() + cause[1:]
        super().__init__(f"{problem}. Nothing was imported.", {"file": problem})


@dataclass
class Parsed:
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    warnings: list[str] = field(default_factory=list)
    _entries: int = 0
    _size: int = 0

    def add(self, place: str, key: str, value: str) -> None:
        checked_key(place, key)
        if problem := limits.value_problem(value):
            raise BadFile(place, f"{key} cannot be stored, as {problem}")
        above = next(reversed(self.variables.values()), "")
        if (
            value in ("", "=")
            and _FULL_LINE.fullmatch(above)
            and _LAST_LINE.fullmatch(f"{key}={value}")
        ):
            self.warn(place, "this looks like the end of the value above. If so, join the lines")
        if key in self.variables:
            self.warn(place, f"{key} is set again, and the last value wins")
        self.variables[key] = value
        self._entries += 1
        self._size += len(key) + len(value)
        if len(self.variables) > limits.MAX_VARIABLES or self._entries > _MAX_ENTRIES:
            raise BadFile(place, f"an application has at most {limits.MAX_VARIABLES} variables")
        if self._size > limits.MAX_REQUEST_BYTES:
            cause = f"an application holds at most {limits.MAX_TOTAL_BYTES} bytes in all"
            raise BadFile(place, cause)

    def warn(self, place: str, text: str) -> None:
        if len(self.warnings) < MAX_WARNINGS:
            self.warnings.append(f"{place}: {text}.")
        elif len(self.warnings) == MAX_WARNINGS:
            self.warnings.append(FURTHER_WARNINGS)


def checked_key(place: str, key: str) -> str:
    """Only a valid key may be named: a bad one is often a piece of the value above it."""
    if problem := limits.key_problem(key):
        raise BadFile(place, problem)
    return key


def with_unix_lines(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
