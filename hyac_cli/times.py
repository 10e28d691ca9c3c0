"""Durations and times as operators type them."""

import math
from datetime import datetime, timedelta

from hyac_cli.exits import Code, Failure
from runtime_watcher.protocol import durations

_LONGEST = 100 * 365 * 86400


def seconds(text: str, option: str) -> int:
    total = durations.parse(text)
    if not total or total > _LONGEST:
        raise Failure(Code.USAGE, f"{option} takes a duration, such as {durations.EXAMPLES}.")
    return math.ceil(total)


def moment(text: str | None, option: str, *, past: bool = False) -> str | None:
    """An ISO time, in the local zone unless it names one, or a duration from now."""
    if text is None:
        return None
    if durations.parse(text) is not None:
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
