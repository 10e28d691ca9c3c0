"""Durations and times as operators type them."""

import re
from datetime import datetime, timedelta

from hyac_cli.exits import Code, Failure

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"([0-9]{1,9})([smhd])"
_LONGEST = 100 * 365 * _UNITS["d"]


def seconds(text: str, option: str) -> int:
    total = sum(int(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    if not re.fullmatch(f"(?:{_PART})+", text) or not 0 < total <= _LONGEST:
        raise Failure(Code.USAGE, f"{option} takes a duration, such as 90s, 30m, 1h30m or 7d.")
    return total


def moment(text: str | None, option: str, *, past: bool = False) -> str | None:
    """An ISO time, in the local zone unless it names one, or a duration from now."""
    if text is None:
        return None
    if re.fullmatch(f"(?:{_PART})+", text):
        span = timedelta(seconds=seconds(text, option))
        return (datetime.now().astimezone() + (-span if past else span)).isoformat()
    try:
        typed = datetime.fromisoformat(text)
        first, second = typed.astimezone(), typed.replace(fold=1).astimezone()
    except (ValueError, OverflowError):
        forms = "a time, such as '2030-01-31 02:00' or 2030-01-31T02:00Z, or a duration, such as 2h"
        raise Failure(Code.USAGE, f"{option} takes {forms}.") from None
    if first != second:
        cause = "the clocks change then, so it comes twice or never. Add an offset, such as +01:00"
        raise Failure(Code.USAGE, f"{option}: {cause}.")
    if not past and first <= datetime.now().astimezone():
        raise Failure(Code.USAGE, f"{option}: this time is in the past.")
    return first.isoformat()
