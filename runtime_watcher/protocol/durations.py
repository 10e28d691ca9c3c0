"""A length of time, as it is typed for the watcher, for `hyac` and in the panel."""

from __future__ import annotations

import re

EXAMPLES = "90s, 30m, 1h30m or 7d"
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+) *([smhd]) *"


def parse(text: str) -> float | None:
    """Its seconds, or None if it is no duration."""
    text = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", text):
        return None
    return round(sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text)), 6)


def spell(seconds: int) -> str:
    """Such as "2 days" or "1 hour 30 minutes", with nothing rounded away."""
    parts = []
    for unit, size in ("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1):
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(f"{count} {unit}{'s' * (count != 1)}")
    return " ".join(parts) or "0 seconds"
