"""The types that a variable can be held to."""

import json
import re
from collections.abc import Callable
from typing import NoReturn
from urllib.parse import urlsplit

from envvars.values.changes import Definition

_BOOLEANS = ("true", "false", "1", "0", "yes", "no", "on", "off")


def _is_url(value: str) -> bool:
    try:
        parts = urlsplit(value)
    except ValueError:
        return False
    # sqlite:///file and unix:///socket have no host.
    located = value.partition(":")[2].startswith("//") and bool(parts.netloc or parts.path)
    return bool(parts.scheme) and located and not re.search(r"\s", value)


def _is_json(value: str) -> bool:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    try:
        json.loads(value, parse_constant=refuse, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


_CHECKS: dict[str, tuple[Callable[[Definition], object], str]] = {
    "string": (lambda d: True, ""),
    "integer": (lambda d: re.fullmatch(r"[+-]?[0-9]+", d.value), "a whole number, such as 42"),
    "boolean": (lambda d: d.value.lower() in _BOOLEANS, f"one of {', '.join(_BOOLEANS)}"),
    "url": (lambda d: _is_url(d.value), "a URL, such as https://example.org/path"),
    "json": (lambda d: _is_json(d.value), "valid JSON"),
    "choice": (lambda d: d.value in d.choices, "one of its choices"),
}
TYPES = tuple(_CHECKS)


def type_problem(definition: Definition) -> str | None:
    check, expected = _CHECKS[definition.type]
    if check(definition):
        return None
    # The choices of a secret would narrow it down, so only a plain variable's are spelled out.
    if definition.choices and not definition.secret:
        expected = f"one of {', '.join(definition.choices)}"
    return f"its type is {definition.type}, so the value must be {expected}"
