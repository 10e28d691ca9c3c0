"""A length of time in a form, written as in the `hyac` command."""

import re
from typing import Any

from django import forms

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"([0-9]{1,9}) *([smhd]) *"


class SecondsField(forms.CharField):
    def clean(self, value: Any) -> int | None:
        text = super().clean(value).lower()
        if not text:
            return None
        if not re.fullmatch(f"(?:{_PART})+", text):
            raise forms.ValidationError("Write a duration such as 90s, 30m, 1h30m or 7d.")
        return sum(int(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
